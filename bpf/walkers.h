/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The kernel's build of the walkers: the accessors that bpf/unwind/core.h asks for. */
#pragma once
#include "bpf/memo.h"

typedef __u32 walk_slot;
#define WALK_FUNCTION GLOBAL_FUNCTION
#define WALK_INLINE INLINE_FUNCTION

INLINE_FUNCTION struct walk *walk_of(walk_slot index)
{
	struct slot *slot = slot_at(index);
	return slot ? &slot->walk : NULL;
}

INLINE_FUNCTION struct slot *slot_of(struct walk *walk)
{
	return (struct slot *)((char *)walk - __builtin_offsetof(struct slot, walk));
}

INLINE_FUNCTION struct frame *walk_frame(struct walk *walk, __u64 index)
{
	OPAQUE(index);
	return index < MAX_FRAMES ? &slot_of(walk)->frames[index] : NULL;
}

INLINE_FUNCTION bool walk_peek(struct walk *walk, __u64 address, __u64 *ret)
{
	return bpf_probe_read_user(ret, sizeof(*ret), (const void *)address) == 0;
}

#define NO_BLOCK 1

/* One copy of a block costs less than a helper call for each word in it. */
INLINE_FUNCTION bool walk_read(walk_slot index, struct walk *walk, __u64 address, __u64 *ret)
{
	struct slot *slot = slot_of(walk);
	__u64 block = address & ~(__u64)(STACK_BLOCK_SIZE - 1);
	if (address % 8)
		return false;
	if (block != slot->block_address) {
		slot->block_address = NO_BLOCK;
		if (bpf_probe_read_user(slot->block, STACK_BLOCK_SIZE, (const void *)block))
			return false;
		slot->block_address = block;
	}
	*ret = slot->block[address % STACK_BLOCK_SIZE / 8];
	return true;
}

INLINE_FUNCTION const union chunk_cell *walk_cell(walk_slot index, __u32 cell)
{
	return bpf_map_lookup_elem(&chunk_cells, &cell);
}

#include "bpf/unwind/chunk.h"

#define MAPPING_MEMO_SHIFT 20 /* A process has a memo for each MB of its addresses. */

INLINE_FUNCTION bool mapping_holds(const struct hot_mapping *mapping, __u64 address)
{
	return address - mapping->start < mapping->end - mapping->start;
}

GLOBAL_FUNCTION int find_hot_mapping(walk_slot index, __u64 address)
{
	struct slot *slot = slot_at(index);
	if (!slot)
		return false;
	__u64 memo = hash_mix(memo_of(MEMO_MAPPING, process_subject(&slot->key.process)),
			      address >> MAPPING_MEMO_SHIFT);
	struct mapping_memo *known = &slot->mapping_memos[memo % NR_TABLE_MEMOS];
	if (known->memo == memo && mapping_holds(&known->mapping, address)) {
		slot->mapping = known->mapping;
		return true;
	}
	const struct hot_process *process = bpf_map_lookup_elem(&hot_processes, &slot->key.process);
	if (!process)
		return false;
	__u64 found = 0;
	for (__u64 stride = MAX_HOT_MAPPINGS / 2; stride; stride /= 2) {
		__u64 probe = found + stride;
		if (probe < process->nr_mappings && process->mappings[probe].start <= address)
			found = probe;
	}
	const struct hot_mapping *mapping = &process->mappings[found];
	if (!mapping_holds(mapping, address))
		return false;
	slot->mapping = *mapping;
	*known = (struct mapping_memo){ memo, slot->mapping };
	return true;
}

INLINE_FUNCTION bool find_chunk(struct slot *slot, __u32 id, __u32 *ret_first_cell)
{
	__u64 memo = memo_of(MEMO_CHUNK, id);
	struct chunk_memo *known = &slot->chunk_memos[id % NR_TABLE_MEMOS];
	if (known->memo != memo) {
		const __u32 *place = bpf_map_lookup_elem(&chunk_places, &id);
		if (!place)
			return false;
		*known = (struct chunk_memo){ memo, *place };
	}
	*ret_first_cell = known->first_cell;
	return true;
}

/* Sets the walk's rule from the tables. */
GLOBAL_FUNCTION int find_hot_rule(walk_slot index, __u64 code_address)
{
	struct walk *walk = walk_of(index);
	__u32 id = code_address >> CHUNK_SHIFT, first_cell = 0;
	if (!walk || !find_chunk(slot_of(walk), id, &first_cell))
		return false;
	__u32 rule_cell = chunk_find_rule(index, first_cell, code_address % CHUNK_SPAN);
	const union chunk_cell *cell = rule_cell ? walk_cell(index, rule_cell) : NULL;
	if (cell)
		walk->rule = cell->rule;
	else
		walk->rule = (struct unwind_rule){ .kind = RULE_NONE };
	/* The agent clears a chunk's id before it reuses the cells, so this comes last. */
	cell = walk_cell(index, first_cell);
	return cell && cell->header.id == id;
}

INLINE_FUNCTION struct cached_rule *cached_rule_for(struct slot *slot, __u64 code_address,
						    bool is_leaf)
{
	return is_leaf ? &slot->leaf_rules[cached_rule_place(code_address, LEAF_RULE_BITS)]
		       : &slot->caller_rules[cached_rule_place(code_address, CALLER_RULE_BITS)];
}

INLINE_FUNCTION int walk_find_rule(walk_slot index, struct walk *walk, __u64 address)
{
	struct slot *slot = slot_of(walk);
	const struct hot_mapping *mapping = &slot->mapping;
	if (!mapping_holds(mapping, address) && !find_hot_mapping(index, address))
		return WALK_MISS;
	if (!mapping->code_address) {
		walk->rule = (struct unwind_rule){ .kind = RULE_NONE };
		walk->code_page = 0;
		return WALK_GOES_ON;
	}
	__u64 code_address = mapping->code_address + (address - mapping->start);
	struct cached_rule *cached = cached_rule_for(slot, code_address, walk->state.interrupted);
	if (cached->code_address == code_address) {
		walk->rule = cached->rule;
	} else if (find_hot_rule(index, code_address)) {
		cached->code_address = code_address;
		cached->rule = walk->rule;
	} else {
		return WALK_MISS;
	}
	walk->code_page = code_page_of(code_address);
	return WALK_GOES_ON;
}

#include "bpf/plain_frames.h"
#include "bpf/runtime_memory.h"
#include "bpf/unwind/driver.h"
