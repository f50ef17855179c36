/* What sets one source of samples apart. A new one is its own files and a row in `triggers`. */
#pragma once
#include "base/loop.h"
#include "base/units.h"
#include "bpf/records.h"
#include "collect/options.h"

struct profile;
struct sampler_bpf;
struct sampler_layout;
struct resolver;
struct resolver_parts;
struct stack_store;
struct window;

/* It lives as long as the trigger's state. */
struct trigger_context {
	const struct sampling_options *options;
	struct sampler_bpf *bpf;
	const struct sampler_layout *layout;
	/* These are there from attach() on. */
	struct loop *loop;
	const struct resolver_parts *parts;
	void *state; /* The trigger's own. */
};

/* A round whose counts have been read. resolver_add() takes further ones into its window. */
struct drained_round {
	struct resolver *resolver;
	struct window *window;
	struct stack_store *stacks;
	bool ends_window;
	/* A trigger may hold the window back for this long through its nr_pending, and then fires
	 * this. */
	uint64_t patience_ns;
	struct watch on_progress;
};

struct count_part {
	uint64_t tag, value;
};

/* Every function is optional. Those that can fail have logged the cause and the remedy. */
struct trigger {
	/* By name; both end with NULL. They are loaded and created only when the trigger is on. */
	const char *const *programs, *const *maps;
	unsigned nr_slots; /* On each CPU: one for each program that could interrupt another. */
	unsigned rate; /* Distinct samples a second on a CPU, to size tables; 0 for --frequency. */
	bool needs_targets; /* It slows what it watches, and so is refused for a whole host. */

	/* Before loading: sizes its maps, sets its constants, leaves out what the kernel lacks. */
	int (*prepare)(struct trigger_context *context);
	/* Its loaded programs are attached by their sections after attach(), unless this is set. */
	bool attaches_itself;
	/* At the start and after each pause; at each pause and at the end. */
	int (*attach)(struct trigger_context *context);
	void (*detach)(struct trigger_context *context);
	/* Whether a target that was named still waits for what attach() has set going. */
	bool (*is_starting)(const struct trigger_context *context);
	/* A RECORD_TRIGGER whose key has this type. */
	void (*receive)(struct trigger_context *context, const void *record);
	/* What it counts in the kernel during the first still belongs to the round. */
	void (*before_drain)(struct trigger_context *context, bool ends_window);
	void (*after_drain)(struct trigger_context *context, const struct drained_round *round);
	/* Before the last drain: called with the open round, then with NULL until it returns true.
	 */
	bool (*wind_down)(struct trigger_context *context, const struct drained_round *round);
	/* The window can wait no longer, so whatever holds it back must let go. */
	void (*release_window)(struct trigger_context *context, struct window *window);
	/* The window's profiles are complete, and about to be delivered. */
	void (*finish_window)(struct trigger_context *context, struct window *window);
	void (*free)(struct trigger_context *context);

	/* How many frames at the leaf of a named stack say nothing, and are left out. */
	size_t (*trim)(const struct profile *profile, const uint32_t *stack, size_t len);
	/* The label that a count's tag becomes. An empty text leaves it out. */
	const char *label;
	struct short_text (*label_text)(uint64_t tag);
	/*
	 * A count's value for each sample type. Without this, they are its events and its weight,
	 * or the weight alone where there is only one.
	 */
	void (*values)(const struct count_key *key, const struct count_value *value, int64_t *out);
	/* For a type with one sample type: divides a count between two tags. */
	void (*split)(const struct count_key *key, const struct count_value *value,
		      struct count_part parts[2]);
	/* May change a tag once its stack has names. False leaves the sample out. */
	bool (*classify)(const struct sampling_options *options, const struct profile *profile,
			 uint32_t stack, uint64_t *tag);
	const char *method; /* For the profile's comments, such as "sched_switch". */
};

/* By the type that each counts; NULL where there is none. */
extern const struct trigger *const triggers[NR_PROFILE_TYPES];

/* The types that can be made, as a set of TYPE_BIT(). */
uint32_t available_types(void);

#define EACH_TYPE(type, set)                                                  \
	for (enum profile_type type = 0; (type) < NR_PROFILE_TYPES; (type)++) \
		if ((set) & TYPE_BIT(type))
