/* What became of the samples that one destination was given. Any thread may read it. */
#pragma once
#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>

enum push_result {
	PUSH_DELIVERED,
	PUSH_REJECTED, /* The profile is at fault, so it is not sent again. */
	PUSH_THROTTLED,
	PUSH_FAILED,
	PUSH_UNANSWERED, /* Sent whole: the server may or may not have it. */
	NR_PUSH_RESULTS,
};

static inline bool push_is_done(enum push_result result)
{
	return result == PUSH_DELIVERED || result == PUSH_REJECTED;
}

enum fate {
	FATE_DELIVERED,
	FATE_REJECTED,
	FATE_QUEUE_FULL,
	FATE_SPOOL_FULL,
	FATE_EXPIRED,
	FATE_DAMAGED,
	FATE_UNWRITABLE,
	NR_FATES,
};

/* One failure is a hiccup; this many in a row are an outage. */
#define FAILURES_OF_AN_OUTAGE 3

/* How one stage is doing. All zeros is well. */
struct condition {
	uint64_t failures; /* In a row. */
	char problem[440];
};

struct tally {
	_Atomic uint64_t pushes[NR_PUSH_RESULTS];
	_Atomic uint64_t samples[NR_FATES];
	_Atomic uint64_t delivered_bytes, last_delivery_ns;	   /* In wall time. */
	_Atomic uint64_t window_bytes, fresh_bytes, unsaved_bytes; /* Waiting in memory. */
	_Atomic uint64_t disk_bytes, disk_files;

	pthread_mutex_t lock;
	struct condition delivery, spool;
};

#define TALLY_EMPTY ((struct tally){ .lock = PTHREAD_MUTEX_INITIALIZER })

/* Counts a failure, or with NULL ends them. Returns how many there were in a row before. */
uint64_t tally_note(struct tally *tally, struct condition *condition, const char *problem);
struct condition tally_read(struct tally *tally, const struct condition *condition);

void tally_delivery(struct tally *tally, uint64_t samples, uint64_t bytes);
