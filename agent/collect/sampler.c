#include "collect/sampler.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <string.h>
#include <sys/mman.h>

#include <sampler.skel.h>

#include "base/clock.h"
#include "base/give_back.h"
#include "base/hash.h"
#include "base/log.h"
#include "collect/hazards.h"
#include "collect/host.h"
#include "collect/targets.h"
#include "collect/thread_times.h"

#define MAX_PROGRAMS 48
#define VERIFIER_LOG_STATS 4
#define VERIFIER_LOG_SIZE (64 * KIB)
#define KERNEL_FRAMES_LIMIT 127

struct sampler {
	struct sampler_bpf *bpf;
	struct sampler_layout layout;
	struct sampler_listener listener;
	struct trigger_set triggers;
	struct ring_buffer *ring;
	size_t consumed;
	const volatile struct cpu_tally *tallies;
	unsigned long verified[MAX_PROGRAMS];
};

static int log_libbpf(enum libbpf_print_level level, const char *format, va_list args)
	__attribute__((format(printf, 2, 0)));

static int log_libbpf(enum libbpf_print_level level, const char *format, va_list args)
{
	if (level != LIBBPF_WARN || !log_enabled(LOG_LEVEL_DEBUG))
		return 0;
	return vfprintf(stderr, format, args);
}

static uint64_t user_address_mask(void)
{
#ifdef __aarch64__
	/* xpaclri clears the bits of an authentication code, and does nothing on a CPU with none.
	 */
	register uint64_t address __asm__("x30") = (1ULL << 55) - 1;
	__asm__("hint #7" : "+r"(address));
	return address;
#else
	return UINT64_MAX;
#endif
}

static void plan_layout(const struct sampling_options *options, struct sampler_layout *layout)
{
	struct machine machine = { MAX(sysconf(_SC_NPROCESSORS_ONLN), 1), sysconf(_SC_PAGESIZE) };
	machine.rate = machine.nr_online * trigger_set_plan(options, &layout->settings);
	layout->rate = machine.rate;
	layout->sizes = table_sizes_for(options, machine);

	struct settings *settings = &layout->settings;
	settings->period_ns = SECOND / options->frequency;
	settings->hash_seed = random_u64();
	settings->address_mask = user_address_mask();
	settings->kernel_stack_size = MAX(16 * KIB, machine.page_size);
	settings->ring_size = layout->sizes.ring_bytes;
	settings->max_frames = options->max_depth ? options->max_depth : DEFAULT_MAX_DEPTH;
	settings->max_kernel_frames =
		MIN(host_sysctl("kernel/perf_event_max_stack", KERNEL_FRAMES_LIMIT),
		    KERNEL_FRAMES_LIMIT);
	settings->sent_stacks_mask = layout->sizes.nr_sent_stacks - 1;
	settings->frame_pointers_only = options->frame_pointers_only;
	settings->reads_contexts = !options->contexts.is_off;
	settings->wants_cpu = options->cpu_label;
	settings->runtimes =
		options->frame_pointers_only ? 0 : ALL_RUNTIMES & ~options->runtimes_off;
}

static void size_maps(struct sampler *sampler)
{
	const struct sampler_layout *layout = &sampler->layout;
	const struct settings *settings = &layout->settings;
	struct sampler_bpf *bpf = sampler->bpf;
	const struct {
		struct bpf_map *map;
		uint32_t entries;
	} sizes[] = {
		{ bpf->maps.slots, layout->nr_cpus * settings->slots_per_cpu },
		{ bpf->maps.tallies, layout->nr_cpus },
		{ bpf->maps.target_pids,
		  settings->has_pid_targets ? PID_LIMIT / PIDS_PER_WORD : 1 },
		{ bpf->maps.sent_stacks, settings->sent_stacks_mask + 1 },
		{ bpf->maps.cgroup_verdicts, MAX_CGROUPS },
		{ bpf->maps.dropped_processes, MAX_DROPPED_PROCESSES },
		{ bpf->maps.hot_processes, layout->sizes.max_processes },
		{ bpf->maps.runtimes, settings->runtimes ? layout->sizes.max_processes : 1 },
		{ bpf->maps.publishers,
		  settings->reads_contexts ? layout->sizes.max_processes : 1 },
		{ bpf->maps.seen_code, settings->runtimes ? NR_SEEN_CODE / 2 : 1 },
		{ bpf->maps.thread_notes, settings->runtimes ? NR_THREAD_NOTES : 1 },
		{ bpf->maps.code_hints,
		  settings->runtimes >> RUNTIME_JAVASCRIPT & 1 ? NR_CODE_HINTS : 1 },
		{ bpf->maps.chunk_places, layout->sizes.max_chunks },
		{ bpf->maps.chunk_cells, MAX(layout->sizes.nr_cells, 1) },
		{ bpf->maps.counts_even, layout->sizes.max_counts },
		{ bpf->maps.counts_odd, layout->sizes.max_counts },
		{ bpf->maps.records, settings->ring_size },
	};
	for (size_t i = 0; i < ARRAY_LEN(sizes); i++)
		bpf_map__set_max_entries(sizes[i].map, sizes[i].entries);
	bpf->rodata->settings = *settings;
	bpf_program__set_autoload(bpf->progs.follow_fork, settings->has_pid_targets);
}

