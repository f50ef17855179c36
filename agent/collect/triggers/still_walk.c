#include "collect/triggers/still_walk.h"

#include "base/cleanup.h"
#include "bpf/unwind/arch.h"

/* Most stacks fit in these, and the rest is read word by word. */
#define COPIED_PAGES 3

struct stack_copy {
	struct miss_record miss;
	char pages[COPIED_PAGES][MISS_PAGE_SIZE];
};

struct search {
	const struct still_process *process;
	uint64_t wanted;
};

static const struct copied_code *code_at(const struct still_process *process, uint64_t address)
{
	VEC_EACH(code, &process->code)
		if (address - code->start < code->end - code->start)
			return code;
	return NULL;
}

bool still_process_knows(const struct still_process *process, uint64_t address)
{
	return code_at(process, address);
}

static enum walk_end find_code(void *context, __u64 address, struct code_lookup *ret)
{
	struct search *search = context;
	const struct copied_code *code = code_at(search->process, address);
	if (!code) {
		search->wanted = address;
		return address ? WALK_UNSUPPORTED : WALK_BAD_RETURN;
	}
	*ret = code->first;
	ret->code_address += ret->code_address ? address - code->start : 0;
	return code->verdict;
}

struct still_stack *still_walk(const struct still_process *process, pid_t tid,
			       const struct walk_state *start)
{
	struct target_memory memory = { process->pid };
	CLEANUP(memory_drop) struct stack_copy *copy = must_realloc(NULL, 1, sizeof(*copy));
	copy->miss = (struct miss_record){ .value.tid = tid, .state = *start };
	uint64_t page = start->registers[REG_SP] / MISS_PAGE_SIZE * MISS_PAGE_SIZE;
	for (; copy->miss.nr_pages < COPIED_PAGES &&
	       memory_read(&memory, page, copy->pages[copy->miss.nr_pages], MISS_PAGE_SIZE);
	     page += MISS_PAGE_SIZE)
		copy->miss.page_addresses[copy->miss.nr_pages++] = page;

	struct frame frames[MAX_FRAMES];
	struct search search = { process };
	uint32_t serial = process->runtime.info.serial;
	struct late_walk late = {
		.miss = &copy->miss,
		.address_mask = process->address_mask,
		.find_code = find_code,
		.context = &search,
		.frames = frames,
		.max_frames = process->max_frames,
		.runtime = serial ? &process->runtime : NULL,
		.memory = &memory,
		.starts_ahead = serial,
	};
	enum walk_end end = late_walk_run(&late);
	size_t size = late.nr_frames * sizeof(*frames);
	struct still_stack *stack = must_calloc(1, sizeof(*stack) + size);
	stack->wanted = search.wanted;
	stack->record = (struct stack_record){ .nr_frames = late.nr_frames,
					       .end = search.wanted ? WALK_LATE : end,
					       .runtime = serial };
	memcpy(stack->frames, frames, size);
	return stack;
}

void still_process_drop(struct still_process *process)
{
	VEC_EACH(code, &process->code)
		free((void *)code->first.cells);
	vec_free(&process->code);
}
