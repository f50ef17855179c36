/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * Sampling for events that come at any rate. One is taken with a chance of its size over a
 * threshold, and then stands for the inverse of that, so totals are unbiased. Each sample raises
 * the threshold and each second halves it: rare events are all taken, and a flood costs about 0.7
 * of the budget in samples a second.
 */
#pragma once
#include "bpf/probe_records.h"
#include "bpf/sample.h"

const volatile struct probe_settings probe_settings = { 0 };

#define SCALE_ONE 1024ULL
#define LEAST_THRESHOLD (EVENT_SIZE / 4)
#define GREATEST_THRESHOLD (1ULL << 44)
#define SECOND_SHIFT 30

INLINE_FUNCTION __u64 random_below(__u64 limit)
{
	return ((__u64)bpf_get_prandom_u32() << 31 ^ bpf_get_prandom_u32()) % limit;
}

/* Zero for an event that is left out; else how many it stands for, in SCALE_ONE. */
INLINE_FUNCTION __u64 draw_scale(__u64 size, __u64 threshold)
{
	if (size >= threshold)
		return SCALE_ONE;
	return random_below(threshold) < size ? (threshold * SCALE_ONE + size / 2) / size : 0;
}

/* Rounds up or down by chance, so that sums stay right. */
INLINE_FUNCTION __u64 scaled(__u64 amount, __u64 scale)
{
	return (amount * scale + bpf_get_prandom_u32() % SCALE_ONE) / SCALE_ONE;
}

INLINE_FUNCTION __u64 thin(struct slot *slot, __u64 size, __u64 now)
{
	__u64 second = now >> SECOND_SHIFT, passed = second - slot->thinned_second;
	if (passed) {
		slot->threshold = passed < 64 ? slot->threshold >> passed : 0;
		slot->thinned_second = second;
	}
	return draw_scale(size, slot->threshold);
}

/* After begin_sample(), so that only targets use up the budget. */
INLINE_FUNCTION void apply_scale(struct slot *slot, __u64 scale, __u64 budget)
{
	slot->value.events = scaled(1, scale);
	slot->value.weight = scaled(slot->value.weight, scale);
	__u64 threshold = slot->threshold < LEAST_THRESHOLD ? LEAST_THRESHOLD : slot->threshold;
	if (threshold < GREATEST_THRESHOLD)
		slot->threshold = threshold + (threshold << rate_shift_in(control.round)) / budget;
}

/* A sample that could not be taken. */
GLOBAL_FUNCTION int count_untracked(__u32 type)
{
	struct cpu_tally *tally = this_cpu_tally();
	__u64 place = type, parity = control.round % 2;
	OPAQUE(place);
	if (!tally || place >= NR_PROFILE_TYPES)
		return 0;
	__sync_fetch_and_add(&tally->types[place].taken[parity], 1);
	__sync_fetch_and_add(&tally->types[place].untracked[parity], 1);
	return 0;
}

INLINE_FUNCTION void release_slot(struct slot *slot)
{
	__sync_fetch_and_add(&slot->users, -1);
}

/* Uprobes and tracepoints can be preempted, and the next task on this CPU may come for the slot. */
INLINE_FUNCTION bool claim_slot(struct slot *slot)
{
	__sync_fetch_and_add(&slot->users, 1);
	if (*(volatile __u64 *)&slot->users == 1)
		return true;
	release_slot(slot);
	return false;
}

/* If the slot is in use the answer is yes; the sample itself asks again. */
GLOBAL_FUNCTION int may_be_wanted(walk_slot index, __u32 type)
{
	struct slot *slot = slot_at(index);
	if (!slot || !claim_slot(slot))
		return true;
	int is_wanted = begin_sample(index, type, 0);
	release_slot(slot);
	return is_wanted;
}

/* True if something that took @ns is to be a sample. Then the slot is claimed and filled in. */
GLOBAL_FUNCTION int begin_timed_sample(walk_slot index, __u32 type, __u64 ns, __u64 now, __u64 tag)
{
	struct slot *slot = slot_at(index);
	__u64 scale = slot ? thin(slot, EVENT_SIZE + ns, now) : 0;
	if (!slot || !scale)
		return false;
	if (!claim_slot(slot))
		return count_untracked(type);
	if (!begin_sample(index, type, ns)) {
		release_slot(slot);
		return false;
	}
	apply_scale(slot, scale, probe_settings.call_budget);
	slot->key.tag = tag;
	return true;
}

INLINE_FUNCTION void finish_claimed_sample(walk_slot index)
{
	struct slot *slot = slot_at(index);
	struct cpu_tally *tally = this_cpu_tally();
	if (slot && tally)
		finish_sample(index, slot, tally);
	if (slot)
		release_slot(slot);
}
