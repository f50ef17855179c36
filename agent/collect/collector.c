#include "collect/collector.h"

#include <string.h>

#include "base/clock.h"
#include "base/log.h"
#include "collect/cpu_events.h"
#include "collect/resolver.h"

/* The first miss after a quiet spell wakes us at once; while they keep coming we take them in
 * batches. */
#define BUSY_TICK (100 * MILLISECOND)
/* How long the kernel may go by a mapping that has been replaced. */
#define HOT_TICK (250 * MILLISECOND)
#define IDLE_TICK SECOND
#define HOTPLUG_INTERVAL SECOND
/* A long window takes several rounds, so that the history of mappings need not be kept as long. */
#define LONGEST_ROUND (15 * SECOND)
#define DEFAULT_PATIENCE (4 * SECOND)
#define MAX_CLOSED_WINDOWS 16

struct collector {
	struct loop *loop;
	uint64_t interval_ns, patience_ns;
	void (*deliver)(void *context, const struct window_report *report);
	void *context;

	const struct sampling_options *sampling;
	struct sampler *sampler;
	struct cpu_events *cpus;
	struct event_queue events;
	struct library *library;
	struct hot_chunks *chunks;
	struct cgroups *cgroups;
	struct request_labeler requests;
	struct resolver_parts parts;
	struct resolver *resolver;
	struct thread_timer thread_timer;
	struct thread_time_list thread_times;

	struct stack_store stacks[2]; /* By the parity of the round, */
	struct window *windows[2];    /* as is the window that the round belongs to. */
	uint64_t drained_ticks, drained_keys[2];
	struct type_tally drained[NR_PROFILE_TYPES];
	uint64_t round_start_ns, window_due_ns, hotplug_ns, longest_tick_ns;
	uint64_t expected_cut_ns;
	uint32_t running_types;
	bool missed, finishing;

	struct window *oldest, *open; /* A list; all but the last are closed. */
	unsigned nr_closed;
	struct watch on_records, tick, window_timer, progress_timer;
};

static void receive_stack(void *context, const struct stack_record *record,
			  const struct frame *frames)
{
	struct collector *collector = context;
	stack_store_add(&collector->stacks[record->header.round % 2], record, frames);
	vm_table_receive_stack(collector->parts.vms, record, frames);
}

static void receive_piece(void *context, const struct piece_record *record)
{
	struct collector *collector = context;
	vm_table_receive_piece(collector->parts.vms, record);
}

static void receive_context(void *context, const struct context_record *record)
{
	struct collector *collector = context;
	stack_store_add_context(&collector->stacks[record->header.round % 2], record->id,
				&record->context);
	publishers_receive(collector->parts.publishers, record);
}

static void receive_miss(void *context, const struct miss_record *record)
{
	struct collector *collector = context;
	unsigned parity = record->header.round % 2;
	collector->missed = true;
	resolver_add(collector->resolver, collector->windows[parity], &collector->stacks[parity],
		     &record->key, &record->value, record);
}

static void receive_cgroup(void *context, const struct cgroup_record *record)
{
	struct collector *collector = context;
	cgroups_add(collector->cgroups, record);
}

/* Whatever was sampled before this call can be placed after it. */
static void catch_up_with_events(struct collector *collector)
{
	uint64_t now = clock_now_ns();
	struct process_table *processes = collector->parts.processes;
	cpu_events_read(collector->cpus, &collector->events, processes);
	collector->open->report.account.lost_records +=
		event_queue_apply(&collector->events, now, processes, collector->library);
}

/* Windows that ended by this time wait no longer. */
static uint64_t overdue_time(const struct collector *collector)
{
	uint64_t now = clock_now_ns(), overdue_ns = now - MIN(now, collector->patience_ns);
	return collector->nr_closed > MAX_CLOSED_WINDOWS
		       ? MAX(overdue_ns, collector->oldest->end_ns)
		       : overdue_ns;
}

