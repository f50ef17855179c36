/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Hands a walk that the kernel cannot finish to the agent, with a copy of the stack that is left.
 */
#pragma once
#include "bpf/registers.h"
#include "bpf/routine.h"
#include "bpf/stacks.h"

/* A stack whose top is within reach is copied whole; of any other, this much. */
#define MAX_FIRST_PAGES 24
#define BLIND_PAGES 16
/* Enough for the signal frame of any CPU so far, AMX included. */
#define SIGNAL_FRAME_SEARCH 16384
/* The register in which Go keeps its stack pointer, and how much of its stack is always copied. */
#define GO_VDSO_KEPT_SP (ARCH_ARM64 ? 20 : 12)
#define GO_USUAL_STACK 16384

INLINE_FUNCTION __u64 nearer_top(__u64 sp, __u64 top, __u64 candidate)
{
	return candidate > sp && candidate < top ? candidate : top;
}

/* The main thread's stack ends at its arguments; glibc and musl put a thread's data above its
 * stack. */
GLOBAL_FUNCTION __u64 find_stack_top(walk_slot index, __u64 sp)
{
	const struct walk *walk = walk_of(index);
	if (!walk)
		return 0;
	const struct task_struct *task = current_task();
	__u64 top = nearer_top(sp, ~0ULL, BPF_CORE_READ(task, mm, start_stack) + 8);
	top = nearer_top(sp, top, walk->state.thread_pointer);
	if (walk->state.goroutine_state == GOROUTINE_FOUND)
		top = nearer_top(sp, top, walk->state.goroutine.stack_high);
	return top;
}

GLOBAL_FUNCTION int plan_pages(walk_slot index, __u64 sp, __u64 top)
{
	struct slot *slot = slot_at(index);
	if (!slot)
		return 0;
	__u64 page = (sp - RED_ZONE) & ~(__u64)(MISS_PAGE_SIZE - 1);
	if (top - page > (__u64)MAX_FIRST_PAGES * MISS_PAGE_SIZE)
		top = page + (__u64)BLIND_PAGES * MISS_PAGE_SIZE;
	for (int i = 0; i < MAX_FIRST_PAGES && page < top; i++, page += MISS_PAGE_SIZE) {
		__u64 next = slot->miss.nr_pages;
		OPAQUE(next);
		if (next >= MAX_MISS_PAGES)
			break;
		slot->miss.page_addresses[next] = page;
		slot->miss.nr_pages = next + 1;
	}
	return 0;
}

/* The interrupted stack pointer, if the word at @address is where a signal frame names @stack. */
GLOBAL_FUNCTION __u64 try_signal_frame(walk_slot index, __u64 address, __u64 stack, __u64 size)
{
	struct walk *walk = walk_of(index);
	__u64 word = 0;
	if (!walk || !walk_read(index, walk, address, &word) || word != stack ||
	    peek_or_zero(walk, address + 16) != size)
		return 0;
	__u64 registers = address - SIGNAL_ALTERNATE_STACK + SIGNAL_REGISTERS;
	return peek_or_zero(walk, registers + 8ULL * signal_register_position(REG_SP));
}

/* The outermost signal frame lies near the top of an alternate stack, below state of varying size.
 */
GLOBAL_FUNCTION __u64 find_interrupted_stack(walk_slot index, __u64 stack, __u64 size)
{
	__u64 top = (stack + size) & ~15ULL, sp = 0;
	for (__u64 depth = 256; depth < SIGNAL_FRAME_SEARCH && !sp; depth += 16)
		sp = try_signal_frame(index, top - depth, stack, size);
	return sp;
}

/* The lowest place that a walk from @sp may reach on the other of Go's two stacks, or zero. */
GLOBAL_FUNCTION __u64 go_other_stack(walk_slot index, __u64 sp)
{
	struct walk *walk = walk_of(index);
	if (!walk || walk->state.goroutine_state != GOROUTINE_FOUND)
		return 0;
	const struct goroutine *goroutine = &walk->state.goroutine;
	if (goroutine_holds(goroutine, sp))
		return goroutine->callback_sp;
	/* While a stack is being moved, its bounds and the saved place change one after the other.
	 */
	if (goroutine->sp && !goroutine_holds(goroutine, goroutine->sp))
		return goroutine->sp;
	/* A call of the vDSO saves no place in the goroutine, but keeps one in a register. */
	__u64 lowest = goroutine->stack_high - GO_USUAL_STACK, kept = 0;
	if (lowest < goroutine->stack_low)
		lowest = goroutine->stack_low;
	if (!get_register(index, walk, GO_VDSO_KEPT_SP, &kept) &&
	    goroutine_holds(goroutine, kept) && kept < lowest)
		lowest = kept;
	return goroutine->sp && goroutine->sp < lowest ? goroutine->sp : lowest;
}

