/*
 * HotSpot generates its interpreter when it starts. This finds the instructions in it that build
 * and remove frames, since a walk that starts there cannot go by the frame pointer.
 */
#include "base/cleanup.h"
#include "base/text.h"
#include "bpf/unwind/arch.h"
#include "runtime/hotspot/hotspot.h"

#define MAX_CODELETS 1024
#define MAX_CODELET_SIZE (64 * KIB)
#define LAST_CODELET "deoptimization entry points"
/* How far from its call the call stub's frame is built and removed. */
#define CALL_STUB_REACH 512

struct code {
	const uint8_t *bytes;
	size_t len;
};

#if ARCH_ARM64
#define STEP 4
#define A64_RET 0xd65f03c0
#define A64_POP_RECORD 0xa8c17bfd /* ldp x29, x30, [sp], #16 */
#define A64_MOV_FP_SP 0x910003fd
#define MAX_ENTRY 1024
#define MAX_EXIT 16

static uint32_t word_at(struct code code, size_t at)
{
	return hotspot_field(code.bytes, code.len, at, 4);
}

/* add x29, sp, #N makes the frame, and then stp xzr, xN, [sp, #M] saves the caller's place in it.
 */
static bool find_entry(struct code code, struct hotspot_transition *ret)
{
	size_t framed_at = 0;
	uint32_t record = 0;
	for (size_t at = 0; at < MIN(code.len, MAX_ENTRY); at += STEP) {
		uint32_t word = word_at(code, at);
		if (!framed_at && (word & 0xffc003ff) == A64_MOV_FP_SP) {
			framed_at = at + STEP;
			record = (word >> 10 & 0xfff) / 8;
		} else if (framed_at && (word & 0xffff83ff) == (0xa90003ff | (record - 2) << 15)) {
			*ret = (struct hotspot_transition){ .length = at + STEP,
							    .framed_at = framed_at,
							    .return_register = ARM64_LR,
							    .sp_register = word >> 10 & 31 };
			return true;
		}
	}
	return false;
}

/* After the record is popped, sp is set from a register, and then comes the return. */
static bool is_exit(struct code code, size_t at, struct hotspot_transition *ret)
{
	if (word_at(code, at) != A64_POP_RECORD)
		return false;
	uint8_t sp_register = 0;
	for (size_t i = 1; i < MAX_EXIT; i++) {
		uint32_t word = word_at(code, at + i * STEP);
		if ((word & 0xfffffc1f) == 0x9100001f || (word & 0xff80001f) == 0x9200001f)
			sp_register = word >> 5 & 31;
		if (word == A64_RET) {
			*ret = (struct hotspot_transition){ at + STEP, i * STEP,
							    .return_register = ARM64_LR,
							    .sp_register = sp_register };
			return sp_register;
		}
	}
	return false;
}

static size_t after_frame_is_made(struct code code, size_t at)
{
	return word_at(code, at) == A64_MOV_FP_SP ? at + STEP : 0;
}

static size_t after_frame_is_removed(struct code code, size_t at)
{
	return word_at(code, at) == A64_POP_RECORD ? at + STEP : 0;
}
#else
#define STEP 1
#define X86_R13 13
#define X86_LEAVE 0xc9
#define MAX_ENTRY UINT8_MAX
#define MAX_EXIT 48

/* The offset after @text if that is at @at; else zero. */
static size_t after(struct code code, size_t at, const char *text)
{
	size_t len = strlen(text);
	return at + len <= code.len && memcmp(code.bytes + at, text, len) == 0 ? at + len : 0;
}

static size_t after_next(struct code code, size_t from, size_t reach, const char *text)
{
	size_t end = 0;
	for (size_t at = from; at < from + reach && !end; at++)
		end = after(code, at, text);
	return end;
}

/* The return address is popped into rax while the locals are pushed; the method is saved last. */
static bool find_entry(struct code code, struct hotspot_transition *ret)
{
	size_t popped = after_next(code, 0, MAX_ENTRY, "\x58\x4c\x8d\x74");
	size_t framed = after_next(code, popped, MAX_ENTRY, "\x50\x55\x48\x8b\xec\x41\x55");
	size_t saved = after_next(code, framed, MAX_EXIT, "\x53\x48\x8b");
	if (!popped || !framed || !saved || saved >= MAX_ENTRY)
		return false;
	/* Once r13 has been pushed it holds the bytecode's address instead. */
	*ret = (struct hotspot_transition){ .length = saved - 2,
					    .framed_at = framed - 2,
					    .popped_at = popped - 3,
					    .sp_saved_at = framed,
					    .sp_register = X86_R13 };
	return true;
}

