/* Keeps a store of this node's pods up to date: one list and one watch, on its own thread. */
#pragma once
#include "base/loop.h"
#include "labels/kubernetes/options.h"
#include "labels/kubernetes/store.h"

struct cluster;

/*
 * Leaves *@ret NULL where @options say to contact nothing. @on_change fires on the loop when the
 * store has changed. A failure is logged.
 */
int cluster_start(struct loop *loop, const struct cluster_options *options, struct watch on_change,
		  struct cluster **ret);
void cluster_free(struct cluster *cluster);
DEFINE_DROP(cluster)

struct pod_store *cluster_pods(const struct cluster *cluster);

/* The pause after so many requests in a row that came to nothing, from 1 up. */
uint64_t cluster_backoff_ns(unsigned setbacks, uint64_t random);
