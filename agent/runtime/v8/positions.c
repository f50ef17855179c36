#include "runtime/v8/positions.h"

#define INLINING_SIZE 16
/* The first bytecodes are prefixes: wide, extra wide, and the debugger's versions of the two. */
#define NR_PREFIXES 4

static struct v8_position unpack(uint64_t bits)
{
	bool is_outside_scripts = bits & 1;
	return (struct v8_position){
		is_outside_scripts ? V8_NOWHERE : (int32_t)(bits >> 1 & 0x3fffffff) - 1,
		(int32_t)(bits >> 31 & 0xffff) - 1,
	};
}

/* Each entry is two differences from the one before, with their signs in the lowest bit. */
struct v8_position v8_position_at(struct cursor table, uint32_t offset)
{
	int64_t entry_offset = -1;
	uint64_t bits = 0;
	while (cursor_left(&table)) {
		/* The sign of the first says whether a statement starts here. */
		entry_offset += (uint32_t)(cursor_uleb128(&table) >> 1);
		uint64_t step = cursor_uleb128(&table);
		if (table.failed)
			return unpack(0);
		if (entry_offset > offset)
			break;
		bits += step >> 1 ^ -(step & 1);
	}
	return unpack(bits);
}

bool v8_inlining_at(struct cursor inlinings, int32_t index, struct v8_inlining *ret)
{
	cursor_seek(&inlinings, (uint64_t)(uint32_t)index * INLINING_SIZE);
	ret->call = unpack(cursor_u64(&inlinings));
	ret->function = (int32_t)cursor_u32(&inlinings);
	return !inlinings.failed;
}

/* The table has the size of the prologue's machine code, then that of each instruction's. */
int64_t v8_baseline_to_bytecode(const struct v8_build *build, struct cursor table,
				struct cursor bytecode, uint32_t offset)
{
	uint64_t end = cursor_uleb128(&table);
	if (offset < end)
		return V8_NOWHERE;
	for (;;) {
		size_t start = bytecode.at, scale = 0;
		uint8_t operation = cursor_u8(&bytecode);
		if (operation < NR_PREFIXES) {
			scale = 1 + operation % 2;
			operation = cursor_u8(&bytecode);
		}
		cursor_take(&bytecode, build->bytecode_sizes[scale][operation] - 1ULL);
		end += cursor_uleb128(&table);
		if (table.failed || bytecode.failed)
			return V8_NOWHERE;
		if (offset < end)
			return (int64_t)start;
	}
}
