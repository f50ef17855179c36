/* Page faults, and whichever perf event --event names. */
#include <linux/perf_event.h>
#include <string.h>

#include "base/log.h"
#include "collect/counters.h"
#include "collect/event_names.h"
#include "collect/hazards.h"
#include "collect/host.h"
#include "collect/triggers/probes.h"
#include "collect/window.h"

/* At this frequency and above, every one of the kernel's own events reaches the BPF program. */
#define FULL_FREQUENCY 999
/* Below this one, faults are taken to be left on for good, and must cost next to nothing. */
#define LEAST_BRISK_FREQUENCY 40
#define SPARING_PERIOD 101

/* A prime, so that it does not keep step with a program's loops. */
static uint64_t software_period(const struct sampling_options *options)
{
	static const uint64_t periods[] = { 1, 3, 7, 11, 23 };
	if (options->frequency < LEAST_BRISK_FREQUENCY)
		return SPARING_PERIOD;
	size_t i = 0;
	while (i + 1 < ARRAY_LEN(periods) && periods[i] * options->frequency < FULL_FREQUENCY)
		i++;
	return periods[i];
}

/* Thinning takes about 0.7 of its budget each second. */
static uint64_t thinning_budget(const struct sampling_options *options)
{
	return CLAMP(options->frequency, 8, 2048);
}

static void make_counters(struct trigger_context *context, struct event_request request)
{
	struct counters *counters = context->state = NEW(struct counters);
	*counters = (struct counters){ context->options->opener, request };
}

static int open_counters(struct trigger_context *context, const struct bpf_program *program)
{
	struct counters *counters = context->state;
	counters->program_fd = bpf_program__fd(program);
	return counters_open(counters, context->layout->nr_cpus);
}

static void detach(struct trigger_context *context)
{
	counters_close(context->state);
}

static void before_drain(struct trigger_context *context, bool ends_window)
{
	counters_follow_hotplug(context->state);
}

static void free_state(struct trigger_context *context)
{
	free(context->state);
}

/* The mean number of events between samples, from which views work out their margins. */
static void state_period(struct window *window, enum profile_type type, const char *name)
{
	struct type_report *report = &window->report.types[type];
	int64_t nr_samples = (int64_t)MAX(account_delivered(&report->account), 1);
	profile_set_period(report->profile, name, "count",
			   MAX(profile_total(report->profile, 0) / nr_samples, 1));
}

static int prepare_faults(struct trigger_context *context)
{
	uint64_t budget = thinning_budget(context->options);
	context->bpf->rodata->probe_settings.fault_budget =
		context->options->frequency < LEAST_BRISK_FREQUENCY ? budget / 3 : budget;
	make_counters(context,
		      (struct event_request){ .type = PERF_TYPE_SOFTWARE,
					      .config = PERF_COUNT_SW_PAGE_FAULTS,
					      .period = software_period(context->options) });
	return 0;
}

static int attach_faults(struct trigger_context *context)
{
	int err = open_counters(context, context->bpf->progs.sample_fault);
	return err ? host_explain_event_failure(err) : 0;
}

static void finish_faults(struct trigger_context *context, struct window *window)
{
	state_period(window, PROFILE_FAULTS, "faults");
}

const struct trigger faults_trigger = {
	.programs = (const char *const[]){ "sample_fault", NULL },
	.nr_slots = 1,
	.prepare = prepare_faults,
	.attaches_itself = true,
	.attach = attach_faults,
	.detach = detach,
	.before_drain = before_drain,
	.finish_window = finish_faults,
	.free = free_state,
	.method = "the page-faults event",
};

static const char *event_name(const struct sampling_options *options)
{
	return options->event ? options->event : DEFAULT_EVENT;
}

/* Their programs, unlike those of perf events and uprobes, do not hold an NMI's program off. */
static bool uses_tracepoints(const struct sampling_options *options)
{
	return sampling_types(options) & ~(TYPE_BIT(PROFILE_CPU) | TYPE_BIT(PROFILE_FAULTS) |
					   TYPE_BIT(PROFILE_EVENT) | TYPE_BIT(PROFILE_HEAP));
}

static int prepare_event(struct trigger_context *context)
{
	const struct sampling_options *options = context->options;
	struct event_code code;
	CLEANUP(buffer_drop) struct buffer problem = { 0 };
	if (event_code_parse(event_name(options), EVENT_DEVICES, &code, &problem))
		return log_failure(-EINVAL, "--event: %s", problem.data);
	if (code.type != PERF_TYPE_SOFTWARE && uses_tracepoints(options) &&
	    hazard_check(HAZARD_MAP_LOCK_IN_NMI, options->allows_risky_kernel))
		return -EDEADLK;
	struct event_request request = { .type = code.type, .config = code.config };
	/* The kernel's way of steering a rate loses count of events that come in bursts. */
	if (code.type == PERF_TYPE_SOFTWARE && code.config != PERF_COUNT_SW_CPU_CLOCK) {
		request.period = 1;
		context->bpf->rodata->probe_settings.event_budget = thinning_budget(options);
	} else {
		request.period = options->frequency;
		request.is_frequency = true;
	}
	make_counters(context, request);
	return 0;
}

static int attach_event(struct trigger_context *context)
{
	const char *name = event_name(context->options);
	int err = open_counters(context, context->bpf->progs.sample_event);
	if (err == -ENOENT || err == -ENODEV)
		return log_failure(
			err,
			"--event: this machine cannot count %s: it has no PMU, as in most virtual machines, or one without that event; software events such as context-switches and major-faults work everywhere",
			name);
	if (err == -EOPNOTSUPP || err == -EINVAL)
		return log_failure(err, "--event: this machine cannot take samples on %s (%s)",
				   name, strerror(-err));
	return err ? host_explain_event_failure(err) : 0;
}

static void finish_event(struct trigger_context *context, struct window *window)
{
	const char *name = event_name(context->options);
	state_period(window, PROFILE_EVENT, "events");
	profile_add_comment(window->report.types[PROFILE_EVENT].profile,
			    NOTE_PREFIX "the events are %s", name);
}

const struct trigger event_trigger = {
	.programs = (const char *const[]){ "sample_event", NULL },
	.nr_slots = 1,
	.prepare = prepare_event,
	.attaches_itself = true,
	.attach = attach_event,
	.detach = detach,
	.before_drain = before_drain,
	.finish_window = finish_event,
	.free = free_state,
	.method = "a perf event",
};
