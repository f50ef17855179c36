/* The triggers of one run, taken through their life together. All zeros is an empty set. */
#pragma once
#include "collect/skipped_runs.h"
#include "collect/trigger.h"

struct trigger_set {
	uint32_t prepared, attached; /* Sets of TYPE_BIT(). */
	struct trigger_context contexts[NR_PROFILE_TYPES];
	VEC(struct bpf_link *) links[NR_PROFILE_TYPES];
	const struct bpf_object *object;
	struct skipped_runs skipped;
};

/* Gives each trigger its slots, and returns the samples a second that one CPU may take. */
uint64_t trigger_set_plan(const struct sampling_options *options, struct settings *settings);

/* Before loading. This and the next have logged any failure. */
int trigger_set_prepare(struct trigger_set *set, const struct trigger_context *context);
/* Attaches the triggers that count @types, and detaches all others. */
int trigger_set_run(struct trigger_set *set, uint32_t types);
/* Before the first of those. */
void trigger_set_connect(struct trigger_set *set, struct loop *loop,
			 const struct resolver_parts *parts);

bool trigger_set_is_starting(const struct trigger_set *set);
void trigger_set_receive(struct trigger_set *set, const struct record_header *record);
void trigger_set_before_drain(struct trigger_set *set, bool ends_window);
void trigger_set_after_drain(struct trigger_set *set, const struct drained_round *round);
bool trigger_set_wind_down(struct trigger_set *set, const struct drained_round *round);
void trigger_set_release_window(struct trigger_set *set, struct window *window);
void trigger_set_finish_window(struct trigger_set *set, struct window *window);

void trigger_set_drop(struct trigger_set *set);
