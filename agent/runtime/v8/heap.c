#include "runtime/v8/heap.h"

#include "base/text.h"

#define MAX_ARRAY_BYTES (4 * MIB)
#define MAX_NAME_UNITS 1024
/* A string made of more parts than this is given up. */
#define MAX_STRING_PARTS 64
#define WEAK_BIT 2ULL

#define FIRST_OTHER_TYPE 128
#define STRING_LENGTH 12
#define STRING_FIRST 16
#define STRING_SECOND 24
/* Where the resource behind an external string keeps the address of its text. */
#define RESOURCE_TEXT 8

/* The bits of a string's type. */
enum {
	STRING_SEQUENTIAL = 0,
	STRING_JOINED = 1,
	STRING_EXTERNAL = 2,
	STRING_SLICED = 3,
	STRING_THIN = 5,
	STRING_FORM_MASK = 7,
	STRING_ONE_BYTE = 8,
	STRING_UNCACHED = 16,
};

uint64_t v8_heap_field(const struct v8_heap *heap, uint64_t object, size_t offset)
{
	return v8_is_object(object) ? memory_u64(heap->memory, object - 1 + offset) : 0;
}

int v8_heap_type(const struct v8_heap *heap, uint64_t object)
{
	uint64_t word = v8_heap_field(heap, v8_heap_field(heap, object, 0), V8_MAP_TYPE);
	return word ? (uint16_t)word : -1;
}

int64_t v8_heap_integer(const struct v8_heap *heap, uint64_t object, size_t offset)
{
	uint64_t word;
	if (!v8_is_object(object) ||
	    !memory_read(heap->memory, object - 1 + offset, &word, sizeof(word)))
		return -1;
	return v8_is_integer(word) ? (int32_t)(word >> 32) : -1;
}

uint64_t v8_heap_item(const struct v8_heap *heap, uint64_t array, uint64_t index)
{
	int64_t length = v8_heap_integer(heap, array, V8_ARRAY_LENGTH);
	if (length < 0 || index >= (uint64_t)length)
		return 0;
	return v8_heap_field(heap, array, v8_item_offset(index)) & ~WEAK_BIT;
}

bool v8_heap_bytes(const struct v8_heap *heap, uint64_t array, struct buffer *out)
{
	const struct v8_build *build = heap->build;
	int type = v8_heap_type(heap, array);
	if (type != build->bytes_type && type != build->trusted_bytes_type &&
	    type != build->bytecode_type)
		return false;
	size_t start =
		type == build->bytecode_type ? build->layout.at.bytecode_bytes : V8_ARRAY_ITEMS;
	int64_t length = v8_heap_integer(heap, array, V8_ARRAY_LENGTH);
	if (length < 0 || length > (int64_t)MAX_ARRAY_BYTES ||
	    !memory_read(heap->memory, array - 1 + start, buffer_reserve(out, length), length))
		return false;
	buffer_truncate(out, out->len + length);
	return true;
}

bool v8_heap_table(const struct v8_heap *heap, uint64_t owner, size_t offset, struct buffer *out)
{
	uint64_t table = v8_heap_field(heap, owner, offset);
	return v8_heap_bytes(heap, table, out) && v8_heap_field(heap, owner, offset) == table;
}

static bool is_string_type(int type)
{
	return type >= 0 && type < FIRST_OTHER_TYPE;
}

int64_t v8_string_length(const struct v8_heap *heap, uint64_t string)
{
	if (!is_string_type(v8_heap_type(heap, string)))
		return -1;
	return memory_u32(heap->memory, string - 1 + STRING_LENGTH);
}

static bool read_units(const struct v8_heap *heap, uint64_t text, int type, uint32_t from,
		       uint32_t count, uint16_t *out)
{
	if (!(type & STRING_ONE_BYTE))
		return memory_read(heap->memory, text + 2ULL * from, out, 2ULL * count);
	const uint8_t *bytes = (const uint8_t *)out;
	if (!memory_read(heap->memory, text + from, out, count))
		return false;
	while (count--)
		out[count] = bytes[count];
	return true;
}

/* Reads from the part that holds unit @from. Returns how many units that gave; zero on failure. */
static uint32_t read_part(const struct v8_heap *heap, uint64_t string, uint32_t from,
			  uint32_t count, uint16_t *out, int *parts_left)
{
	while ((*parts_left)-- > 0) {
		int type = v8_heap_type(heap, string);
		uint32_t length = memory_u32(heap->memory, string - 1 + STRING_LENGTH);
		if (!is_string_type(type) || from >= length)
			return 0;
		count = MIN(count, length - from);
		int form = type & STRING_FORM_MASK;
		if (form == STRING_SEQUENTIAL)
			return read_units(heap, string - 1 + STRING_FIRST, type, from, count, out)
				       ? count
				       : 0;
		uint64_t first = v8_heap_field(heap, string, STRING_FIRST);
		if (form == STRING_EXTERNAL) {
			uint64_t text = type & STRING_UNCACHED
						? memory_u64(heap->memory, first + RESOURCE_TEXT)
						: v8_heap_field(heap, string, STRING_SECOND);
			return read_units(heap, text, type, from, count, out) ? count : 0;
		}
		if (form == STRING_SLICED)
			from += v8_heap_integer(heap, string, STRING_SECOND);
		int64_t skipped = form == STRING_JOINED ? v8_string_length(heap, first) : -1;
		if (skipped >= 0 && from >= skipped) {
			from -= skipped;
			first = v8_heap_field(heap, string, STRING_SECOND);
		}
		string = first;
	}
	return 0;
}

bool v8_string_read(const struct v8_heap *heap, uint64_t string, uint32_t from, uint32_t count,
		    uint16_t *out)
{
	int parts_left = MAX_STRING_PARTS;
	for (uint32_t done = 0, got; done < count; done += got) {
		got = read_part(heap, string, from + done, count - done, out + done, &parts_left);
		if (!got)
			return false;
	}
	return true;
}

bool v8_string_append(const struct v8_heap *heap, uint64_t string, struct buffer *out)
{
	uint16_t units[MAX_NAME_UNITS];
	int64_t length = MIN(v8_string_length(heap, string), MAX_NAME_UNITS);
	if (length < 0 || !v8_string_read(heap, string, 0, length, units))
		return false;
	for (int64_t i = 0; i < length; i++) {
		uint32_t code = units[i];
		if (code >> 10 == 0x36 && i + 1 < length && units[i + 1] >> 10 == 0x37)
			code = 0x10000 + ((code & 0x3ff) << 10 | (units[++i] & 0x3ff));
		else if (!code || code >> 11 == 0x1b)
			code = 0xfffd;
		text_append_character(out, code);
	}
	return true;
}
