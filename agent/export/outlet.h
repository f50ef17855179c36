/*
 * One destination of windows, with a thread of its own. The loop's thread only appends to its
 * queue, so no disk and no network can hold up the drain or another destination.
 */
#pragma once
#include "export/tally.h"
#include "profile/profile.h"

struct outlet;

struct outlet_options {
	const char *name;
	uint64_t queue_bytes;
	/* The thread's work. It returns once the outlet is closing and it has taken every window.
	 */
	void (*run)(struct outlet *outlet, void *context);
	void (*free)(void *context);
	void *context;
	char description[320]; /* For the log. */
};

/* Takes the context, also when it fails. On failure it has logged why. */
int outlet_start(const struct outlet_options *options, struct outlet **ret);
/* Takes a context of the same kind, whose settings the thread is to adopt. One at a time. */
void outlet_renew(struct outlet *outlet, const struct outlet_options *successor);
/* Keeps a reference to @window. */
void outlet_offer(struct outlet *outlet, struct profile *window);
/* Asks the thread to be done by @deadline_ns, on clock_now_ns(). */
void outlet_close(struct outlet *outlet, uint64_t deadline_ns);
/* Waits for the thread of a closed outlet. If it is stuck, this ends the process. */
void outlet_free(struct outlet *outlet);

/* Whether outlet_free() would return at once. */
bool outlet_has_ended(const struct outlet *outlet);

/* The context from outlet_renew(), until it has been adopted; else NULL. */
void *outlet_successor(const struct outlet *outlet);
const char *outlet_name(const struct outlet *outlet);
const char *outlet_description(const struct outlet *outlet);
struct tally *outlet_tally(struct outlet *outlet);

/* The rest is for the outlet's own thread. */

/*
 * Hands each waiting window to @take. Returns the deadline once the outlet is closing and no window
 * can follow; until then UINT64_MAX.
 */
uint64_t outlet_drain(struct outlet *outlet,
		      void (*take)(void *context, const struct profile *window), void *context);
/* Frees the successor. From now on the thread uses nothing of the earlier settings. */
void outlet_note_adoption(struct outlet *outlet);
/* Readable when outlet_drain() has news. */
int outlet_wake_fd(const struct outlet *outlet);
/* Sleeps until there is news. */
void outlet_wait(const struct outlet *outlet);
