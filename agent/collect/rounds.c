#include "collect/rounds.h"

#include "base/clock.h"
#include "base/give_back.h"

/* The first miss after a quiet spell wakes us at once; while they keep coming we take them in
 * batches. */
#define BUSY_TICK (100 * MILLISECOND)
/* How long the kernel may go by a mapping that has been replaced: the longer of these. */
#define HOT_TICK (250 * MILLISECOND)
#define HOT_TICK_IN_PERIODS 20
#define IDLE_TICK SECOND
#define HOTPLUG_INTERVAL SECOND
/* A long window takes several rounds, so that the history of mappings need not be kept as long. */
#define LONGEST_ROUND (15 * SECOND)
#define MAX_CLOSED_WINDOWS 16
/* Churn leaves free pages between blocks in use, which malloc never returns by itself. */
#define WINDOWS_BETWEEN_TRIMS 30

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
	collector->missed |=
		!routines_cover(&collector->routines, &record->key, record->value.last_ns);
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
	if (++collector->nr_delivered % WINDOWS_BETWEEN_TRIMS == 0)
		give_back_free_pages();
}

static void advance(struct collector *collector)
{
	for (struct window *window = collector->oldest; window; window = window->next)
		window_keep_names(window);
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
			uint64_t due_ns =
				is_early ? halfway_ns : window->end_ns + collector->patience_ns;
			/* Nothing announces that a read has come to count as hung. */
			loop_set_timer(collector->loop, &collector->progress_timer,
				       MIN(due_ns, clock_now_ns() + IDLE_TICK));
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
void rounds_on_progress(void *context)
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

struct drained_round rounds_describe(struct collector *collector, unsigned parity, bool ends_window)
{
	return (struct drained_round){
		collector->resolver,	    collector->open,
		&collector->stacks[parity], ends_window,
		collector->patience_ns / 2, { rounds_on_progress, collector }
	};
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
	sampler_end_round(collector->sampler, next->report.rate_shift);
	sampler_consume(collector->sampler);
	catch_up_with_events(collector);
	uint64_t nr_keys = take_counts(collector, round);
	struct drained_round drained = rounds_describe(collector, parity, ends_window);
	trigger_set_after_drain(running, &drained);
	sampler_consume(collector->sampler);
	stack_store_drop(&collector->stacks[parity]);
	collector->windows[parity] = next;

	take_tally(collector, report, parity);
	report->tables[0] =
		(struct table_use){ "counts", MAX(nr_keys, report->tables[0].used),
				    sampler_layout(collector->sampler)->sizes.max_counts };
	report->tables[1] = hot_chunks_use(collector->chunks);
	report->tables[2] = hot_processes_use(collector->parts.hot);
	report->tables[3] = resolver_use(collector->resolver);

	process_table_forget(collector->parts.processes, ended_ns,
			     ended_ns - MIN(ended_ns, collector->patience_ns));
	cgroups_forget_idle(collector->cgroups, ended_ns);
	thread_timer_drain(&collector->thread_timer);
	collector->round_start_ns = ended_ns;
}

void rounds_close_window(struct collector *collector, uint64_t end_ns)
{
	struct window *closing = collector->open;
	closing->next = window_new(end_ns, collector->sampling);
	closing->next->report.running_types = collector->running_types;
	window_lower_rate(closing->next, collector->rate_shift);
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
		rounds_close_window(collector, clock_now_ns());
}

static bool is_round_over(const struct collector *collector, uint64_t now)
{
	unsigned parity = sampler_round(collector->sampler) % 2;
	uint64_t keys =
		sampler_tally(collector->sampler).keys[parity] - collector->drained_keys[parity];
	return keys > sampler_layout(collector->sampler)->sizes.max_counts / 4 * 3 ||
	       now - collector->round_start_ns > LONGEST_ROUND;
}

static uint64_t quiet_tick_ns(const struct collector *collector)
{
	if (!hot_processes_use(collector->parts.hot).used)
		return IDLE_TICK;
	return CLAMP(HOT_TICK_IN_PERIODS * collector->parts.settings->period_ns, HOT_TICK,
		     IDLE_TICK);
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
		wait_ns = quiet_tick_ns(collector);
	}
	collector->missed = false;
	loop_set_timer(
		collector->loop, &collector->tick,
		now + MIN(wait_ns, sampler_layout(collector->sampler)->sizes.longest_tick_ns));
}

struct sampler_listener rounds_listen(struct collector *collector)
{
	collector->on_records = (struct watch){ on_records, collector };
	collector->tick = (struct watch){ on_records, collector };
	collector->window_timer = (struct watch){ on_window_timer, collector };
	collector->progress_timer = (struct watch){ on_progress_timer, collector };
	return (struct sampler_listener){ receive_stack, receive_miss,	  receive_cgroup,
					  receive_piece, receive_context, collector };
}