static void deliver_oldest(struct collector *collector)
{
	struct window *window = collector->oldest;
	trigger_set_release_window(sampler_triggers(collector->sampler), window);
	if (window->nr_pending)
		resolver_run(collector->resolver, window->end_ns);
	window_finish(window);
	trigger_set_finish_window(sampler_triggers(collector->sampler), window);
	collector->deliver(collector->context, &window->report);
	collector->oldest = window->next;
	collector->nr_closed--;
	window_free(window);
	library_trim(collector->library);
}

static void advance(struct collector *collector)
{
	catch_up_with_events(collector);
	uint64_t overdue_ns = overdue_time(collector);
	labeler_review(collector->parts.labeler);
	resolver_run(collector->resolver, overdue_ns);
	hot_processes_sync(collector->parts.hot);
	vm_table_sync(collector->parts.vms);
	publishers_sync(collector->parts.publishers);
	while (collector->nr_closed) {
		struct window *window = collector->oldest;
		/* Samples that wait for a slow file must not use up the time for all the others'
		 * names. */
		uint64_t halfway_ns = window->end_ns + collector->patience_ns / 2;
		bool is_early = clock_now_ns() < halfway_ns;
		if (window->nr_pending ? !is_early && !window->some_names_requested
				       : !window->names_requested)
			window_request_names(window, collector->library);
		if (window->end_ns > overdue_ns &&
		    (window->nr_pending || window_names_pending(window))) {
			loop_set_timer(collector->loop, &collector->progress_timer,
				       is_early ? halfway_ns
						: window->end_ns + collector->patience_ns);
			return;
		}
		deliver_oldest(collector);
	}
}

static void on_progress_timer(void *context)
{
	advance(context);
}

/* Through a timer, so that all the jobs that have finished by now share one pass. */
static void on_progress(void *context)
{
	struct collector *collector = context;
	loop_set_timer(collector->loop, &collector->progress_timer, 0);
}

static uint64_t take_counts(struct collector *collector, uint32_t round)
{
	CLEANUP(memory_drop) struct count_batch *batch = NEW(struct count_batch);
	uint64_t nr_keys = 0;
	while (sampler_take_counts(collector->sampler, round, batch)) {
		for (size_t i = 0; i < batch->len; i++)
			resolver_add(collector->resolver, collector->windows[round % 2],
				     &collector->stacks[round % 2], &batch->keys[i],
				     &batch->values[i], NULL);
		resolver_run(collector->resolver, 0);
		nr_keys += batch->len;
	}
	return nr_keys;
}

static void take_tally(struct collector *collector, struct window_report *report, unsigned parity)
{
	struct cpu_tally tally = sampler_tally(collector->sampler);
	EACH_TYPE(type, ~0U) {
		struct account *account = &report->types[type].account;
		struct type_tally *now = &tally.types[type], *drained = &collector->drained[type];
		account->taken += now->taken[parity] - drained->taken[parity];
		account->lost[LOSS_COUNTS_FULL] +=
			now->counts_full[parity] - drained->counts_full[parity];
		account->lost[LOSS_UNTRACKED] +=
			now->untracked[parity] - drained->untracked[parity];
		drained->untracked[parity] = now->untracked[parity];
		drained->taken[parity] = now->taken[parity];
		drained->counts_full[parity] = now->counts_full[parity];
	}
	struct account *cpu = &report->types[PROFILE_CPU].account;
	cpu->suppressed_ticks += cpu_events_take_suppressed(collector->cpus);
	cpu->ticks += tally.ticks - collector->drained_ticks;
	collector->drained_ticks = tally.ticks;
	collector->drained_keys[parity] = tally.keys[parity];
}

static struct drained_round describe_round(struct collector *collector, unsigned parity,
					   bool ends_window)
{
	return (struct drained_round){ collector->resolver,	   collector->open,
				       &collector->stacks[parity], ends_window,
				       collector->patience_ns / 2, { on_progress, collector } };
}

