/* Takes the kernel's samples into windows. Those that need a file or /proc wait in a bounded queue.
 */
#pragma once
#include "collect/placement.h"
#include "collect/routines.h"
#include "collect/window.h"
#include "context/publishers.h"
#include "context/request_labels.h"
#include "process/table.h"

struct resolver_parts {
	struct process_table *processes;
	struct binder *binder;
	struct labeler *labeler;
	struct hot_processes *hot;
	struct vm_table *vms;
	struct publishers *publishers; /* NULL if contexts are not read. */
	struct request_labeler *requests;
	struct routines *routines;
	struct binary *kernel;
	const struct settings *settings;
};

struct resolver;

struct resolver *resolver_new(const struct resolver_parts *parts);
void resolver_free(struct resolver *resolver);

/* Copies a count, or a @miss with its pages, into the queue. */
void resolver_add(struct resolver *resolver, struct window *window,
		  const struct stack_store *stacks, const struct count_key *key,
		  const struct count_value *value, const struct miss_record *miss);

/*
 * Moves every sample that it can into its window; cut if need be where the window ended by
 * @overdue_ns. The process table must have all events up to the newest sample.
 */
void resolver_run(struct resolver *resolver, uint64_t overdue_ns);

/* A target's labels; LABELS_COMING also while what its process says of itself is being read. */
enum labeling resolver_label(const struct resolver_parts *parts, struct window *window,
			     const struct label_request *request, struct label_answer *ret);

struct table_use resolver_use(const struct resolver *resolver);

/* A process's name comes from /proc along with its mappings, or from its memory. Asks for both. */
bool resolver_awaits_name(const struct resolver_parts *parts, const struct label_request *request);
