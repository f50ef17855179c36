/* The agent's half of bpf/offcpu.h. */
#include <bpf/libbpf.h>
#include <inttypes.h>
#include <sys/mman.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/log.h"
#include "collect/triggers/futex_names.h"
#include "collect/triggers/probes.h"
#include "collect/triggers/wait_states.h"
#include "collect/triggers/wait_sweep.h"

#define MIN_THREADS 8192
/* However many threads wake, a wait of this length is always sampled. */
#define LONGEST_PERIOD SECOND
#define BELL_INTERVAL SECOND
#define BELL_RECORD_SIZE 8
#define BELL_SECONDS 4
/* Beside the state, in the tag of a window's row. */
#define SLEPT_THROUGH 0x100ULL
#define ON_FUTEX 0x200ULL

struct offcpu {
	struct trigger_context *context;
	struct wait_sweep *sweep;
	struct bpf_link *links[2];
	/* The first page of each ring holds the reader's position, and the second the writer's. */
	unsigned long *read_positions[NR_BELLS];
	const unsigned long *written_positions[NR_BELLS];
	struct watch bell_timer;
	uint64_t untracked;
	bool is_on;
	struct drained_round last_round; /* Its window is set while its sweep has yet to start. */
};

static struct bpf_map *bell_map(const struct sampler_bpf *bpf, unsigned bell)
{
	return ((struct bpf_map *[NR_BELLS]){ bpf->maps.bell_0, bpf->maps.bell_1, bpf->maps.bell_2,
					      bpf->maps.bell_3 })[bell];
}

/* Of the whole host, in whichever namespace this is read. */
static uint64_t count_threads(void)
{
	CLEANUP(buffer_drop) struct buffer text = { 0 };
	const char *slash = file_read("/proc/loadavg", KIB, &text) ? NULL : strchr(text.data, '/');
	return slash ? strtoull(slash + 1, NULL, 10) : 0;
}

static int prepare(struct trigger_context *context)
{
	struct offcpu *offcpu = context->state = NEW(struct offcpu);
	offcpu->context = context;
	struct sampler_bpf *bpf = context->bpf;
	const struct sampling_options *options = context->options;
	uint64_t budget = CLAMP(10 * options->frequency, 100, 4000);
	struct wait_settings settings = { .sample_cost_ns = SECOND / budget };
	while (context->layout->settings.period_ns << (settings.max_shift + 1) <= LONGEST_PERIOD)
		settings.max_shift++;
	settings.command_pid = options->command ? options->pids.items[options->pids.len - 1] : 0;
	bpf->rodata->wait_settings = settings;

	uint64_t max_threads = options->max_threads;
	if (!max_threads)
		max_threads = MAX(MIN_THREADS, 4 * count_threads());
	bpf_map__set_max_entries(bpf->maps.thread_waits, max_threads);
	/* Every thread may wake at once, and do so each second. */
	uint64_t rings = BELL_SECONDS * (budget * context->layout->nr_cpus + max_threads / 2);
	uint32_t size = sysconf(_SC_PAGESIZE);
	while (size < rings * BELL_RECORD_SIZE / NR_BELLS)
		size *= 2;
	for (unsigned bell = 0; bell < NR_BELLS; bell++)
		bpf_map__set_max_entries(bell_map(bpf, bell), size);
	return 0;
}

static void *map_page(int fd, int protection, long page)
{
	long size = sysconf(_SC_PAGESIZE);
	void *memory = mmap(NULL, size, protection, MAP_SHARED, fd, page * size);
	return memory == MAP_FAILED ? NULL : memory;
}

/* Nothing is in their records, but a full ring no longer rings. */
static void empty_bells(void *context)
{
	struct offcpu *offcpu = context;
	for (unsigned bell = 0; bell < NR_BELLS; bell++)
		__atomic_store_n(offcpu->read_positions[bell],
				 __atomic_load_n(offcpu->written_positions[bell], __ATOMIC_ACQUIRE),
				 __ATOMIC_RELEASE);
	loop_set_timer(offcpu->context->loop, &offcpu->bell_timer, clock_now_ns() + BELL_INTERVAL);
}

static int set_up(struct offcpu *offcpu)
{
	for (unsigned bell = 0; bell < NR_BELLS; bell++) {
		int fd = bpf_map__fd(bell_map(offcpu->context->bpf, bell));
		offcpu->read_positions[bell] = map_page(fd, PROT_READ | PROT_WRITE, 0);
		offcpu->written_positions[bell] = map_page(fd, PROT_READ, 1);
		if (!offcpu->read_positions[bell] || !offcpu->written_positions[bell])
			return -errno;
	}
	offcpu->bell_timer = (struct watch){ empty_bells, offcpu };
	return wait_sweep_new(offcpu->context, &offcpu->sweep);
}

static void unhook(struct offcpu *offcpu)
{
	for (size_t i = ARRAY_LEN(offcpu->links); i--;)
		bpf_link__destroy(MOVE(offcpu->links[i]));
	loop_cancel_timer(offcpu->context->loop, &offcpu->bell_timer);
}

