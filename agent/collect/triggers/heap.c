/* Allocations by stack: what was allocated, and what is still in use. */
#include <linux/perf_event.h>
#include <string.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/text.h"
#include "collect/counters.h"
#include "collect/heap/ledger.h"
#include "collect/host.h"
#include "collect/resolver.h"
#include "collect/triggers/probes.h"

#define MAX_LIVE_BLOCKS 65536
#define MAX_NOTICED_PROCESSES 8192
#define MAX_WAITING_NOTICES 1024
/* Loading a program takes dozens of faults after its last library is mapped. */
#define FAULTS_PER_LOOK 13
#define TIME_PER_LOOK (50 * MILLISECOND)
#define LABEL_RETRY (50 * MILLISECOND)
#define LABEL_PATIENCE (5 * SECOND)

struct heap {
	struct trigger_context *context;
	bool by_links, is_watching;
	struct counters lookouts[2];
	struct watcher *watcher;
	struct ledger ledger;
	VEC(struct heap_notice) notices; /* That wait for their labels. */
	struct watch notice_timer;
	bool warned_of_room;
};

static uint64_t sample_bytes(const struct sampling_options *options)
{
	return options->heap_sample_bytes ? options->heap_sample_bytes : DEFAULT_HEAP_SAMPLE_BYTES;
}

static struct bpf_program *program_for(const struct sampler_bpf *bpf, enum probe_role role)
{
	struct bpf_program *const programs[NR_PROBE_ROLES] = {
		[PROBE_MALLOC] = bpf->progs.enter_malloc,
		[PROBE_CALLOC] = bpf->progs.enter_calloc,
		[PROBE_REALLOC] = bpf->progs.enter_realloc,
		[PROBE_MEMALIGN] = bpf->progs.enter_memalign,
		[PROBE_POSIX_MEMALIGN] = bpf->progs.enter_posix_memalign,
		[PROBE_FREE] = bpf->progs.enter_free,
		[PROBE_RETURN] = bpf->progs.sample_allocation,
		[PROBE_HAND_OVER] = bpf->progs.sample_hand_over,
	};
	return programs[role];
}

/* The kernel's word is not enough: it lets a process through until its labels are known. */
static enum labeling label_notice(const struct heap *heap, const struct heap_notice *notice,
				  struct label_memo *memo, struct profile *scratch)
{
	const struct resolver_parts *parts = heap->context->parts;
	if (!notice->code_pages || notice->key.process.pid == (uint32_t)getpid())
		return LABELS_DROPPED;
	if (is_for_every_target(heap->context, PROFILE_HEAP))
		return LABELED;
	struct label_request request = {
		process_table_identify(parts->processes, &notice->key.process, notice->time_ns),
		&notice->key,
		notice->time_ns,
		clock_now_ns() - notice->time_ns > LABEL_PATIENCE,
	};
	if (resolver_awaits_name(parts, &request))
		return LABELS_COMING;
	struct label_answer answer;
	return labeler_label(parts->labeler, &request, memo, scratch, &answer);
}

static void take_notices(void *context)
{
	struct heap *heap = context;
	CLEANUP(label_memo_drop) struct label_memo memo = { 0 };
	CLEANUP(profile_drop) struct profile *scratch = profile_new();
	size_t nr_kept = 0;
	VEC_EACH(notice, &heap->notices) {
		enum labeling labeling = label_notice(heap, notice, &memo, scratch);
		if (labeling == LABELS_COMING)
			heap->notices.items[nr_kept++] = *notice;
		else if (labeling == LABELED)
			watcher_notice(heap->watcher, notice);
		else
			watcher_dismiss(heap->watcher, (pid_t)notice->key.process.pid);
	}
	heap->notices.len = nr_kept;
	if (nr_kept)
		loop_set_timer(heap->context->loop, &heap->notice_timer,
			       clock_now_ns() + LABEL_RETRY);
}

/* Through a timer, by when the process table has caught up. One that is dropped comes again. */
static void receive(struct trigger_context *context, const void *record)
{
	struct heap *heap = context->state;
	if (heap->notices.len < MAX_WAITING_NOTICES)
		vec_push(&heap->notices, *(const struct heap_notice *)record);
	loop_set_timer(context->loop, &heap->notice_timer, 0);
}

static int set_watching(struct heap *heap, bool is_watching)
{
	heap->is_watching = is_watching;
	watcher_set_paused(heap->watcher, !is_watching);
	for (size_t i = 0; i < ARRAY_LEN(heap->lookouts); i++) {
		counters_close(&heap->lookouts[i]);
		int err = is_watching ? counters_open(&heap->lookouts[i],
						      heap->context->layout->nr_cpus)
				      : 0;
		if (err)
			return host_explain_event_failure(err);
	}
	return 0;
}

static int prepare(struct trigger_context *context)
{
	struct sampler_bpf *bpf = context->bpf;
	struct heap *heap = context->state = NEW(struct heap);
	*heap = (struct heap){ context, uprobes_have_links(),
			       .notice_timer = { take_notices, heap } };
	if (!heap->by_links && !uprobes_exist())
		return log_failure(
			-ENOSYS,
			"--profile heap needs a kernel with CONFIG_UPROBE_EVENTS, and /sys; --profile faults shows where memory grows without them");
	for (enum probe_role role = 0; heap->by_links && role < NR_PROBE_ROLES; role++)
		bpf_program__set_expected_attach_type(program_for(bpf, role), ATTACH_UPROBE_LINK);
	bpf->rodata->settings.sets_uprobes = true;
	bpf->rodata->probe_settings.heap_sample_bytes = sample_bytes(context->options);
	bpf_map__set_max_entries(bpf->maps.allocations, thread_table_size(context));
	bpf_map__set_max_entries(bpf->maps.noticed_processes, MAX_NOTICED_PROCESSES);
	bpf_map__set_max_entries(bpf->maps.allocated_bytes, MAX_WATCHED_PROCESSES);
	return bpf_map__set_max_entries(bpf->maps.live_blocks, MAX_LIVE_BLOCKS);
}

