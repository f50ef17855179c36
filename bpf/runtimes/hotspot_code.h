/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Finds HotSpot's blobs of code and its methods, and pushes their frames. */
#pragma once
#include "bpf/runtimes/hotspot_fingerprint.h"
#include "bpf/runtimes/support.h"
#include "bpf/unwind/frame_pointer.h"

#define HOTSPOT_FREE_SEGMENT 0xff
#define HOTSPOT_MAX_HOPS 128

WALK_INLINE bool hotspot_is_code(const struct walk *walk, __u64 address)
{
	return range_holds(&walk->runtime.claims[0], address);
}

WALK_INLINE bool hotspot_is_interpreter(const struct walk *walk, __u64 address)
{
	return address - walk->runtime.hotspot.interpreter < walk->runtime.hotspot.interpreter_size;
}

WALK_INLINE bool hotspot_blob_holds(const struct hotspot_blob *blob, __u64 address)
{
	return address - blob->block < blob->end - blob->block;
}

/* The start of the block that holds @address, or zero. */
WALK_FUNCTION __u64 hotspot_find_block(walk_slot slot, __u64 address)
{
	struct walk *walk = walk_of(slot);
	if (!walk)
		return 0;
	const struct hotspot_layout *layout = &walk->runtime.hotspot;
	struct hotspot_heap heap = layout->heaps[0];
	for (int i = 1; i < HOTSPOT_MAX_HEAPS; i++)
		if (layout->heaps[i].start && layout->heaps[i].start <= address)
			heap = layout->heaps[i];
	__u32 shift = layout->segment_shift % 64;
	__u64 segment = (address - heap.start) >> shift;
	for (int i = 0; i < HOTSPOT_MAX_HOPS; i++) {
		if (!fill_scratch(walk, heap.segment_map + segment, 1))
			break;
		__u8 hop = scratch_byte(walk, 0);
		if (!hop)
			return heap.start + (segment << shift);
		if (hop == HOTSPOT_FREE_SEGMENT || hop > segment)
			break;
		segment -= hop;
	}
	return 0;
}

WALK_INLINE __u64 hotspot_code_address(const struct walk *walk, __u64 block, __u32 field)
{
	const struct hotspot_layout *layout = &walk->runtime.hotspot;
	return layout->has_code_offsets ? block + layout->at.blob + scratch_u32(walk, field)
					: scratch_word(walk, field);
}

/* Sets the cursor's blob. */
WALK_FUNCTION int hotspot_find_blob(walk_slot slot, __u64 address)
{
	struct walk *walk = walk_of(slot);
	if (!walk)
		return false;
	const struct hotspot_offsets *at = &walk->runtime.hotspot.at;
	struct hotspot_blob *blob = &walk->cursor.hotspot.blob;
	if (hotspot_blob_holds(blob, address))
		return true;
	__u64 block = blob->block = blob->end = hotspot_find_block(slot, address);
	if (!block || !fill_scratch(walk, block, at->blob_copied) ||
	    !scratch_byte(walk, at->block_used))
		return false;
	__s32 words = (__s32)scratch_u32(walk, at->blob_frame_size);
	blob->frame_size = words > 0 ? words * 8U : 0;
	blob->frame_complete = (__s16)scratch_u32(walk, at->blob_frame_complete);
	blob->name = scratch_word(walk, at->blob_name);
	blob->code = hotspot_code_address(walk, block, at->blob_code);
	blob->deopt_handler = hotspot_code_address(walk, block, at->deopt_handler);
	blob->deopt_handle_handler = hotspot_code_address(walk, block, at->deopt_handle_handler);
	blob->is_method = (__u16)scratch_u32(walk, at->blob_header_size) ==
			  walk->runtime.hotspot.nmethod_size;
	blob->end = block + at->blob + scratch_u32(walk, at->blob_size);
	blob->compile_id = blob->is_method ? peek_or_zero(walk, block + at->compile_id) : 0;
	return hotspot_blob_holds(blob, address);
}