static int attach(struct trigger_context *context)
{
	struct offcpu *offcpu = context->state;
	int err = offcpu->sweep ? 0 : set_up(offcpu);
	if (err)
		return log_failure(
			err,
			"cannot list waiting threads (%s); leave offcpu and wall out of --profile",
			strerror(-err));
	unhook(offcpu);
	empty_bells(offcpu);
	/* After a pause, what is known of each thread is out of date. */
	empty_table(bpf_map__fd(context->bpf->maps.thread_waits));
	context->bpf->bss->wait_control.until_ns = UINT64_MAX;
	offcpu->is_on = true;
	struct bpf_program *programs[] = { context->bpf->progs.sample_wait,
					   context->bpf->progs.time_switch };
	for (size_t i = 0; i < ARRAY_LEN(programs); i++) {
		offcpu->links[i] = bpf_program__attach(programs[i]);
		if (!offcpu->links[i])
			return log_failure(
				-errno,
				"cannot attach to %s (%m); leave offcpu and wall out of --profile",
				bpf_program__section_name(programs[i]));
	}
	wait_sweep_adopt(offcpu->sweep);
	return 0;
}

/* A sweep that is under way needs the switches, to know which threads have stood still. */
static void detach(struct trigger_context *context)
{
	struct offcpu *offcpu = context->state;
	offcpu->is_on = false;
	if (offcpu->sweep && wait_sweep_is_idle(offcpu->sweep))
		unhook(offcpu);
}

static void after_drain(struct trigger_context *context, const struct drained_round *round)
{
	struct offcpu *offcpu = context->state;
	uint64_t untracked = context->bpf->bss->wait_control.untracked - offcpu->untracked;
	offcpu->untracked += untracked;
	if (untracked)
		log_warning(
			"%" PRIu64
			" waits were not timed, since the host has over %u threads; raise --max-threads",
			untracked, bpf_map__max_entries(context->bpf->maps.thread_waits));
	round->window->report.types[PROFILE_OFFCPU].account.untimed_waits += untracked;
	/* After a sweep that is slow, these waits count in a later window, with their stacks. */
	if (round->ends_window && offcpu->is_on && wait_sweep_is_idle(offcpu->sweep))
		wait_sweep_start(offcpu->sweep, round, false);
}

/* The sweep of the window before may have only just begun, and is let finish first. */
static bool wind_down(struct trigger_context *context, const struct drained_round *round)
{
	struct offcpu *offcpu = context->state;
	if (round) {
		offcpu->last_round = *round;
		context->bpf->bss->wait_control.until_ns = clock_now_ns();
	}
	if (offcpu->last_round.window && wait_sweep_is_idle(offcpu->sweep)) {
		wait_sweep_start(offcpu->sweep, &offcpu->last_round, true);
		offcpu->last_round.window = NULL;
	}
	return wait_sweep_is_idle(offcpu->sweep);
}

static void release_window(struct trigger_context *context, struct window *window)
{
	const struct offcpu *offcpu = context->state;
	wait_sweep_give_up(offcpu->sweep, window);
	if (!offcpu->is_on)
		detach(context);
}

static void free_state(struct trigger_context *context)
{
	struct offcpu *offcpu = context->state;
	if (offcpu->sweep)
		unhook(offcpu);
	wait_sweep_free(offcpu->sweep);
	for (unsigned bell = 0; bell < NR_BELLS; bell++) {
		if (offcpu->read_positions[bell])
			munmap(offcpu->read_positions[bell], 1);
		if (offcpu->written_positions[bell])
			munmap((void *)offcpu->written_positions[bell], 1);
	}
	free(offcpu);
}

static void split(const struct count_key *key, const struct count_value *value,
		  struct count_part parts[2])
{
	union wait_facts facts = { key->tag };
	uint64_t marks = (facts.slept_through ? SLEPT_THROUGH : 0) |
			 (wait_is_on_futex(facts) ? ON_FUTEX : 0);
	parts[0] = (struct count_part){ wait_state_of(facts) | marks, value->weight };
	parts[1] =
		(struct count_part){ wait_state_of((union wait_facts){ .kind = facts.queue_kind }),
				     value->events };
}

static bool classify(const struct sampling_options *options, const struct profile *profile,
		     uint32_t stack, uint64_t *tag)
{
	bool slept_through = *tag & SLEPT_THROUGH, is_on_futex = *tag & ON_FUTEX;
	*tag &= ~(SLEPT_THROUGH | ON_FUTEX);
	if (is_on_futex)
		*tag = futex_is_lock(profile, stack, *tag == STATE_LOCK) ? STATE_LOCK
									 : STATE_CONDITION;
	return wait_state_is_wanted(*tag, slept_through, options);
}

static struct short_text label_text(uint64_t tag)
{
	struct short_text name;
	(void)snprintf(name.text, sizeof(name.text), "%s", wait_state_names[tag]);
	return name;
}

const struct trigger offcpu_trigger = {
	.programs = (const char *const[]){ "time_switch", "sample_wait", "list_waits", "claim_wait",
					   NULL },
	.maps = (const char *const[]){ "thread_waits", "cpu_waits", "waiting_thread", "bell_0",
				       "bell_1", "bell_2", "bell_3", NULL },
	.nr_slots = 2,
	.rate = 100,
	.prepare = prepare,
	.attaches_itself = true,
	.attach = attach,
	.detach = detach,
	.after_drain = after_drain,
	.wind_down = wind_down,
	.release_window = release_window,
	.free = free_state,
	.label = LABEL_STATE,
	.label_text = label_text,
	.split = split,
	.classify = classify,
	.method = "sched_switch",
};
