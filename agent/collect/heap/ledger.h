/*
 * What is still in use. The kernel lists the sampled blocks by the tag of the count that had their
 * stack; the ledger keeps those stacks, named and labelled, for as long as a block needs them.
 */
#pragma once
#include "collect/heap/watcher.h"
#include "collect/window.h"

struct site_total {
	int64_t objects, bytes;
};

/* The blocks at the end of one window. A site with no total is kept but not shown. */
struct census {
	struct intern sites;
	VEC(struct site_total) totals;
};

struct site_stacks {
	struct intern sites;
	VEC(struct sample) samples;
};

/* All zeros is an empty one. */
struct ledger {
	VEC(struct census) waiting; /* For their windows to be named; the oldest first. */
	struct site_stacks stacks;
	struct profile *names; /* What `stacks` refers to. */
};

struct census_request {
	int blocks_fd;
	const struct watcher *watcher;
	uint32_t next_round; /* Its blocks belong to the next window. */
	bool counts_exits;   /* What was left at exit counts as in use. */
};

/* At the end of each window. Also clears the kernel's table of what ended with its process. */
void ledger_take_census(struct ledger *ledger, const struct census_request *request);
/* Adds the oldest census to its window's heap profile. */
void ledger_fill(struct ledger *ledger, struct window *window);
void ledger_drop(struct ledger *ledger);
