#include "collect/thread_times.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>

#include <sampler.skel.h>

#include "base/cleanup.h"
#include "base/file.h"
#include "base/log.h"

#define MAX_THREADS 262144

void thread_timer_prepare(struct sampler_bpf *bpf, bool is_wanted)
{
	bpf_program__set_autoload(bpf->progs.time_ending_thread, is_wanted);
	bpf_program__set_autoload(bpf->progs.time_threads, is_wanted);
	bpf_map__set_autocreate(bpf->maps.ended_threads, is_wanted);
}

static void list_live_threads(const struct thread_timer *timer, struct thread_time_list *out)
{
	CLEANUP(buffer_drop) struct buffer listed = { 0 };
	CLEANUP(fd_drop) int fd = bpf_iter_create(bpf_link__fd(timer->iterator));
	if (fd >= 0)
		file_read_fd(fd, MAX_THREADS * sizeof(struct thread_time), &listed);
	for (size_t i = 0; i < listed.len / sizeof(struct thread_time); i++)
		vec_push(out, ((const struct thread_time *)listed.data)[i]);
}

void thread_timer_start(struct thread_timer *timer, struct sampler_bpf *bpf)
{
	timer->iterator = bpf_program__attach_iter(bpf->progs.time_threads, NULL);
	timer->exits = timer->iterator ? bpf_program__attach(bpf->progs.time_ending_thread) : NULL;
	if (!timer->exits) {
		log_debug("cannot read how threads spend their time (%m)");
		return;
	}
	timer->bpf = bpf;
	list_live_threads(timer, &timer->before);
}

void thread_timer_drain(struct thread_timer *timer)
{
	struct thread_time time;
	while (timer->bpf && timer->after.len < MAX_THREADS &&
	       !bpf_map_lookup_and_delete_elem(bpf_map__fd(timer->bpf->maps.ended_threads), NULL,
					       &time))
		vec_push(&timer->after, time);
}

static int compare_threads(const void *a, const void *b)
{
	const struct thread_time *first = a, *second = b;
	if (first->pid != second->pid)
		return COMPARE(first->pid, second->pid);
	if (first->tid != second->tid)
		return COMPARE(first->tid, second->tid);
	return COMPARE(first->started_ns, second->started_ns);
}

static uint64_t growth(uint64_t before, uint64_t after)
{
	return after - MIN(before, after);
}

void thread_timer_stop(struct thread_timer *timer, struct thread_time_list *out)
{
	if (!timer->bpf)
		return;
	list_live_threads(timer, &timer->after);
	thread_timer_drain(timer);
	vec_sort(&timer->before, compare_threads);
	vec_sort(&timer->after, compare_threads);
	VEC_EACH(after, &timer->after) {
		/* One that ended just now is there twice. */
		if (after > timer->after.items && !compare_threads(after - 1, after))
			continue;
		struct thread_time time = *after;
		const struct thread_time *before =
			timer->before.len ? bsearch(after, timer->before.items, timer->before.len,
						    sizeof(time), compare_threads)
					  : NULL;
		if (before) {
			time.elapsed_ns = growth(before->elapsed_ns, after->elapsed_ns);
			time.running_ns = growth(before->running_ns, after->running_ns);
			time.runnable_ns = growth(before->runnable_ns, after->runnable_ns);
		}
		vec_push(out, time);
	}
	thread_timer_drop(timer);
}

void thread_timer_drop(struct thread_timer *timer)
{
	bpf_link__destroy(timer->exits);
	bpf_link__destroy(timer->iterator);
	vec_free(&timer->before);
	vec_free(&timer->after);
	*timer = (struct thread_timer){ 0 };
}