/* Drains the open window's counts. Samples taken from now on belong to @next. */
static void end_round(struct collector *collector, struct window *next)
{
	uint32_t round = sampler_round(collector->sampler), parity = round % 2;
	struct window_report *report = &collector->open->report;
	struct trigger_set *running = sampler_triggers(collector->sampler);
	bool ends_window = next != collector->open;
	trigger_set_before_drain(running, ends_window);
	if (collector->finishing)
		trigger_set_run(running, 0);
	uint64_t ended_ns = clock_now_ns();
	collector->windows[!parity] = next;
	sampler_end_round(collector->sampler);
	sampler_consume(collector->sampler);
	catch_up_with_events(collector);
	uint64_t nr_keys = take_counts(collector, round);
	struct drained_round drained = describe_round(collector, parity, ends_window);
	trigger_set_after_drain(running, &drained);
	sampler_consume(collector->sampler);
	stack_store_drop(&collector->stacks[parity]);
	collector->windows[parity] = next;

	take_tally(collector, report, parity);
	report->tables[0] = (struct table_use){ "counts", MAX(nr_keys, report->tables[0].used),
						sampler_layout(collector->sampler)->max_counts };
	report->tables[1] = hot_chunks_use(collector->chunks);
	report->tables[2] = hot_processes_use(collector->parts.hot);
	report->tables[3] = resolver_use(collector->resolver);

	process_table_forget(collector->parts.processes, ended_ns,
			     ended_ns - MIN(ended_ns, collector->patience_ns));
	cgroups_forget_idle(collector->cgroups);
	thread_timer_drain(&collector->thread_timer);
	collector->round_start_ns = ended_ns;
}

static void close_window(struct collector *collector, uint64_t end_ns)
{
	struct window *closing = collector->open;
	closing->next = window_new(end_ns, collector->sampling);
	closing->next->report.running_types = collector->running_types;
	end_round(collector, closing->next);
	closing->report.end_ns = closing->end_ns = closing->next->start_ns;
	collector->open = closing->next;
	collector->nr_closed++;
	advance(collector);
}

static void on_window_timer(void *context)
{
	struct collector *collector = context;
	/* Keeps to the beat that the first window set, so that lateness does not add up. */
	uint64_t due_ns = collector->window_due_ns += collector->interval_ns;
	if (due_ns < clock_now_ns() + collector->interval_ns / 2)
		due_ns = collector->window_due_ns = clock_now_ns() + collector->interval_ns;
	loop_set_timer(collector->loop, &collector->window_timer, due_ns);
	if (collector->expected_cut_ns - clock_now_ns() > collector->interval_ns / 10)
		close_window(collector, clock_now_ns());
}

static int run_triggers(struct collector *collector, uint32_t types)
{
	return trigger_set_run(sampler_triggers(collector->sampler), counted_types(types));
}

static bool is_round_over(const struct collector *collector, uint64_t now)
{
	unsigned parity = sampler_round(collector->sampler) % 2;
	uint64_t keys =
		sampler_tally(collector->sampler).keys[parity] - collector->drained_keys[parity];
	return keys > sampler_layout(collector->sampler)->max_counts / 4 * 3 ||
	       now - collector->round_start_ns > LONGEST_ROUND;
}

static void on_records(void *context)
{
	struct collector *collector = context;
	sampler_consume(collector->sampler);
	advance(collector);
	if (collector->finishing)
		return;
	uint64_t now = clock_now_ns();
	if (is_round_over(collector, now))
		end_round(collector, collector->open);
	if (now - collector->hotplug_ns >= HOTPLUG_INTERVAL) {
		collector->hotplug_ns = now;
		cpu_events_follow_hotplug(collector->cpus, collector->parts.processes);
	}

	uint64_t wait_ns = BUSY_TICK;
	if (!collector->missed) {
		sampler_await_miss(collector->sampler);
		wait_ns = hot_processes_use(collector->parts.hot).used ? HOT_TICK : IDLE_TICK;
	}
	collector->missed = false;
	loop_set_timer(collector->loop, &collector->tick,
		       now + MIN(wait_ns, collector->longest_tick_ns));
}

