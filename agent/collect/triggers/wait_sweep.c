#include "collect/triggers/wait_sweep.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>

#include "bpf/records.h"
#include <sampler.skel.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/log.h"
#include "collect/sampler.h"
#include "collect/triggers/wait_reading.h"
#include "collect/triggers/wait_states.h"

#define MAX_READINGS 64
#define MAX_LISTED_BYTES (256 * MIB)
#define RETRY_INTERVAL (10 * MILLISECOND)
#define KERNEL_STACK FIRST_STACK_ID
#define USER_STACK (FIRST_STACK_ID + 1)
#define CONTEXT 1

struct wait_id {
	uint64_t task, left_ns;
};

struct wait_sweep {
	const struct trigger_context *context;
	struct bpf_link *iterator;
	struct workers *workers;
	struct watch retry;
	/* A wait's stack is read once. By struct wait_id, from this sweep and the one before. */
	struct hashmap stacks, older_stacks;
	uint64_t listed_ns, listed_before_ns;

	struct drained_round round; /* Its window is NULL between sweeps. */
	struct buffer listed;	    /* struct waiting_thread, a process's together */
	size_t next;
	VEC(struct wait_reading *) readings;
};

static void go_on(void *context);

int wait_sweep_new(const struct trigger_context *context, struct wait_sweep **ret)
{
	static const struct workers_options readers = {
		.name = "wick-waits",
		.max_threads = 4,
		.max_queued = 2 * MAX_READINGS,
		.stall_ns = 100 * MILLISECOND,
		.hang_ns = 2 * SECOND,
	};
	struct wait_sweep *sweep = NEW(struct wait_sweep);
	sweep->context = context;
	sweep->retry = (struct watch){ go_on, sweep };
	sweep->stacks = sweep->older_stacks = HASHMAP_OF(struct wait_id);
	sweep->iterator = bpf_program__attach_iter(context->bpf->progs.list_waits, NULL);
	int err = sweep->iterator ? workers_new(context->loop, &readers, &sweep->workers) : -errno;
	if (err)
		wait_sweep_free(sweep);
	else
		*ret = sweep;
	return err;
}

static void forget_stacks(struct hashmap *stacks)
{
	void *stack;
	HASHMAP_EACH(stack, stacks)
		free(stack);
	hashmap_drop(stacks);
}

void wait_sweep_free(struct wait_sweep *sweep)
{
	if (!sweep)
		return;
	loop_cancel_timer(sweep->context->loop, &sweep->retry);
	VEC_EACH(reading, &sweep->readings)
		if (!(*reading)->is_running)
			wait_reading_free(*reading);
	workers_free(sweep->workers);
	bpf_link__destroy(sweep->iterator);
	forget_stacks(&sweep->stacks);
	forget_stacks(&sweep->older_stacks);
	buffer_drop(&sweep->listed);
	vec_free(&sweep->readings);
	free(sweep);
}

static void list_threads(struct wait_sweep *sweep, uint64_t shortest_ns)
{
	sweep->context->bpf->bss->wait_control.shortest_swept_ns = shortest_ns;
	CLEANUP(fd_drop) int fd = bpf_iter_create(bpf_link__fd(sweep->iterator));
	int err = fd < 0 ? fd : file_read_fd(fd, MAX_LISTED_BYTES, &sweep->listed);
	if (err)
		log_warning(
			"cannot list waiting threads (%s); their waits will count when they end",
			strerror(-err));
	sweep->listed_before_ns = sweep->listed_ns;
	sweep->listed_ns = clock_now_ns();
}

void wait_sweep_adopt(struct wait_sweep *sweep)
{
	list_threads(sweep, 0);
}

/* False if the wait has ended, and has been counted in the usual way. */
static bool claim(const struct wait_sweep *sweep, const struct waiting_thread *thread)
{
	const uint64_t arguments[] = { thread->task, thread->left_ns, thread->value.last_ns };
	LIBBPF_OPTS(bpf_test_run_opts, run, .ctx_in = arguments, .ctx_size_in = sizeof(arguments));
	int program = bpf_program__fd(sweep->context->bpf->progs.claim_wait);
	return !bpf_prog_test_run_opts(program, &run) && run.retval;
}

