/* CPython's three formats of line table. */
#include "runtime/python/python.h"

#define NO_LINE_DELTA (-128)

/* Up to 3.9: pairs of a step in the bytecode and then one in the source. */
static int64_t line_from_steps(struct cursor table, int64_t line, uint32_t offset)
{
	for (uint64_t at = 0; cursor_left(&table) >= 2;) {
		at += cursor_u8(&table);
		if (at > offset)
			break;
		line += (int8_t)cursor_u8(&table);
	}
	return line;
}

/* 3.10: pairs of a span's length and the step to its line. */
static int64_t line_from_spans(struct cursor table, int64_t line, uint32_t offset)
{
	for (uint64_t end = 0; cursor_left(&table) >= 2;) {
		end += cursor_u8(&table);
		int8_t delta = (int8_t)cursor_u8(&table);
		line += delta == NO_LINE_DELTA ? 0 : delta;
		if (end > offset)
			return delta == NO_LINE_DELTA ? 0 : line;
	}
	return 0;
}

/* Six bits to a byte, the lowest first; the sign is the lowest of all. */
static int64_t read_signed(struct cursor *table)
{
	uint64_t value = 0;
	uint8_t byte = 64;
	for (unsigned shift = 0; byte & 64 && shift < 36; shift += 6) {
		byte = cursor_u8(table);
		value |= (uint64_t)(byte & 63) << shift;
	}
	return value & 1 ? -(int64_t)(value >> 1) : (int64_t)(value >> 1);
}

enum {
	ENTRY_SAME_LINE = 10, /* The two after it step one and two lines on. */
	ENTRY_NO_COLUMNS = 13,
	ENTRY_LONG = 14,
	ENTRY_NO_LINE = 15,
};

/* From 3.11: entries of many forms, of which only the first byte has its top bit set. */
static int64_t line_from_entries(struct cursor table, int64_t line, uint32_t offset)
{
	for (uint64_t end = 0; cursor_left(&table);) {
		uint8_t first = cursor_u8(&table);
		if (first < 128)
			continue;
		int form = first >> 3 & 15;
		if (form == ENTRY_NO_COLUMNS || form == ENTRY_LONG)
			line += read_signed(&table);
		else if (form > ENTRY_SAME_LINE && form < ENTRY_NO_COLUMNS)
			line += form - ENTRY_SAME_LINE;
		end += 2ULL * ((first & 7) + 1);
		if (end > offset)
			return form == ENTRY_NO_LINE ? 0 : line;
	}
	return 0;
}

uint32_t python_line_at(unsigned minor, struct cursor table, uint32_t first_line, uint32_t offset)
{
	if (offset == PYTHON_NOT_STARTED)
		return first_line;
	int64_t line = (minor < 10    ? line_from_steps
			: minor == 10 ? line_from_spans
				      : line_from_entries)(table, first_line, offset);
	return line > 0 && line <= INT32_MAX ? line : 0;
}
