/* Reads the API server's answers, a list of pods or a watch's events, into the store. */
#pragma once
#include "labels/kubernetes/splitter.h"
#include "labels/kubernetes/store.h"

struct feed {
	struct pod_store *store;
	char version[64]; /* Where a watch would resume; empty when a list must come first. */
	size_t nr_listed;
	struct splitter splitter;
};

void feed_begin_list(struct feed *feed);
void feed_begin_watch(struct feed *feed);
/* 0 or -EBADMSG; -ESTALE if an event asks for a new list, and -EBUSY if it asks to wait. */
int feed_take(struct feed *feed, const char *bytes, size_t len);
/* After the last byte; -EBADMSG if that was no whole list of pods. */
int feed_end_list(struct feed *feed);
void feed_drop(struct feed *feed);
