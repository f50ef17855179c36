#include "collect/collector.h"

#include <string.h>

#include "base/clock.h"
#include "base/log.h"
#include "collect/rounds.h"
#include "collect/triggers/probes.h"

#define DEFAULT_PATIENCE (4 * SECOND)

static int run_triggers(struct collector *collector, uint32_t types)
{
	return trigger_set_run(sampler_triggers(collector->sampler), counted_types(types));
}

static int build_parts(struct collector *collector, struct collector_options *options)
{
	struct loop *loop = collector->loop;
	struct resolver_parts *parts = &collector->parts;
	const struct sampler_layout *layout = sampler_layout(collector->sampler);
	struct watch progress = { rounds_on_progress, collector };
	struct kernel_filter filter = sampler_filter(collector->sampler);
	struct vm_table_options vms = { layout->runtimes_fd, layout->sizes.max_processes,
					layout->control, &layout->settings, progress };
	/* Any process may join a cgroup. */
	bool follows_all = !options->sampling.pids.len || options->sampling.cgroups.len;
	int err = library_new(loop, &options->naming, progress, &collector->library);
	err = err ? err : process_table_new(loop, follows_all, progress, &parts->processes);
	err = err ? err : binder_new(loop, collector->library, progress, &parts->binder);
	err = err ? err : vm_table_new(loop, &vms, &parts->vms);
	struct publishers_options publishers = { layout->publishers_fd, layout->sizes.max_processes,
						 layout->control, progress };
	if (!err && layout->settings.reads_contexts)
		err = publishers_new(loop, &publishers, &parts->publishers);
	err = err ? err : loop_watch_wakeups(loop, layout->ring_fd, &collector->on_records);
	if (err)
		return log_failure(err,
				   "cannot start (%s); check the limits on open files and memory",
				   strerror(-err));
	err = cgroups_new(loop, &options->workloads, filter, layout->control->own_cgroup_id,
			  progress, &collector->cgroups);
	if (err)
		return err;
	parts->labeler = labeler_new(collector->cgroups, filter, &options->sampling.choice,
				     layout->settings.reads_contexts);
	parts->requests = &collector->requests;
	collector->routines = (struct routines){ layout->control, layout->settings.period_ns };
	parts->routines = &collector->routines;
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

	collector->oldest = collector->open = window_new(now, options);
	collector->open->report.running_types = collector->running_types;
	collector->windows[0] = collector->windows[1] = collector->open;
	collector->round_start_ns = collector->hotplug_ns = now;
	collector->window_due_ns = now + collector->interval_ns;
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
	};
	int err = collector_check_policy(collector, &options->policy);
	err = err ? err
		  : sampler_new(&options->sampling, rounds_listen(collector), &collector->sampler);
	err = err ? err : build_parts(collector, options);
	err = err ? err : start_sampling(collector, &options->sampling);
	if (!err)
		*ret = MOVE(collector);
	return err;
}

int collector_check_policy(const struct collector *collector, const struct label_policy *policy)
{
	return require_targets(collector->sampling, policy);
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
	rounds_close_window(collector, now);
	run_triggers(collector, collector->running_types);
}

void collector_end_window(struct collector *collector)
{
	collector_cut_window(collector, clock_now_ns(), ~collector->running_types);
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
		rounds_describe(collector, sampler_round(collector->sampler) % 2, true);
	for (bool is_done = trigger_set_wind_down(running, &open);
	     !is_done && collector->patience_ns; is_done = trigger_set_wind_down(running, NULL)) {
		sampler_consume(collector->sampler);
		loop_run_once(collector->loop);
	}
	rounds_close_window(collector, end_ns);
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
	rounds_on_progress(collector);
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