static struct bpf_program *next_program(const struct sampler *sampler, struct bpf_program *program)
{
	return bpf_object__next_program(sampler->bpf->obj, program);
}

/* With debugging on, libbpf itself fetches and prints the whole log of a program that is refused.
 */
static int load_programs(struct sampler *sampler)
{
	CLEANUP(memory_drop) char *logs = must_calloc(MAX_PROGRAMS, VERIFIER_LOG_SIZE);
	struct bpf_program *program = NULL;
	for (size_t i = 0; i < MAX_PROGRAMS && (program = next_program(sampler, program)); i++) {
		if (log_enabled(LOG_LEVEL_DEBUG))
			break;
		bpf_program__set_log_level(program, VERIFIER_LOG_STATS);
		bpf_program__set_log_buf(program, logs + i * VERIFIER_LOG_SIZE, VERIFIER_LOG_SIZE);
	}
	int err = sampler_bpf__load(sampler->bpf);
	for (size_t i = 0; i < MAX_PROGRAMS; i++) {
		const char *processed = strstr(logs + i * VERIFIER_LOG_SIZE, "processed ");
		sampler->verified[i] =
			processed ? strtoul(processed + strlen("processed "), NULL, 10) : 0;
	}
	return err;
}

static int receive_record(void *context, void *data, size_t size)
{
	struct sampler *sampler = context;
	const struct sampler_listener *listener = &sampler->listener;
	const struct stack_record *stack = data;
	if (stack->header.type == RECORD_STACK)
		listener->stack(listener->context, stack, (const struct frame *)(stack + 1));
	else if (stack->header.type == RECORD_CGROUP)
		listener->cgroup(listener->context, data);
	else if (stack->header.type == RECORD_PIECE)
		listener->piece(listener->context, data);
	else if (stack->header.type == RECORD_CONTEXT)
		listener->thread_context(listener->context, data);
	else if (stack->header.type == RECORD_TRIGGER)
		trigger_set_receive(&sampler->triggers, data);
	else
		listener->miss(listener->context, data);
	/* Past one ringful, the rest is newer than this call; the kernel could keep us here for
	 * good. */
	sampler->consumed += size;
	return sampler->consumed > sampler->layout.settings.ring_size ? -EAGAIN : 0;
}

static void *map_array(const struct bpf_map *map, int protection)
{
	size_t size = (size_t)bpf_map__max_entries(map) * bpf_map__value_size(map);
	void *memory = mmap(NULL, size, protection, MAP_SHARED, bpf_map__fd(map), 0);
	return memory == MAP_FAILED ? NULL : memory;
}

static int set_counts_map(const struct sampler *sampler, uint32_t parity)
{
	const struct sampler_bpf *bpf = sampler->bpf;
	int fd = bpf_map__fd(parity ? bpf->maps.counts_odd : bpf->maps.counts_even);
	return bpf_map_update_elem(bpf_map__fd(bpf->maps.counts), &parity, &fd, BPF_ANY);
}