static int build_parts(struct collector *collector, struct collector_options *options)
{
	struct loop *loop = collector->loop;
	struct resolver_parts *parts = &collector->parts;
	const struct sampler_layout *layout = sampler_layout(collector->sampler);
	struct watch progress = { on_progress, collector };
	struct kernel_filter filter = sampler_filter(collector->sampler);
	struct vm_table_options vms = { layout->runtimes_fd, layout->max_processes, filter.control,
					&layout->settings, progress };
	int err = library_new(loop, &options->naming, progress, &collector->library);
	err = err ? err : process_table_new(loop, progress, &parts->processes);
	err = err ? err : binder_new(loop, collector->library, progress, &parts->binder);
	err = err ? err : vm_table_new(loop, &vms, &parts->vms);
	struct publishers_options publishers = { layout->publishers_fd, layout->max_processes,
						 filter.control, progress };
	if (!err && layout->settings.reads_contexts)
		err = publishers_new(loop, &publishers, &parts->publishers);
	err = err ? err : loop_watch_wakeups(loop, layout->ring_fd, &collector->on_records);
	if (err)
		return log_failure(err,
				   "cannot start (%s); check the limits on open files and memory",
				   strerror(-err));
	err = cgroups_new(loop, &options->workloads, filter, layout->own_cgroup_id, progress,
			  &collector->cgroups);
	if (err)
		return err;
	parts->labeler = labeler_new(collector->cgroups, filter, &options->sampling.choice,
				     layout->settings.reads_contexts);
	parts->requests = &collector->requests;
	collector_set_policy(collector, &options->policy);
	collector->chunks = hot_chunks_new(layout);
	parts->hot = hot_processes_new(layout, collector->chunks);
	parts->kernel = library_kernel(collector->library);
	parts->settings = &layout->settings;
	collector->resolver = resolver_new(parts);
	return 0;
}

/* Records must be flowing before /proc is read, or what happens in between would be in neither. */
static int start_sampling(struct collector *collector, const struct sampling_options *options)
{
	CLEANUP(vec_drop) struct pid_list running = { 0 };
	int err = cpu_events_new(collector->loop, collector->sampler, options->opener,
				 collector->on_records, &collector->cpus);
	uint64_t now = clock_now_ns();
	err = err ? err : sampler_enlist(collector->sampler, options, &running);
	if (err)
		return err;
	VEC_EACH(pid, &running)
		process_table_adopt(collector->parts.processes, *pid);

	const struct sampler_layout *layout = sampler_layout(collector->sampler);
	collector->oldest = collector->open = window_new(now, options);
	collector->open->report.running_types = collector->running_types;
	collector->windows[0] = collector->windows[1] = collector->open;
	collector->round_start_ns = collector->hotplug_ns = now;
	collector->window_due_ns = now + collector->interval_ns;
	/* The last quarter of the table of counts must last from one tick to the next. */
	collector->longest_tick_ns =
		MAX(layout->max_counts / 4 * SECOND / layout->rate, 20 * MILLISECOND);
	loop_set_timer(collector->loop, &collector->window_timer, collector->window_due_ns);
	loop_set_timer(collector->loop, &collector->tick, now);
	if (options->times_threads)
		thread_timer_start(&collector->thread_timer, sampler_programs(collector->sampler));
	trigger_set_connect(sampler_triggers(collector->sampler), collector->loop,
			    &collector->parts);
	/* What cannot be attached is to fail now, not at its first turn. */
	err = run_triggers(collector, sampling_types(options));
	return err ? err : run_triggers(collector, collector->running_types);
}

int collector_start(struct loop *loop, struct collector_options *options, struct collector **ret)
{
	CLEANUP(collector_drop) struct collector *collector = NEW(struct collector);
	*collector = (struct collector){
		.loop = loop,
		.sampling = &options->sampling,
		.requests = REQUEST_LABELER(&options->sampling.contexts),
		.interval_ns = options->interval_ns,
		.running_types = sampling_types(&options->sampling) & ~options->paused_types,
		.patience_ns = options->patience_ns ? options->patience_ns : DEFAULT_PATIENCE,
		.deliver = options->deliver,
		.context = options->context,
		.on_records = { on_records, collector },
		.tick = { on_records, collector },
		.window_timer = { on_window_timer, collector },
		.progress_timer = { on_progress_timer, collector },
	};
	struct sampler_listener listener = { receive_stack, receive_miss,    receive_cgroup,
					     receive_piece, receive_context, collector };
	int err = sampler_new(&options->sampling, listener, &collector->sampler);
	err = err ? err : build_parts(collector, options);
	err = err ? err : start_sampling(collector, &options->sampling);
	if (!err)
		*ret = MOVE(collector);
	return err;
}

