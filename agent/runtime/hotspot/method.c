/* The class, name, file and lines of a Java method. */
#include "base/cleanup.h"
#include "bpf/runtimes/hotspot_fingerprint.h"
#include "bpf/unwind/state.h"
#include "runtime/hotspot/hotspot.h"

#define LONG_LINE_ENTRY 0xff

struct symbol {
	uint64_t hash; /* Zero if it could not be read. */
	char text[HOTSPOT_MAX_SYMBOL];
};

struct method {
	uint64_t shape, lines, lines_size;
	struct symbol name, class, file;
};

static void read_symbol(const struct hotspot_reader *reader, uint64_t slot, struct symbol *ret)
{
	const struct hotspot_offsets *at = &reader->layout->at;
	uint64_t address = memory_u64(reader->memory, slot), head, tail;
	ret->hash = 0;
	ret->text[0] = '\0';
	if (!address || !memory_read(reader->memory, address, &head, sizeof(head)))
		return;
	size_t len = MIN(hotspot_symbol_length(at, head), sizeof(ret->text) - 1);
	if (!memory_read(reader->memory, address + at->symbol_text, ret->text, len) ||
	    !memory_read(reader->memory, address + hotspot_symbol_tail(at, head), &tail,
			 sizeof(tail)))
		return;
	ret->text[len] = '\0';
	ret->hash = hotspot_hash_symbol(at, address, head, tail);
}

static bool read_method(const struct hotspot_reader *reader, uint64_t address, struct method *ret)
{
	const struct hotspot_offsets *at = &reader->layout->at;
	struct target_memory *memory = reader->memory;
	uint64_t const_method = memory_u64(memory, address + at->method_const);
	uint64_t header[SCRATCH_WORDS];
	size_t len = at->const_bytecode;
	if (!const_method || !memory_read(memory, const_method, header, len))
		return false;
	uint64_t pool = hotspot_field(header, len, at->const_pool, 8);
	uint64_t words = hotspot_field(header, len, at->const_size, 4);
	uint64_t code_size = hotspot_field(header, len, at->const_code_size, 2);
	bool has_lines = hotspot_field(header, len, reader->state->const_flags, 2) &
			 reader->state->has_lines_flag;
	ret->shape = hotspot_shape(const_method, pool, words, code_size);
	ret->lines = const_method + len + code_size;
	ret->lines_size = has_lines ? MIN(words * 8 - len - code_size, HOTSPOT_MAX_LINE_TABLE) : 0;

	uint64_t entries = pool + at->pool_entries,
		 holder = memory_u64(memory, pool + at->pool_holder);
	read_symbol(reader, entries + 8 * hotspot_field(header, len, at->const_name, 2),
		    &ret->name);
	read_symbol(reader, holder + at->class_name, &ret->class);
	uint16_t file = memory_u32(memory, at->pool_source_file ? pool + at->pool_source_file
								: holder + at->class_source_file);
	ret->file.text[0] = '\0';
	if (file)
		read_symbol(reader, entries + 8ULL * file, &ret->file);
	return ret->name.hash && ret->class.hash;
}

/* Six bits a byte, low ones first, until a byte below 192 or the fifth. */
uint32_t hotspot_number(const struct hotspot *state, struct cursor *bytes)
{
	uint32_t sum = 0;
	for (int i = 0; i < 5; i++) {
		uint8_t byte = cursor_u8(bytes);
		sum += (uint32_t)(byte - state->skips_zero_byte) << 6 * i;
		if (byte < 192)
			break;
	}
	return sum;
}

static uint32_t signed_number(const struct hotspot *state, struct cursor *bytes)
{
	uint32_t number = hotspot_number(state, bytes);
	return number >> 1 ^ -(number & 1);
}

struct lines {
	uint32_t line, first;
};

/* The table holds steps from one pair of index and line to the next, in no certain order. */
static struct lines find_line(const struct hotspot_reader *reader, const struct method *method,
			      uint32_t wanted)
{
	uint8_t table[HOTSPOT_MAX_LINE_TABLE];
	struct lines found = { 0 };
	if (!method->lines_size ||
	    !memory_read(reader->memory, method->lines, table, method->lines_size))
		return found;
	struct cursor bytes = cursor_over(table, method->lines_size);
	uint32_t index = 0, line = 0, best = 0;
	for (uint8_t step; (step = cursor_u8(&bytes));) {
		index +=
			step == LONG_LINE_ENTRY ? signed_number(reader->state, &bytes) : step >> 3U;
		line += step == LONG_LINE_ENTRY ? signed_number(reader->state, &bytes) : step & 7U;
		if (!bytes.failed && (!found.first || line < found.first))
			found.first = line;
		if (wanted != HOTSPOT_NOWHERE && index <= wanted && index >= best) {
			best = index;
			found.line = line;
		}
	}
	/* The table was cut before it came to this bytecode. */
	if (bytes.failed && best == index)
		found.line = 0;
	return found;
}

static void append_method(const struct hotspot_reader *reader, const struct method *method,
			  uint32_t index)
{
	CLEANUP(buffer_drop) struct buffer name = { 0 };
	CLEANUP(buffer_drop) struct buffer file = { 0 };
	hotspot_function_name(&name, method->class.text, method->name.text);
	hotspot_file_name(&file, method->class.text, method->file.text);
	struct lines lines = find_line(reader, method, index);
	names_append(reader->out, name.data, file.data, lines.line, lines.first);
}

bool hotspot_describe_method(const struct hotspot_reader *reader, uint64_t address, uint32_t index)
{
	struct method method;
	if (!read_method(reader, address, &method))
		return false;
	append_method(reader, &method, index);
	return true;
}

bool hotspot_describe_interpreted(const struct hotspot_reader *reader, struct frame frame)
{
	struct method method;
	if (!read_method(reader, frame.code, &method) ||
	    frame.detail != hotspot_fingerprint(
				    method.shape,
				    frame.detail & HOTSPOT_NAME_UNREAD ? 0 : method.name.hash,
				    frame.detail & HOTSPOT_CLASS_UNREAD ? 0 : method.class.hash))
		return false;
	append_method(reader, &method, frame.extra);
	return true;
}