static int start(struct heap *heap)
{
	const struct trigger_context *context = heap->context;
	const struct sampler_bpf *bpf = context->bpf;
	const struct event_request requests[ARRAY_LEN(heap->lookouts)] = {
		{ PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS, FAULTS_PER_LOOK },
		{ PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_CLOCK, TIME_PER_LOOK },
	};
	for (size_t i = 0; i < ARRAY_LEN(requests); i++)
		heap->lookouts[i] = (struct counters){ context->options->opener, requests[i],
						       bpf_program__fd(bpf->progs.notice_process) };
	struct uprobe_programs programs = { .by_links = heap->by_links };
	for (enum probe_role role = 0; role < NR_PROBE_ROLES; role++)
		programs.fds[role] = bpf_program__fd(program_for(bpf, role));
	struct prober *prober = prober_new(&programs);
	int err = prober ? watcher_new(context->loop, prober,
				       bpf_map__fd(bpf->maps.allocated_bytes), &heap->watcher)
			 : -EMFILE;
	if (err)
		return log_failure(err, "cannot start (%s); check the limit on open files",
				   strerror(-err));
	const struct sampling_options *options = context->options;
	/* A command is the last target. */
	for (size_t i = 0; i < options->pids.len && is_for_every_target(context, PROFILE_HEAP); i++)
		watcher_adopt(heap->watcher, options->pids.items[i],
			      i + 1 == options->pids.len ? options->command : NULL);
	return 0;
}

static int attach(struct trigger_context *context)
{
	struct heap *heap = context->state;
	int err = heap->watcher ? 0 : start(heap);
	return err ? err : set_watching(heap, true);
}

static void detach(struct trigger_context *context)
{
	struct heap *heap = context->state;
	if (heap->watcher)
		set_watching(heap, false);
}

static bool is_starting(const struct trigger_context *context)
{
	const struct heap *heap = context->state;
	return watcher_is_adopting(heap->watcher);
}

static void after_drain(struct trigger_context *context, const struct drained_round *round)
{
	struct heap *heap = context->state;
	for (size_t i = 0; i < ARRAY_LEN(heap->lookouts); i++)
		counters_follow_hotplug(&heap->lookouts[i]);
	if (round->ends_window)
		ledger_take_census(
			&heap->ledger,
			&(struct census_request){ bpf_map__fd(context->bpf->maps.live_blocks),
						  heap->watcher, context->bpf->bss->control.round,
						  !heap->is_watching });
}

static void finish_window(struct trigger_context *context, struct window *window)
{
	struct heap *heap = context->state;
	struct profile *profile = window->report.types[PROFILE_HEAP].profile;
	profile->period = (int64_t)sample_bytes(context->options);
	ledger_fill(&heap->ledger, window);
	watcher_annotate(heap->watcher, profile);
	const struct account *account = &window->report.types[PROFILE_HEAP].account;
	if (account->lost[LOSS_UNTRACKED] > account->taken / 10)
		profile_add_comment(
			profile, NOTE_PREFIX
			"heap: many allocations were not seen to return, and are missing");
	if (!context->bpf->bss->nr_unlisted_blocks)
		return;
	static const char full[] =
		"heap: the table of sampled blocks has been full, so more is in use than is shown; raise --heap-sample";
	profile_add_comment(profile, NOTE_PREFIX "%s", full);
	if (!heap->warned_of_room)
		log_warning("%s", full);
	heap->warned_of_room = true;
}

static void free_state(struct trigger_context *context)
{
	struct heap *heap = context->state;
	if (context->loop)
		loop_cancel_timer(context->loop, &heap->notice_timer);
	watcher_free(heap->watcher);
	ledger_drop(&heap->ledger);
	vec_free(&heap->notices);
	free(heap);
}

/* A stack starts at the allocator's caller; these only pass a request on. */
static size_t trim(const struct profile *profile, const uint32_t *stack, size_t len)
{
	static const char *const wrappers[] = { "operator new", "__rust_", "__rdl_", "reallocarray",
						"__libc_reallocarray" };
	size_t nr_wrappers = 0;
	for (size_t at = 0; at + 1 < len && nr_wrappers == at; at++) {
		const struct location *location = profile_location(profile, stack[at]);
		uint32_t outermost = location->lines[location->nr_lines - 1].function;
		const char *name =
			profile_string(profile, profile_function(profile, outermost)->name);
		for (size_t i = 0; i < ARRAY_LEN(wrappers); i++)
			nr_wrappers = text_starts_with(name, wrappers[i]) ? at + 1 : nr_wrappers;
	}
	return nr_wrappers;
}

const struct trigger heap_trigger = {
	.programs = (const char *const[]){ "enter_malloc", "enter_calloc", "enter_realloc",
					   "enter_memalign", "enter_posix_memalign", "enter_free",
					   "sample_allocation", "sample_hand_over",
					   "notice_process", NULL },
	.maps = (const char *const[]){ "allocations", "no_programs", "live_blocks",
				       "noticed_processes", "allocated_bytes", NULL },
	.nr_slots = 2,
	.needs_targets = true,
	/* For the ring, which must hold a burst of allocations from code with no tables yet. */
	.rate = 512,
	.prepare = prepare,
	.attaches_itself = true,
	.attach = attach,
	.detach = detach,
	.is_starting = is_starting,
	.receive = receive,
	.after_drain = after_drain,
	.finish_window = finish_window,
	.free = free_state,
	.trim = trim,
	.method = "uprobes on the allocator",
};