void collector_set_policy(struct collector *collector, struct label_policy *policy)
{
	request_labeler_follow(&collector->requests, policy);
	labeler_set_policy(collector->parts.labeler, policy);
}

/* A type stops after its last window has ended, since that end lists the threads that still wait.
 */
void collector_cut_window(struct collector *collector, uint64_t now, uint32_t paused_types)
{
	uint32_t before = collector->running_types;
	collector->running_types = sampling_types(collector->sampling) & ~paused_types;
	run_triggers(collector, before | collector->running_types);
	collector->window_due_ns = now + collector->interval_ns;
	loop_set_timer(collector->loop, &collector->window_timer, collector->window_due_ns);
	close_window(collector, now);
	run_triggers(collector, collector->running_types);
}

void collector_expect_cut(struct collector *collector, uint64_t time_ns)
{
	collector->expected_cut_ns = time_ns;
}

void collector_await_process(struct collector *collector, pid_t pid)
{
	while (process_table_is_reading(collector->parts.processes, pid))
		loop_run_once(collector->loop);
}

void collector_await_triggers(struct collector *collector)
{
	while (trigger_set_is_starting(sampler_triggers(collector->sampler)))
		loop_run_once(collector->loop);
}

void collector_finish(struct collector *collector)
{
	collector->finishing = true;
	loop_cancel_timer(collector->loop, &collector->tick);
	loop_cancel_timer(collector->loop, &collector->window_timer);
	cpu_events_stop(collector->cpus);
	thread_timer_stop(&collector->thread_timer, &collector->thread_times);
	uint64_t end_ns = clock_now_ns();
	struct trigger_set *running = sampler_triggers(collector->sampler);
	struct drained_round open =
		describe_round(collector, sampler_round(collector->sampler) % 2, true);
	for (bool is_done = trigger_set_wind_down(running, &open);
	     !is_done && collector->patience_ns; is_done = trigger_set_wind_down(running, NULL)) {
		sampler_consume(collector->sampler);
		loop_run_once(collector->loop);
	}
	close_window(collector, end_ns);
	while (collector->nr_closed)
		loop_run_once(collector->loop);
}

const struct thread_time_list *collector_thread_times(const struct collector *collector)
{
	return &collector->thread_times;
}

void collector_stop_waiting(struct collector *collector)
{
	collector->patience_ns = 0;
	on_progress(collector);
}

void collector_free(struct collector *collector)
{
	if (!collector)
		return;
	if (collector->sampler)
		trigger_set_drop(sampler_triggers(collector->sampler));
	thread_timer_drop(&collector->thread_timer);
	vec_free(&collector->thread_times);
	resolver_free(collector->resolver);
	for (struct window *window = collector->oldest, *next; window; window = next) {
		next = window->next;
		window_free(window);
	}
	hot_processes_free(collector->parts.hot);
	vm_table_free(collector->parts.vms);
	publishers_free(collector->parts.publishers);
	request_labeler_drop(&collector->requests);
	hot_chunks_free(collector->chunks);
	labeler_free(collector->parts.labeler);
	cgroups_free(collector->cgroups);
	binder_free(collector->parts.binder);
	process_table_free(collector->parts.processes);
	binary_release(collector->parts.kernel);
	library_free(collector->library);
	cpu_events_free(collector->cpus);
	if (collector->sampler)
		loop_unwatch(collector->loop, sampler_layout(collector->sampler)->ring_fd);
	sampler_free(collector->sampler);
	event_queue_drop(&collector->events);
	stack_store_drop(&collector->stacks[0]);
	stack_store_drop(&collector->stacks[1]);
	loop_cancel_timer(collector->loop, &collector->tick);
	loop_cancel_timer(collector->loop, &collector->window_timer);
	loop_cancel_timer(collector->loop, &collector->progress_timer);
	free(collector);
}

uint64_t collector_samples_taken(const struct collector *collector)
{
	return sampler_taken(collector->sampler);
}

unsigned collector_nr_cpus(const struct collector *collector)
{
	return cpu_events_count(collector->cpus);
}