static int connect_maps(struct sampler *sampler)
{
	const struct sampler_bpf *bpf = sampler->bpf;
	struct sampler_layout *layout = &sampler->layout;
	layout->program_fd = bpf_program__fd(bpf->progs.sample_cpu);
	layout->ring_fd = bpf_map__fd(bpf->maps.records);
	layout->processes_fd = bpf_map__fd(bpf->maps.hot_processes);
	layout->runtimes_fd = bpf_map__fd(bpf->maps.runtimes);
	layout->publishers_fd = bpf_map__fd(bpf->maps.publishers);
	layout->chunk_places_fd = bpf_map__fd(bpf->maps.chunk_places);
	layout->chunk_cells_fd = bpf_map__fd(bpf->maps.chunk_cells);
	LIBBPF_OPTS(bpf_test_run_opts, run);
	if (bpf_prog_test_run_opts(bpf_program__fd(bpf->progs.find_own_place), &run))
		return -errno;
	layout->control = &bpf->bss->control;
	sampler->tallies = map_array(bpf->maps.tallies, PROT_READ);
	sampler->ring = ring_buffer__new(layout->ring_fd, receive_record, sampler, NULL);
	if (!sampler->tallies || !sampler->ring || set_counts_map(sampler, 0) ||
	    set_counts_map(sampler, 1))
		return -errno;
	return 0;
}

static int check_host(const struct sampling_options *options)
{
	int err = host_check_proc();
	err = err ? err : host_check_privilege();
	err = err ? err : host_check_btf();
	err = err ? err : host_check_lockdown();
	err = err ? err : hazard_check(HAZARD_USER_COPY, options->allows_risky_kernel);
	err = err ? err : hazard_check(HAZARD_SLEEPING_RING, options->allows_risky_kernel);
	return err ? err : host_check_frequency(options->frequency);
}

int sampler_new(const struct sampling_options *options, struct sampler_listener listener,
		struct sampler **ret)
{
	CLEANUP(sampler_drop) struct sampler *sampler = NEW(struct sampler);
	sampler->listener = listener;
	libbpf_set_print(log_libbpf);
	int err = check_host(options);
	err = err ? err : targets_describe(options, &sampler->layout.settings);
	if (err)
		return err;
	int nr_cpus = libbpf_num_possible_cpus();
	if (nr_cpus < 0)
		return log_failure(nr_cpus,
				   "cannot read /sys/devices/system/cpu/possible; mount /sys");
	sampler->layout.nr_cpus = nr_cpus;
	plan_layout(options, &sampler->layout);

	sampler->bpf = sampler_bpf__open();
	if (!sampler->bpf)
		return host_explain_load_failure(-errno);
	size_maps(sampler);
	thread_timer_prepare(sampler->bpf, options->times_threads);
	err = trigger_set_prepare(
		&sampler->triggers,
		&(struct trigger_context){ options, sampler->bpf, &sampler->layout });
	if (err)
		return err;
	err = load_programs(sampler);
	err = err ? err : connect_maps(sampler);
	if (err)
		return host_explain_load_failure(err);
	give_back_free_pages(); /* libbpf has parsed, and freed, megabytes of the kernel's types. */
	*ret = MOVE(sampler);
	return 0;
}

void sampler_free(struct sampler *sampler)
{
	if (!sampler)
		return;
	trigger_set_drop(&sampler->triggers);
	if (sampler->tallies)
		munmap((void *)sampler->tallies,
		       sampler->layout.nr_cpus * sizeof(struct cpu_tally));
	ring_buffer__free(sampler->ring);
	sampler_bpf__destroy(sampler->bpf);
	free(sampler);
}

const struct sampler_layout *sampler_layout(const struct sampler *sampler)
{
	return &sampler->layout;
}

struct trigger_set *sampler_triggers(struct sampler *sampler)
{
	return &sampler->triggers;
}

struct sampler_bpf *sampler_programs(struct sampler *sampler)
{
	return sampler->bpf;
}

