/* How long each thread ran, waited for a CPU and existed during a run, by the scheduler's books. */
#pragma once
#include <stdbool.h>

#include "base/vec.h"
#include "bpf/records.h"

struct sampler_bpf;

struct thread_time_list {
	struct thread_time *items;
	size_t len, cap;
};

/* All zeros is one that has not started, and then every function does nothing. */
struct thread_timer {
	struct sampler_bpf *bpf;
	struct bpf_link *exits, *iterator;
	struct thread_time_list before, after;
};

/* Before loading. */
void thread_timer_prepare(struct sampler_bpf *bpf, bool is_wanted);
/* If it cannot, there will be no times. */
void thread_timer_start(struct thread_timer *timer, struct sampler_bpf *bpf);
/* Call now and then: the kernel keeps the times of only so many threads that have ended. */
void thread_timer_drain(struct thread_timer *timer);
/* Appends each thread's times since the start, by ascending pid. */
void thread_timer_stop(struct thread_timer *timer, struct thread_time_list *out);
void thread_timer_drop(struct thread_timer *timer);