static void store_kernel_stack(struct stack_store *store, const struct waiting_thread *thread)
{
	struct frame frames[MAX_WAIT_FRAMES];
	struct stack_record record = { .id = KERNEL_STACK,
				       .nr_frames = MIN(thread->nr_kernel_frames, MAX_WAIT_FRAMES),
				       .end = WALK_ROOT };
	for (size_t i = 0; i < record.nr_frames; i++)
		frames[i] = (struct frame){ .code = thread->kernel_frames[i] - (i > 0),
					    .kind = FRAME_KERNEL };
	stack_store_add(store, &record, frames);
}

static union wait_facts facts_of(const struct wait_sweep *sweep,
				 const struct waiting_thread *thread)
{
	union wait_facts facts = { thread->key.tag };
	facts.slept_through = thread->left_ns <= sweep->listed_before_ns;
	return facts;
}

/* @stack is NULL if nothing of it has been read. */
static void count_thread(const struct wait_sweep *sweep, const struct waiting_thread *thread,
			 const struct still_stack *stack)
{
	static const struct still_stack unread = { .record.end = WALK_LATE };
	if (!claim(sweep, thread))
		return;
	stack = stack ? stack : &unread;
	struct stack_record record = stack->record;
	record.id = USER_STACK;
	CLEANUP(stack_store_drop) struct stack_store store = { 0 };
	store_kernel_stack(&store, thread);
	stack_store_add(&store, &record, stack->frames);
	struct count_key key = thread->key;
	key.tag = facts_of(sweep, thread).word;
	key.kernel_stack = KERNEL_STACK;
	key.context = stack->context_length ? CONTEXT : 0;
	if (key.context)
		stack_store_add_context(&store, key.context, still_stack_context(stack));
	key.user_stack = thread->state.pc ? USER_STACK : STACK_ID_NONE;
	resolver_add(sweep->round.resolver, sweep->round.window, &store, &key, &thread->value,
		     NULL);
	window_account(sweep->round.window, &key)->taken++;
}

static bool is_surely_left_out(const struct wait_sweep *sweep, const struct waiting_thread *thread)
{
	const struct sampling_options *options = sweep->context->options;
	union wait_facts facts = facts_of(sweep, thread);
	if (wait_is_on_futex(facts))
		return !wait_state_is_wanted(STATE_LOCK, facts.slept_through, options) &&
		       !wait_state_is_wanted(STATE_CONDITION, facts.slept_through, options);
	return !wait_state_is_wanted(wait_state_of(facts), facts.slept_through, options);
}

/* Counts, or leaves out, a thread whose stack need not be read. False for any other. */
static bool settle_unread(struct wait_sweep *sweep, const struct waiting_thread *thread)
{
	if (is_surely_left_out(sweep, thread)) {
		claim(sweep, thread);
		return true;
	}
	struct wait_id id = { thread->task, thread->left_ns };
	struct still_stack *stack = hashmap_remove(&sweep->older_stacks, &id);
	uint32_t runtime = stack ? stack->record.runtime : 0;
	if (runtime && !vm_table_numbered(sweep->context->parts->vms, runtime))
		free(MOVE(stack));
	if (stack)
		free(hashmap_put(&sweep->stacks, &id, stack));
	if (stack || !thread->state.pc)
		count_thread(sweep, thread, stack);
	return stack || !thread->state.pc;
}

static const struct waiting_thread *peek_thread(const struct wait_sweep *sweep)
{
	const struct waiting_thread *threads = (const void *)sweep->listed.data;
	return sweep->next < sweep->listed.len / sizeof(*threads) ? &threads[sweep->next] : NULL;
}

/* One that a worker still has is let go of, and freed when it comes back. */
static void conclude(struct wait_sweep *sweep, size_t place)
{
	struct wait_reading *reading = sweep->readings.items[place];
	sweep->readings.items[place] = sweep->readings.items[--sweep->readings.len];
	VEC_EACH(thread, &reading->threads) {
		count_thread(sweep, &thread->listed, reading->is_running ? NULL : thread->stack);
		struct wait_id id = { thread->listed.task, thread->listed.left_ns };
		if (!reading->is_running && !reading->lacks_runtime && thread->stack &&
		    !thread->stack->wanted)
			free(hashmap_put(&sweep->stacks, &id, MOVE(thread->stack)));
	}
	reading->owner = NULL;
	if (!reading->is_running)
		wait_reading_free(reading);
}