/* leave; pop R; mov rsp, S; jmp R, with bookkeeping between them in some versions. */
static bool is_exit(struct code code, size_t at, struct hotspot_transition *ret)
{
	static const struct {
		const char *pop_and_move, *jump;
		uint8_t return_register, sp_register;
	} forms[] = {
		{ "\x41\x5d\x48\x8b\xe3", "\x41\xff\xe5", X86_R13, X86_RBX },
		{ "\x5f\x49\x8b\xe3", "\xff\xe7", 5, 11 },
	};
	for (size_t i = 0; code.bytes[at] == X86_LEAVE && i < ARRAY_LEN(forms); i++) {
		size_t start = at + 1, moved = after_next(code, start, 9, forms[i].pop_and_move);
		size_t end = moved ? after_next(code, moved, MAX_EXIT, forms[i].jump) : 0;
		if (end) {
			*ret = (struct hotspot_transition){ start, end - start,
							    .popped_at = moved - 3 - start,
							    .return_register =
								    forms[i].return_register,
							    .sp_register = forms[i].sp_register };
			return true;
		}
	}
	return false;
}

static size_t after_frame_is_made(struct code code, size_t at)
{
	return after(code, at, "\x55\x48\x8b\xec");
}

static size_t after_frame_is_removed(struct code code, size_t at)
{
	return after(code, at, "\x5d\xc3") ? at + 1 : 0;
}
#endif

struct scan {
	struct target_memory *memory;
	struct hotspot_layout *layout;
	size_t nr_transitions;
};

static void add_transition(struct scan *scan, uint32_t offset, struct hotspot_transition transition)
{
	transition.start += offset;
	if (scan->nr_transitions < HOTSPOT_MAX_TRANSITIONS)
		scan->layout->transitions[scan->nr_transitions++] = transition;
}

static void scan_codelet(struct scan *scan, const char *description, uint32_t offset, size_t size)
{
	bool is_native = strstr(description, "(kind = native");
	bool enters = is_native || strstr(description, "(kind = zerolocals");
	bool returns = is_native || text_ends_with(description, "return") ||
		       text_starts_with(description, "return_");
	if (!enters && !returns)
		return;
	CLEANUP(memory_drop) uint8_t *bytes = must_calloc(size, 1);
	memory_read(scan->memory, scan->layout->interpreter + offset, bytes, size);
	struct code code = { bytes, size };
	struct hotspot_transition transition;
	if (enters && find_entry(code, &transition))
		add_transition(scan, offset, transition);
	for (size_t at = 0; returns && at < size; at += STEP) {
		if (is_exit(code, at, &transition)) {
			add_transition(scan, offset, transition);
			break;
		}
	}
}

static void find_call_stub(struct target_memory *memory, uint64_t return_address,
			   struct hotspot_layout *layout)
{
	uint8_t bytes[2 * CALL_STUB_REACH];
	struct code code = { bytes, sizeof(bytes) };
	uint64_t base = return_address - CALL_STUB_REACH;
	memory_read(memory, base, bytes, sizeof(bytes));
	size_t start = 0, end = 0;
	for (size_t distance = 0; distance < CALL_STUB_REACH; distance += STEP) {
		start = start ? start : after_frame_is_made(code, CALL_STUB_REACH - distance);
		end = end ? end : after_frame_is_removed(code, CALL_STUB_REACH + distance);
	}
	start = start && start <= CALL_STUB_REACH ? start : CALL_STUB_REACH;
	layout->call_stub = base + start;
	layout->call_stub_size = MAX(end, CALL_STUB_REACH + 1U) - start;
}

int hotspot_read_interpreter(struct target_memory *memory, struct vm_structs *structs,
			     struct hotspot_layout *layout)
{
	uint64_t queue = memory_u64(memory, vm_structs_need(structs, "AbstractInterpreter::_code"));
	layout->interpreter =
		memory_u64(memory, queue + vm_structs_need(structs, "StubQueue::_stub_buffer"));
	layout->interpreter_size =
		memory_u32(memory, queue + vm_structs_need(structs, "StubQueue::_queue_end"));
	uint32_t offset =
		memory_u32(memory, queue + vm_structs_need(structs, "StubQueue::_queue_begin"));
	uint64_t size_at = vm_structs_need(structs, "InterpreterCodelet::_size");
	uint64_t description_at = vm_structs_need(structs, "InterpreterCodelet::_description");
	uint64_t return_address = memory_u64(
		memory, vm_structs_need(structs, "StubRoutines::_call_stub_return_address"));

	struct scan scan = { memory, layout };
	char description[80] = "";
	for (int i = 0; i < MAX_CODELETS && offset < layout->interpreter_size; i++) {
		uint64_t codelet = layout->interpreter + offset;
		uint32_t size = memory_u32(memory, codelet + size_at);
		if (!size || size > MAX_CODELET_SIZE)
			return -EAGAIN;
		memory_string(memory, memory_u64(memory, codelet + description_at), description,
			      sizeof(description));
		scan_codelet(&scan, description, offset, size);
		offset += size;
	}
	if (!return_address || strcmp(description, LAST_CODELET) != 0)
		return -EAGAIN;
	find_call_stub(memory, return_address, layout);
	return 0;
}