/* The host cannot read the process, so other stacks that the walk will cross to go along. */
GLOBAL_FUNCTION int plan_copy(walk_slot index)
{
	struct walk *walk = walk_of(index);
	if (!walk)
		return 0;
	struct walk_state *state = &walk->state;
	if (state->goroutine_state == GOROUTINE_NOT_SOUGHT)
		state->goroutine_state = go_find_goroutine(index);
	const struct task_struct *task = current_task();
	__u64 sp = state->registers[REG_SP];
	__u64 alternate = BPF_CORE_READ(task, sas_ss_sp), size = BPF_CORE_READ(task, sas_ss_size);
	if (sp - alternate < size) {
		plan_pages(index, sp, alternate + size);
		sp = find_interrupted_stack(index, alternate, size);
	}
	if (sp)
		plan_pages(index, sp, find_stack_top(index, sp));
	/* Ruby before 3.3 has its own stack in the middle of a thread's, with the root beyond. */
	__u64 top = state->thread_pointer;
	if (walk->runtime.kind == RUNTIME_RUBY &&
	    top - sp > (__u64)MAX_FIRST_PAGES * MISS_PAGE_SIZE && top - sp < RUBY_MAX_ROOT_DISTANCE)
		plan_pages(index, top - RUBY_ROOT_SIZE, top);
	__u64 other_sp = go_other_stack(index, sp);
	if (other_sp)
		plan_pages(index, other_sp, find_stack_top(index, other_sp));
	return 0;
}

/* A register may be saved in a part of the stack that is behind us and will not be copied. */
GLOBAL_FUNCTION int reload_if_spilled(walk_slot index, __u32 number)
{
	struct walk *walk = walk_of(index);
	__u64 value = 0;
	return walk ? get_register(index, walk, number, &value) : 0;
}

/* The ring takes only sizes that are constants, so there are a few to choose from. */
INLINE_FUNCTION bool send_pages(struct slot *slot, const __u64 room, bool is_news)
{
	__u64 size = sizeof(slot->miss) + room * MISS_PAGE_SIZE;
	/* The last quarter of the ring is kept for stacks, which are small and all that a count
	 * has. */
	if (ring_used() + size > settings.ring_size / 4 * 3)
		return false;
	struct miss_record *record = bpf_ringbuf_reserve(&records, size, 0);
	if (!record)
		return false;
	char *pages = (char *)(record + 1);
	for (__u64 i = 0; i < room && i < slot->miss.nr_pages; i++)
		if (bpf_probe_read_user(pages + i * MISS_PAGE_SIZE, MISS_PAGE_SIZE,
					(const void *)slot->miss.page_addresses[i]))
			slot->miss.page_addresses[i] = 0;
	bpf_probe_read_kernel(record, sizeof(*record), &slot->miss);
	__u64 flag = wake_flag();
	if (is_news && control.wake_on_miss) {
		control.wake_on_miss = false;
		flag = BPF_RB_FORCE_WAKEUP;
	}
	bpf_ringbuf_submit(record, flag);
	return true;
}

GLOBAL_FUNCTION int send_planned(walk_slot index, int is_news)
{
	struct slot *slot = slot_at(index);
	if (!slot)
		return false;
	__u64 nr_pages = slot->miss.nr_pages;
	if (nr_pages <= 2)
		return send_pages(slot, 2, is_news);
	if (nr_pages <= 4)
		return send_pages(slot, 4, is_news);
	if (nr_pages <= 8)
		return send_pages(slot, 8, is_news);
	if (nr_pages <= 16)
		return send_pages(slot, 16, is_news);
	return send_pages(slot, MAX_MISS_PAGES, is_news);
}

/* The slot's key and value are complete. False if the ring is full. */
GLOBAL_FUNCTION int send_miss(walk_slot index)
{
	struct slot *slot = slot_at(index);
	if (!slot)
		return false;
	slot->miss.nr_pages = 0;
	if (!slot->walk.state.is_32_bit) {
		for (__u32 number = 0; number < NR_REGISTERS; number++)
			reload_if_spilled(index, number);
		plan_copy(index);
		runtime_hand_over(&slot->walk);
	}
	slot->miss.header.type = RECORD_MISS;
	slot->miss.header.round = slot->stack.header.round;
	slot->miss.key = slot->key;
	slot->miss.value = slot->value;
	bpf_probe_read_kernel(&slot->miss.state, sizeof(slot->miss.state), &slot->walk.state);
	return send_planned(
		index, !is_routine(&control, settings.period_ns, &slot->key, slot->value.last_ns));
}