static void end_job(struct job *job, bool cancelled)
{
	struct wait_reading *reading = CONTAINER_OF(job, struct wait_reading, job);
	struct wait_sweep *sweep = reading->owner;
	reading->is_running = false;
	if (cancelled || !sweep)
		wait_reading_free(reading);
	else
		loop_set_timer(sweep->context->loop, &sweep->retry, 0);
}

/* Takes the threads of the next process. */
static void start_reading(struct wait_sweep *sweep)
{
	struct wait_reading *reading = NULL;
	uint32_t pid = peek_thread(sweep)->key.process.pid;
	for (const struct waiting_thread *thread;
	     (thread = peek_thread(sweep)) && thread->key.process.pid == pid; sweep->next++) {
		if (settle_unread(sweep, thread))
			continue;
		if (!reading)
			reading = wait_reading_new(sweep->context->parts, thread);
		vec_push(&reading->threads, { *thread });
	}
	if (!reading)
		return;
	reading->owner = sweep;
	reading->job.done = end_job;
	vec_push(&sweep->readings, reading);
}

/* Labels come first, so that nothing is read of a process that a filter drops. */
static int check_labels(const struct wait_sweep *sweep, const struct wait_reading *reading)
{
	const struct resolver_parts *parts = sweep->context->parts;
	struct window *window = sweep->round.window;
	VEC_EACH(thread, &reading->threads) {
		struct label_request request = { reading->process, &thread->listed.key,
						 thread->listed.value.last_ns };
		struct label_answer answer;
		enum labeling result = resolver_label(parts, window, &request, &answer);
		if (result == LABELED || result == LABELS_COMING)
			return result == LABELED ? 0 : -EAGAIN;
	}
	return -EALREADY;
}

/* False once there is nothing more to read. */
static bool advance(struct wait_sweep *sweep, struct wait_reading *reading)
{
	if (reading->is_running)
		return true;
	int err = check_labels(sweep, reading);
	err = err ? err : wait_reading_prepare(reading, sweep->context->parts);
	if (err)
		return err == -EAGAIN;
	reading->is_running = !workers_submit(sweep->workers, &reading->job);
	return reading->is_running;
}

static void end_sweep(struct wait_sweep *sweep)
{
	MOVE(sweep->round.window)->nr_pending--;
	buffer_drop(&sweep->listed);
	forget_stacks(&sweep->older_stacks);
	loop_cancel_timer(sweep->context->loop, &sweep->retry);
	sweep->round.on_progress.fire(sweep->round.on_progress.context);
}

static void go_on(void *context)
{
	struct wait_sweep *sweep = context;
	if (clock_now_ns() > sweep->listed_ns + sweep->round.patience_ns) {
		wait_sweep_give_up(sweep, sweep->round.window);
		return;
	}
	for (size_t place = 0; place < MAX_READINGS;) {
		if (place < sweep->readings.len && advance(sweep, sweep->readings.items[place]))
			place++;
		else if (place < sweep->readings.len)
			conclude(sweep, place);
		else if (peek_thread(sweep))
			start_reading(sweep);
		else
			break;
	}
	if (sweep->readings.len)
		loop_set_timer(sweep->context->loop, &sweep->retry,
			       clock_now_ns() + RETRY_INTERVAL);
	else
		end_sweep(sweep);
}

void wait_sweep_give_up(struct wait_sweep *sweep, const struct window *window)
{
	if (!window || sweep->round.window != window)
		return;
	while (sweep->readings.len)
		conclude(sweep, 0);
	for (const struct waiting_thread *thread; (thread = peek_thread(sweep)); sweep->next++)
		if (!settle_unread(sweep, thread))
			count_thread(sweep, thread, NULL);
	end_sweep(sweep);
}

void wait_sweep_start(struct wait_sweep *sweep, const struct drained_round *round, bool is_last)
{
	sweep->round = *round;
	sweep->round.window->nr_pending++;
	sweep->next = 0;
	sweep->older_stacks = sweep->stacks;
	sweep->stacks = HASHMAP_OF(struct wait_id);
	list_threads(sweep, is_last ? 1 : sweep->context->layout->settings.period_ns);
	/* Not at once: the records of these threads' cgroups must be read first. */
	loop_set_timer(sweep->context->loop, &sweep->retry, 0);
}

bool wait_sweep_is_idle(const struct wait_sweep *sweep)
{
	return !sweep->round.window;
}
