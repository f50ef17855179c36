#include "runtime/v8/function.h"

#include <ctype.h>

#include "base/text.h"
#include "runtime/runtime.h"

#define SCRIPT_NAME 16
#define DEBUG_INFO_SCRIPT 24
#define FILE_SCHEME "file://"

/* A ScopeInfo has these three words, then parts that are there or not as its flags say. */
#define SCOPE_FLAGS 8
#define SCOPE_NR_LOCALS 24
#define SCOPE_PARTS 32
/* With this many locals, a table stands in place of their names. */
#define MAX_LISTED_LOCALS 75

enum {
	SCOPE_HAS_CLASS_VARIABLE = 1 << 10,
	SCOPE_HAS_NAME = 3 << 12,
	SCOPE_HAS_INFERRED_NAME = 1 << 14,
};

struct function_facts {
	struct buffer name, file;
	int64_t start; /* In the script. */
};

static void function_facts_drop(struct function_facts *facts)
{
	buffer_drop(&facts->name);
	buffer_drop(&facts->file);
}

bool v8_function_is(const struct v8_heap *heap, uint64_t shared, uint32_t fingerprint)
{
	const struct v8_offsets *at = &heap->build->layout.at;
	uint64_t script = v8_heap_field(heap, shared, at->shared_script);
	return v8_heap_type(heap, shared) == heap->build->shared_type &&
	       v8_fingerprint(v8_heap_field(heap, script, V8_SCRIPT_ID),
			      v8_heap_field(heap, shared, at->shared_number)) == fingerprint;
}

/* A function with no name has a small integer or `undefined` in its place. */
static bool read_name(const struct v8_heap *heap, uint64_t owner, size_t offset, struct buffer *out)
{
	uint64_t name = v8_heap_field(heap, owner, offset);
	if (!v8_is_object(name))
		return true;
	if (v8_string_length(heap, name) < 0)
		return v8_heap_type(heap, name) == heap->build->oddball_type;
	return v8_string_append(heap, name, out) && v8_heap_field(heap, owner, offset) == name;
}

static bool read_scope(const struct v8_heap *heap, uint64_t scope, struct function_facts *facts)
{
	uint64_t word = v8_heap_field(heap, scope, SCOPE_FLAGS);
	uint32_t flags = heap->build->scope_starts_with_place ? word : word >> 32;
	int64_t nr_locals = v8_heap_integer(heap, scope, SCOPE_NR_LOCALS);
	if (nr_locals < 0)
		return false;
	size_t at = SCOPE_PARTS + (heap->build->scope_starts_with_place ? 16 : 0);
	at += 8 * ((nr_locals < MAX_LISTED_LOCALS ? nr_locals : 1) + nr_locals);
	at += flags & SCOPE_HAS_CLASS_VARIABLE ? 8 : 0;
	if (flags & SCOPE_HAS_NAME) {
		if (!read_name(heap, scope, at, &facts->name))
			return false;
		at += 16;
	}
	if (flags & SCOPE_HAS_INFERRED_NAME) {
		if (!facts->name.len && !read_name(heap, scope, at, &facts->name))
			return false;
		at += 8;
	}
	facts->start = v8_heap_integer(heap, scope,
				       heap->build->scope_starts_with_place ? SCOPE_PARTS : at);
	return true;
}

/* An ES module is named by its URL. */
static void turn_url_into_path(struct buffer *file)
{
	if (!file->len || !text_starts_with(file->data, FILE_SCHEME "/"))
		return;
	size_t len = 0;
	for (const char *at = file->data + strlen(FILE_SCHEME); *at; len++) {
		long escaped = 0;
		if (*at == '%' && isxdigit((uint8_t)at[1]) && isxdigit((uint8_t)at[2]))
			escaped = strtol((const char[]){ at[1], at[2], 0 }, NULL, 16);
		file->data[len] = (char)(escaped ? escaped : *at);
		at += escaped ? 3 : 1;
	}
	buffer_truncate(file, len);
}

static uint64_t find_script(const struct v8_heap *heap, uint64_t shared)
{
	uint64_t script = v8_heap_field(heap, shared, heap->build->layout.at.shared_script);
	int type = v8_heap_type(heap, script);
	if (type == heap->build->debug_info_type) {
		script = v8_heap_field(heap, script, DEBUG_INFO_SCRIPT);
		type = v8_heap_type(heap, script);
	}
	return type == heap->build->script_type ? script : 0;
}

bool v8_function_describe(const struct v8_heap *heap, struct v8_lines *lines, uint64_t shared,
			  int64_t character, struct buffer *out)
{
	const struct v8_build *build = heap->build;
	if (v8_heap_type(heap, shared) != build->shared_type)
		return false;
	CLEANUP(function_facts_drop) struct function_facts facts = { .start = -1 };
	uint64_t scope = v8_heap_field(heap, shared, build->shared_name);
	if (v8_heap_type(heap, scope) == build->scope_type
		    ? !read_scope(heap, scope, &facts)
		    : !read_name(heap, shared, build->shared_name, &facts.name))
		return false;
	uint64_t script = find_script(heap, shared);
	if (!read_name(heap, script, SCRIPT_NAME, &facts.file))
		buffer_truncate(&facts.file, 0);
	turn_url_into_path(&facts.file);
	const char *file = facts.file.len ? facts.file.data : "";
	uint32_t start_line = v8_line_of(lines, heap, script, facts.start);
	uint32_t line = character < 0 ? start_line : v8_line_of(lines, heap, script, character);
	if (v8_heap_field(heap, shared, build->shared_name) != scope)
		return false;

	/* Or all functions with no name would be one row. */
	if (!facts.name.len && *file && start_line)
		buffer_format(&facts.name, "(anonymous %s:%u)", text_base_name(file), start_line);
	names_append(out, facts.name.len ? facts.name.data : "(anonymous)", file, line, start_line);
	return true;
}
