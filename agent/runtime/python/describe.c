/* Names a Python frame from its code object, if that is still the one that was sampled. */
#include "base/cleanup.h"
#include "base/text.h"
#include "bpf/runtimes/python_fingerprint.h"
#include "runtime/python/python.h"

#define MAX_STRING_BYTES (16 * KIB)
#define MAX_LINE_TABLE MIB
#define MAX_REMEMBERED_BYTES (256 * KIB)

struct string {
	struct buffer text;
	uint64_t hash;
};

static void string_drop(struct string *string)
{
	buffer_drop(&string->text);
}

struct code {
	uint64_t name_at, file_at, lines_at;
	uint32_t first_line;
	struct string name, file;
};

static void code_drop(struct code *code)
{
	string_drop(&code->name);
	string_drop(&code->file);
}

static void append_character(struct buffer *out, uint32_t code)
{
	/* A file's name keeps each byte that is no UTF-8 as a surrogate. */
	if (code >= 0xdc80 && code <= 0xdcff)
		buffer_append(out, &(uint8_t){ code }, 1);
	else
		text_append_character(out, code);
}

static bool read_string(const struct python_reader *reader, uint64_t address, struct string *out)
{
	const struct python_offsets *at = &reader->layout->at;
	struct python_text text = python_text_of(
		reader->layout, memory_u32(reader->memory, address + at->string_state));
	uint64_t length = memory_u64(reader->memory, address + at->string_length);
	if (!text.width || text.width > 4 || length > MAX_STRING_BYTES / text.width)
		return false;
	uint8_t bytes[MAX_STRING_BYTES];
	size_t size = length * text.width, hashed = MIN(size, PYTHON_HASHED_BYTES);
	if (!memory_read(reader->memory, address + text.offset, bytes, size))
		return false;
	__u64 tail[PYTHON_HASHED_BYTES / 8] = { 0 };
	memcpy(tail, bytes + size - hashed, hashed);
	out->hash = python_hash_text(reader->seed, size, tail);
	buffer_append(&out->text, "", 0);
	for (struct cursor characters = cursor_over(bytes, size); cursor_left(&characters);)
		append_character(&out->text, cursor_uint(&characters, text.width));
	return true;
}

static bool has_type(const struct python_reader *reader, uint64_t object, const char *wanted)
{
	char name[8];
	uint64_t type = memory_u64(reader->memory, object + reader->layout->at.object_type);
	uint64_t text = memory_u64(reader->memory, type + reader->state->version->type_name);
	return strcmp(memory_string(reader->memory, text, name, sizeof(name)), wanted) == 0;
}

/* False unless the object at the frame's address is the one that was sampled. */
static bool read_code(const struct python_reader *reader, struct frame frame, struct code *out)
{
	struct target_memory *memory = reader->memory;
	const struct python_offsets *at = &reader->layout->at;
	out->name_at = memory_u64(memory, frame.code + at->code_name);
	out->file_at = memory_u64(memory, frame.code + at->code_file);
	out->lines_at = memory_u64(memory, frame.code + at->code_lines);
	out->first_line = memory_u32(memory, frame.code + at->code_first_line);
	uint64_t shape =
		python_shape(reader->seed, out->name_at, out->file_at, out->lines_at,
			     memory_u64(memory, frame.code + at->object_size), out->first_line);
	if (!read_string(reader, out->name_at, &out->name) ||
	    !read_string(reader, out->file_at, &out->file))
		return false;
	bool by_text = !(frame.detail & PYTHON_TEXT_UNREAD);
	return frame.detail ==
		       python_fingerprint(shape, by_text ? out->name.hash : 0, out->file.hash) &&
	       (by_text || has_type(reader, frame.code, "code"));
}

/* The pieces show the moment of the sample. What they lack counts only if this holds afterwards. */
static bool process_still_has(const struct python_reader *reader, struct frame frame)
{
	struct python_reader live = *reader;
	live.memory = &(struct target_memory){ .pid = reader->memory->pid };
	CLEANUP(code_drop) struct code code = { 0 };
	return read_code(&live, frame, &code);
}

static uint32_t read_line(const struct python_reader *reader, struct frame frame,
			  const struct code *code)
{
	const struct python_offsets *at = &reader->layout->at;
	uint64_t size;
	if (!memory_read(reader->memory, code->lines_at + at->object_size, &size, sizeof(size)) ||
	    size > MAX_LINE_TABLE)
		return 0;
	CLEANUP(memory_drop) uint8_t *bytes = must_realloc(NULL, 1, size + 1);
	if (!memory_read(reader->memory, code->lines_at + at->bytes_data, bytes, size))
		return 0;
	if (!memory_piece(reader->memory, PYTHON_LINES).len &&
	    (!has_type(reader, code->lines_at, "bytes") ||
	     (reader->memory->pieces.len && !process_still_has(reader, frame))))
		return 0;
	return python_line_at(reader->state->version->minor, cursor_over(bytes, size),
			      code->first_line, frame.extra);
}

/* A wrapper takes on the qualified name of what it wraps, so the last part has to agree. */
static bool qualifies(const struct buffer *full, const struct buffer *name)
{
	return full->len > name->len && text_ends_with(full->data, name->data) &&
	       full->data[full->len - name->len - 1] == '.';
}

/* Remembered, so that all of a function's lines get the same name. */
static const char *qualified_name(const struct python_reader *reader, struct frame frame,
				  const struct buffer *name)
{
	struct python_state *state = reader->state;
	if (intern_memory(&state->searched) + state->names.len > MAX_REMEMBERED_BYTES) {
		intern_drop(&state->searched);
		state->names.len = state->name_offsets.len = 0;
	}
	const uint64_t key[] = { frame.code, frame.detail };
	uint32_t id = intern_add(&state->searched, key, sizeof(key));
	if (id == state->name_offsets.len) {
		struct cursor globals = memory_piece(reader->memory, PYTHON_GLOBALS);
		uint64_t found = globals.len ? python_find_qualified_name(reader, frame.code,
									  cursor_u64(&globals))
					     : 0;
		CLEANUP(string_drop) struct string full = { 0 };
		if (found && read_string(reader, found, &full) && qualifies(&full.text, name) &&
		    process_still_has(reader, frame))
			name = &full.text;
		vec_push(&state->name_offsets, state->names.len);
		buffer_append(&state->names, name->data, name->len + 1);
	}
	return state->names.data + state->name_offsets.items[id];
}

bool python_describe(const struct attachment *attachment, struct target_memory *memory,
		     struct frame frame, struct buffer *out)
{
	const struct python_reader reader = { memory, &attachment->info.python, attachment->state,
					      attachment->seed };
	CLEANUP(code_drop) struct code code = { 0 };
	if (!read_code(&reader, frame, &code))
		return false;
	const struct buffer *name = &code.name.text;
	/* The interpreter's own frame under an inlined __init__, which no traceback shows. */
	if (strcmp(code.file.text.data, "__init__") == 0 && code.name_at == code.file_at)
		return true;
	bool is_bare = reader.layout->at.frame_globals && strcmp(name->data, "<module>") != 0;
	names_append(out, is_bare ? qualified_name(&reader, frame, name) : name->data,
		     code.file.text.data, read_line(&reader, frame, &code), code.first_line);
	return true;
}