/* Zero if it cannot be read. @slot_address is where a pointer to it is. */
WALK_FUNCTION __u64 hotspot_symbol_hash(walk_slot slot, __u64 slot_address)
{
	struct walk *walk = walk_of(slot);
	__u64 head = 0;
	if (!walk)
		return 0;
	const struct hotspot_offsets *at = &walk->runtime.hotspot.at;
	__u64 symbol = peek_or_zero(walk, slot_address);
	if (!walk_peek(walk, symbol, &head) ||
	    !fill_scratch(walk, symbol + hotspot_symbol_tail(at, head), 8))
		return 0;
	return hotspot_hash_symbol(at, symbol, head, scratch_word(walk, 0));
}

/* Sends a pointer and returns it. */
WALK_INLINE __u64 hotspot_send_pointer(walk_slot slot, struct walk *walk, __u64 address)
{
	walk_send(slot, HOTSPOT_LATER_PIECE, address, 8);
	return peek_or_zero(walk, address);
}

WALK_INLINE int hotspot_send_symbol(walk_slot slot, struct walk *walk, __u64 slot_address)
{
	const struct hotspot_offsets *at = &walk->runtime.hotspot.at;
	__u64 symbol = hotspot_send_pointer(slot, walk, slot_address);
	__u64 size = hotspot_symbol_tail(at, peek_or_zero(walk, symbol)) + 8;
	return walk_send(slot, HOTSPOT_LATER_PIECE, symbol, size);
}

/* All that a method's name, file and lines are made from, since it may be gone before we look. */
WALK_FUNCTION int hotspot_send_method(walk_slot slot, __u64 method)
{
	struct walk *walk = walk_of(slot);
	if (!walk)
		return 0;
	const struct hotspot_offsets *at = &walk->runtime.hotspot.at;
	__u64 address = hotspot_send_pointer(slot, walk, method + at->method_const);
	if (!walk_send(slot, HOTSPOT_LATER_PIECE, address, at->const_bytecode) ||
	    !fill_scratch(walk, address, at->const_bytecode))
		return 0;
	__u64 lines = at->const_bytecode + (__u16)scratch_u32(walk, at->const_code_size);
	__u64 size = scratch_u32(walk, at->const_size) * 8ULL - lines;
	walk_send(slot, HOTSPOT_LATER_PIECE, address + lines,
		  size < HOTSPOT_MAX_LINE_TABLE ? size : HOTSPOT_MAX_LINE_TABLE);
	__u64 pool = scratch_word(walk, at->const_pool), entries = pool + at->pool_entries;
	hotspot_send_symbol(slot, walk, entries + 8ULL * (__u16)scratch_u32(walk, at->const_name));
	__u64 holder = hotspot_send_pointer(slot, walk, pool + at->pool_holder);
	hotspot_send_symbol(slot, walk, holder + at->class_name);
	address =
		at->pool_source_file ? pool + at->pool_source_file : holder + at->class_source_file;
	__u16 file = hotspot_send_pointer(slot, walk, address);
	return file && hotspot_send_symbol(slot, walk, entries + 8ULL * file);
}

/* Sets the cursor's method. False if @address does not lead to one. */
WALK_FUNCTION int hotspot_identify(walk_slot slot, __u64 address)
{
	struct walk *walk = walk_of(slot);
	if (!walk || address % 8)
		return false;
	const struct hotspot_offsets *at = &walk->runtime.hotspot.at;
	struct hotspot_method *method = &walk->cursor.hotspot.method;
	if (address == method->address)
		return address != 0;
	__u64 const_method = peek_or_zero(walk, address + at->method_const);
	if (!fill_scratch(walk, const_method, at->const_bytecode))
		return false;
	method->address = address;
	method->bytecode = const_method + at->const_bytecode;
	method->code_size = (__u16)scratch_u32(walk, at->const_code_size);
	__u64 pool = scratch_word(walk, at->const_pool);
	__u64 shape = hotspot_shape(const_method, pool, scratch_u32(walk, at->const_size),
				    method->code_size);
	__u64 name = hotspot_symbol_hash(
		slot, pool + at->pool_entries + 8ULL * (__u16)scratch_u32(walk, at->const_name));
	__u64 holder = peek_or_zero(walk, pool + at->pool_holder);
	method->fingerprint = hotspot_fingerprint(
		shape, name, hotspot_symbol_hash(slot, holder + at->class_name));
	return true;
}

