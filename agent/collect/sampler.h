/* The BPF programs and their maps: loading them, and reading what they have counted. */
#pragma once
#include "base/cleanup.h"
#include "bpf/records.h"
#include "collect/sizing.h"
#include "collect/trigger_set.h"
#include "labels/kernel_filter.h"
#include "process/procfs.h"

/* What is passed is valid during the call only. Records must not be consumed without one. */
struct sampler_listener {
	void (*stack)(void *context, const struct stack_record *record, const struct frame *frames);
	void (*miss)(void *context, const struct miss_record *record);
	void (*cgroup)(void *context, const struct cgroup_record *record);
	void (*piece)(void *context, const struct piece_record *record);
	void (*thread_context)(void *context, const struct context_record *record);
	void *context;
};

struct sampler_layout {
	int program_fd; /* For the CPUs' perf events; negative if CPU time is not sampled. */
	int ring_fd;	/* Readable when the kernel wants records to be consumed. */
	int processes_fd, runtimes_fd, publishers_fd, chunk_places_fd, chunk_cells_fd;
	volatile struct control *control;
	struct table_sizes sizes;
	uint32_t nr_cpus;
	uint64_t rate; /* Samples a second on all CPUs that the tables are sized for. */
	struct settings settings;
};

struct sampler;

/* Checks the host and loads the programs. On failure it has logged the cause and the remedy. */
int sampler_new(const struct sampling_options *options, struct sampler_listener listener,
		struct sampler **ret);
void sampler_free(struct sampler *sampler);
DEFINE_DROP(sampler)

const struct sampler_layout *sampler_layout(const struct sampler *sampler);

struct trigger_set *sampler_triggers(struct sampler *sampler);
struct sampler_bpf *sampler_programs(struct sampler *sampler);

/* Starts to follow forks, and lists the targets that are running now. */
int sampler_enlist(struct sampler *sampler, const struct sampling_options *options,
		   struct pid_list *out);

/* Passes the ring's records to the listener, and returns their size. */
size_t sampler_consume(struct sampler *sampler);
/* Asks to be woken by the next miss. */
void sampler_await_miss(struct sampler *sampler);

struct kernel_filter sampler_filter(struct sampler *sampler);

uint32_t sampler_round(const struct sampler *sampler);
/*
 * Starts the next round, with the rate halved @rate_shift times, and returns when no program can
 * touch the last one's counts any more.
 */
void sampler_end_round(struct sampler *sampler, unsigned rate_shift);

#define COUNT_BATCH 512

struct count_batch {
	uint32_t len, position;
	bool started, finished;
	struct count_key keys[COUNT_BATCH];
	struct count_value values[COUNT_BATCH];
};

/* Moves the next counts of an ended round into @batch, at first all zeros. False after the last. */
bool sampler_take_counts(struct sampler *sampler, uint32_t round, struct count_batch *batch);

/* Of one CPU, and summed over all. */
uint64_t sampler_ticks(const struct sampler *sampler, unsigned cpu);
struct cpu_tally sampler_tally(const struct sampler *sampler);
uint64_t sampler_taken(const struct sampler *sampler);

/* Calls @report with the verifier's work on each program that was loaded. */
void sampler_each_program(const struct sampler *sampler,
			  void (*report)(const char *name, unsigned long instructions));
