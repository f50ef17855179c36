#include "collect/triggers/probes.h"

#include <bpf/bpf.h>

#include "base/log.h"
#include "collect/resolver.h"
#include "profile/periods.h"

_Static_assert(EVENT_SIZE == TIMED_EVENT_NS, "views must know how waits and calls are sampled");

uint32_t thread_table_size(const struct trigger_context *context)
{
	uint32_t chosen = context->options->max_threads;
	return chosen ? chosen : MIN(8192 + 1024 * context->layout->nr_cpus, 65536);
}

/* Waits differ in length where ticks do not, so it takes more of them to be as exact. */
void set_call_budget(const struct trigger_context *context)
{
	context->bpf->rodata->probe_settings.call_budget =
		CLAMP(4 * context->options->frequency, 16, 2048);
}

void state_call_period(struct window *window, enum profile_type type)
{
	struct mean_period mean = { .last = 1 };
	for (uint32_t id = 0; id < window->sums.len; id++) {
		const struct row *row = intern_bytes(&window->rows, id);
		const struct row_sum *sum = &window->sums.items[id];
		int64_t events = sum->values[0], ns = sum->values[1];
		/* A row that has all of its events says nothing of the threshold. */
		if (row->type == type && sum->is_placed && sum->count && events > sum->count)
			mean_period_add(&mean, (events + ns / TIMED_EVENT_NS) / sum->count, events);
	}
	window->report.types[type].profile->period = mean_period_length(&mean);
}

void empty_table(int fd)
{
	uint64_t key[2] = { 0 }, next[2] = { 0 };
	for (bool has_key = !bpf_map_get_next_key(fd, NULL, key); has_key;) {
		has_key = !bpf_map_get_next_key(fd, key, next);
		bpf_map_delete_elem(fd, key);
		memcpy(key, next, sizeof(key));
	}
}

static bool has_plain_rule(const struct sampling_options *options, enum profile_type type)
{
	VEC_EACH(rule, &options->choice)
		if (rule->type == type && !rule->targets)
			return true;
	return false;
}

bool is_for_every_target(const struct trigger_context *context, enum profile_type type)
{
	return has_plain_rule(context->options, type) && labeler_keeps_all(context->parts->labeler);
}

int require_targets(const struct sampling_options *options, const struct label_policy *policy)
{
	if (options->pids.len || options->cgroups.len || label_policy_picks_targets(policy))
		return 0;
	EACH_TYPE(type, counted_types(sampling_types(options))) {
		const char *name = profile_types[type].name;
		if (triggers[type]->needs_targets && has_plain_rule(options, type))
			return log_failure(
				-EINVAL,
				"--profile %s slows what it watches, so it needs a target; give a command, --pid, --cgroup or --match, or a selector as in '%s{service_name=\"api\"}'",
				name, name);
	}
	return 0;
}
