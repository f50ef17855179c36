#include "collect/triggers/wait_reading.h"

#include "bpf/unwind/arch.h"
#include "collect/hot_chunks.h"
#include "context/still_context.h"

/* Threads share most of their code, so a few that lack some speak for the rest. */
#define MAX_STOPPED_WALKS 8
/* With this many pieces of code copied, a process's remaining stacks stay cut. */
#define MAX_COPIED_CODE 1024

static bool is_finished(const struct read_thread *thread)
{
	return thread->stack && !thread->stack->wanted;
}

/* Like the stack, it counts only if the thread turns out not to have moved. */
static void append_context(const struct wait_reading *reading, struct read_thread *thread)
{
	const struct walk_state *state = &thread->listed.state;
	struct context_thread place = { state->thread_pointer, state->registers[REG_GO_G],
					thread->listed.innermost_tid };
	struct context context;
	still_context_read(&(struct target_memory){ reading->copy.pid }, &reading->publisher,
			   &place, &context);
	thread->stack->context_length = context.size ? context_length(&context) : 0;
	size_t start = (char *)still_stack_context(thread->stack) - (char *)thread->stack;
	thread->stack = must_realloc(thread->stack, 1, start + thread->stack->context_length);
	memcpy(still_stack_context(thread->stack), &context, thread->stack->context_length);
}

static void walk_threads(struct job *job)
{
	struct wait_reading *reading = CONTAINER_OF(job, struct wait_reading, job);
	unsigned nr_stopped = 0;
	VEC_EACH(thread, &reading->threads) {
		if (is_finished(thread))
			continue;
		free(thread->stack);
		thread->stack = still_walk(&reading->copy, (pid_t)thread->listed.value.tid,
					   &thread->listed.state);
		append_context(reading, thread);
		if (thread->stack->wanted && ++nr_stopped == MAX_STOPPED_WALKS)
			return;
	}
}

struct wait_reading *wait_reading_new(const struct resolver_parts *parts,
				      const struct waiting_thread *first)
{
	const struct process_id *id = &first->key.process;
	struct wait_reading *reading = NEW(struct wait_reading);
	reading->job = (struct job){ walk_threads, .lane = id->pid };
	reading->process =
		process_share(process_table_identify(parts->processes, id, first->value.last_ns));
	/* By a thread's id, since the main one may have left. */
	reading->copy =
		(struct still_process){ (pid_t)first->value.tid, parts->settings->address_mask,
					parts->settings->max_frames };
	return reading;
}

void wait_reading_free(struct wait_reading *reading)
{
	VEC_EACH(thread, &reading->threads)
		free(thread->stack);
	vec_free(&reading->threads);
	still_process_drop(&reading->copy);
	process_release(reading->process);
	free(reading);
}

/* Copies the rules of the whole chunk that @thread wants. False while its file is not ready. */
static bool supply_code(struct wait_reading *reading, const struct resolver_parts *parts,
			const struct read_thread *thread)
{
	const struct count_value *value = &thread->listed.value;
	uint64_t address = thread->stack->wanted;
	struct placement placement;
	placement.binder = parts->binder;
	placement.value = value;
	placement.access =
		(struct file_access){ reading->process, (pid_t)value->tid, value->mount_ns };
	placement.is_last_chance = false;
	placement.awaited = NULL;
	struct copied_code code = { address, address + 1 };
	code.verdict = placement_find_code(&placement, address, &code.first);
	if (placement.awaited)
		return false;

	struct region *region;
	if (!address_space_find(&reading->process->space, address, value->first_ns, value->last_ns,
				&region)) {
		uint64_t chunk_start = address - region_file_offset(region, address) % CHUNK_SPAN;
		code.start = address - MIN(address - region->start, address - chunk_start);
		code.end = MIN(region->end, chunk_start + CHUNK_SPAN);
		code.first.code_address -= code.first.code_address ? address - code.start : 0;
		if (code.verdict == WALK_GOES_ON) {
			vm_table_notice(parts->vms, reading->process, region);
			publishers_notice(parts->publishers, reading->process, region);
		}
	}
	size_t size = code.first.nr_cells * sizeof(*code.first.cells);
	if (code.first.cells)
		code.first.cells = must_copy(code.first.cells, size);
	vec_push(&reading->copy.code, code);
	return true;
}

/* False while its first look at the process is under way. */
static bool supply_runtime(struct wait_reading *reading, const struct resolver_parts *parts)
{
	const struct vm *vm = vm_table_of(parts->vms, reading->process);
	if (vm && vm->phase == VM_READY)
		reading->copy.runtime =
			(struct attachment){ vm->attachment.info, .seed = vm->attachment.seed };
	reading->lacks_runtime = vm && vm->phase == VM_STARTING;
	return !reading->lacks_runtime || vm->attempts;
}

int wait_reading_prepare(struct wait_reading *reading, const struct resolver_parts *parts)
{
	int err = process_table_prepare(parts->processes, reading->process,
					reading->threads.items[0].listed.value.last_ns);
	if (err)
		return err == -EAGAIN ? err : -EALREADY;
	bool has_work = false, is_ready = true;
	VEC_EACH(thread, &reading->threads) {
		has_work |= !is_finished(thread);
		if (thread->stack && thread->stack->wanted &&
		    !still_process_knows(&reading->copy, thread->stack->wanted))
			is_ready &= supply_code(reading, parts, thread);
	}
	if (!has_work || reading->copy.code.len > MAX_COPIED_CODE)
		return -EALREADY;
	reading->publisher = publishers_info(parts->publishers, reading->process);
	return is_ready && supply_runtime(reading, parts) ? 0 : -EAGAIN;
}
