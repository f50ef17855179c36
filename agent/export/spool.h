/*
 * The pushes that wait for another try: on disk, or in memory while the disk takes none. When it
 * is full the oldest go. It counts what it loses in its tally. One thread uses it.
 */
#pragma once
#include "export/push.h"
#include "export/tally.h"

struct spool_options {
	const char *name; /* Of the backend. */
	const char *path; /* NULL to stay off the disk. */
	uint64_t disk_bytes, memory_bytes, max_age_ns;
};

struct spool;

/* Picks up what an earlier run left. @options is copied, and its strings are borrowed. */
struct spool *spool_new(const struct spool_options *options, struct tally *tally);
/* Makes a last try at saving what is in memory. */
void spool_free(struct spool *spool);

/* Takes @push's message. @failed if it has been tried. */
void spool_add(struct spool *spool, struct push *push, bool failed);
/* Not counting what is lent. */
bool spool_is_empty(const struct spool *spool);
void spool_expire(struct spool *spool);

/*
 * Copies the push to try next: the newest, except that those which fail step back behind the rest.
 * It stays in the spool until spool_settle(). False if there is none.
 */
bool spool_lend(struct spool *spool, struct push *ret);
/* Removes a lent push if it is done with, or if it has failed too often while others passed. */
void spool_settle(struct spool *spool, struct push_key key, enum push_result result);
/* Call whenever the backend takes a push, from the spool or not. */
void spool_note_delivery(struct spool *spool);