/* For the cursor's method. */
WALK_FUNCTION int hotspot_push_interpreted(walk_slot slot, __u32 index)
{
	struct walk *walk = walk_of(slot);
	if (!walk)
		return false;
	const struct hotspot_method *method = &walk->cursor.hotspot.method;
	if (walk_is_new_code(slot, method->address, method->fingerprint) &&
	    walk_send(slot, HOTSPOT_FIRST_PIECE, method->address, 8))
		hotspot_send_method(slot, method->address);
	return push_runtime_frame(walk, (struct frame){ .code = method->address,
							.detail = method->fingerprint,
							.kind = FRAME_RUNTIME,
							.extra = index });
}

/* For the cursor's blob; @address is inside an instruction, or zero. */
WALK_FUNCTION int hotspot_push_blob(walk_slot slot, __u64 address)
{
	struct walk *walk = walk_of(slot);
	if (!walk)
		return false;
	const struct hotspot_blob *blob = &walk->cursor.hotspot.blob;
	__u64 code = blob->block | (blob->is_method ? HOTSPOT_COMPILED : HOTSPOT_STUB);
	__u32 detail = blob->is_method ? blob->compile_id : blob->name;
	__u64 offset = address - blob->code;
	if (!push_runtime_frame(
		    walk,
		    (struct frame){ .code = code,
				    .detail = detail,
				    .kind = FRAME_RUNTIME,
				    .extra = offset < HOTSPOT_NOWHERE ? offset : HOTSPOT_NOWHERE }))
		return false;
	__u64 method = blob->block + walk->runtime.hotspot.at.compiled_method;
	if (blob->is_method && walk_is_new_code(slot, code, detail) &&
	    walk_send(slot, HOTSPOT_FIRST_PIECE, method, 8))
		hotspot_send_method(slot, peek_or_zero(walk, method));
	return true;
}

/* The word at @address if it can be a return address into HotSpot's code, else zero. */
WALK_FUNCTION __u64 hotspot_return_at(walk_slot slot, __u64 address)
{
	struct walk *walk = walk_of(slot);
	__u64 pc = 0;
	if (!walk || !walk_read(slot, walk, address, &pc))
		return 0;
	pc &= walk->address_mask;
	return hotspot_is_code(walk, pc) ? pc : 0;
}

/* Whether the frame at @pc, if it starts at @sp, can end as it should. Changes the cursor's blob.
 */
WALK_FUNCTION int hotspot_frame_fits(walk_slot slot, __u64 pc, __u64 sp)
{
	struct walk *walk = walk_of(slot);
	if (!walk || !hotspot_find_blob(slot, pc))
		return false;
	const struct hotspot_blob *blob = &walk->cursor.hotspot.blob;
	return !blob->is_method || hotspot_return_at(slot, sp + blob->frame_size - 8);
}

/* What register @number holds, if that can be a return address into HotSpot's code, else zero. */
WALK_FUNCTION __u64 hotspot_return_in(walk_slot slot, __u32 number)
{
	struct walk *walk = walk_of(slot);
	__u64 pc = 0;
	if (!walk || get_register(slot, walk, number, &pc))
		return 0;
	pc &= walk->address_mask;
	return hotspot_is_code(walk, pc) ? pc : 0;
}

/* Zero if it cannot be had. */
WALK_FUNCTION __u64 hotspot_register(walk_slot slot, __u32 number)
{
	struct walk *walk = walk_of(slot);
	__u64 value = 0;
	return walk && !get_register(slot, walk, number, &value) ? value : 0;
}

/* Java code keeps no register for its caller but the frame pointer. */
WALK_INLINE int hotspot_return_to(struct walk *walk, __u64 pc, __u64 sp)
{
	if (!pc || sp - walk->state.registers[REG_SP] > MAX_FRAME_SIZE)
		return WALK_BAD_RETURN;
	walk->state.known &= REGISTER_BIT(REG_FP);
	return_to(walk, pc, sp);
	return WALK_GOES_ON;
}

/* Leaves a frame that ends in the caller's frame pointer, at @record, and the return address. */
WALK_FUNCTION int hotspot_leave_by_record(walk_slot slot, __u64 record, __u64 sp)
{
	struct walk *walk = walk_of(slot);
	__u64 pc = 0;
	if (!walk || !walk_read(slot, walk, record + 8, &pc))
		return WALK_BAD_READ;
	int end = hotspot_return_to(walk, pc, sp);
	if (!end)
		set_spilled(&walk->state, REG_FP, record);
	return end;
}