int sampler_enlist(struct sampler *sampler, const struct sampling_options *options,
		   struct pid_list *out)
{
	struct sampler_bpf *bpf = sampler->bpf;
	__u64 *pid_bits = NULL;
	if (sampler->layout.settings.has_pid_targets) {
		bpf->links.follow_fork = bpf_program__attach(bpf->progs.follow_fork);
		if (bpf->links.follow_fork)
			pid_bits = map_array(bpf->maps.target_pids, PROT_READ | PROT_WRITE);
		if (!pid_bits)
			return log_failure(
				-errno,
				"cannot follow the target's children (%m); use --cgroup, or a kernel with CONFIG_BPF_EVENTS");
	}
	targets_enlist(options, pid_bits, out);
	if (pid_bits)
		munmap(pid_bits, PID_LIMIT / PIDS_PER_WORD * sizeof(*pid_bits));
	return 0;
}

size_t sampler_consume(struct sampler *sampler)
{
	sampler->consumed = 0;
	ring_buffer__consume(sampler->ring);
	return sampler->consumed;
}

void sampler_await_miss(struct sampler *sampler)
{
	__atomic_store_n(&sampler->bpf->bss->control.wake_on_miss, true, __ATOMIC_RELEASE);
}

struct kernel_filter sampler_filter(struct sampler *sampler)
{
	const struct sampler_bpf *bpf = sampler->bpf;
	return (struct kernel_filter){ bpf_map__fd(bpf->maps.cgroup_verdicts),
				       bpf_map__fd(bpf->maps.dropped_processes),
				       sampler->layout.control };
}

uint32_t sampler_round(const struct sampler *sampler)
{
	return sampler->bpf->bss->control.round;
}

void sampler_end_round(struct sampler *sampler, unsigned rate_shift)
{
	sampler->bpf->bss->control.rate_shifts[(sampler_round(sampler) + 1) % 2] = rate_shift;
	uint32_t ended = __atomic_fetch_add(&sampler->bpf->bss->control.round, 1, __ATOMIC_SEQ_CST);
	if (set_counts_map(sampler, ended % 2))
		log_warning(
			"cannot wait for running samples (%m); a few may count in a later window");
}

bool sampler_take_counts(struct sampler *sampler, uint32_t round, struct count_batch *batch)
{
	if (batch->finished)
		return false;
	const struct sampler_bpf *bpf = sampler->bpf;
	int fd = bpf_map__fd(round % 2 ? bpf->maps.counts_odd : bpf->maps.counts_even);
	batch->len = COUNT_BATCH;
	int err = bpf_map_lookup_and_delete_batch(fd, batch->started ? &batch->position : NULL,
						  &batch->position, batch->keys, batch->values,
						  &batch->len, NULL);
	if (err && err != -ENOENT) {
		log_warning(
			"cannot read the kernel's counts (%m); they will count in a later window");
		return false;
	}
	batch->started = true;
	batch->finished = err;
	return true;
}

uint64_t sampler_ticks(const struct sampler *sampler, unsigned cpu)
{
	return sampler->tallies[cpu].ticks;
}

struct cpu_tally sampler_tally(const struct sampler *sampler)
{
	struct cpu_tally sum = { 0 };
	for (unsigned cpu = 0; cpu < sampler->layout.nr_cpus; cpu++) {
		const volatile struct cpu_tally *tally = &sampler->tallies[cpu];
		sum.ticks += tally->ticks;
		sum.busy_ns += tally->busy_ns;
		for (unsigned parity = 0; parity < 2; parity++) {
			sum.keys[parity] += tally->keys[parity];
			EACH_TYPE(type, sampler->triggers.prepared) {
				sum.types[type].taken[parity] += tally->types[type].taken[parity];
				sum.types[type].untracked[parity] +=
					tally->types[type].untracked[parity];
				sum.types[type].counts_full[parity] +=
					tally->types[type].counts_full[parity];
			}
		}
	}
	return sum;
}

uint64_t sampler_taken(const struct sampler *sampler)
{
	struct cpu_tally tally = sampler_tally(sampler);
	uint64_t taken = 0;
	EACH_TYPE(type, sampler->triggers.prepared)
		taken += tally.types[type].taken[0] + tally.types[type].taken[1];
	return taken;
}

void sampler_each_program(const struct sampler *sampler,
			  void (*report)(const char *name, unsigned long instructions))
{
	struct bpf_program *program = NULL;
	for (size_t i = 0; i < MAX_PROGRAMS && (program = next_program(sampler, program)); i++)
		if (bpf_program__autoload(program))
			report(bpf_program__name(program), sampler->verified[i]);
}
