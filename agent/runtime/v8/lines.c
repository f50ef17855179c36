#include "runtime/v8/lines.h"

#define STRETCH 2048
#define MAX_CHARACTER (64 << 20)
#define SCRIPT_SOURCE 8
#define SCRIPT_FIRST_LINE 24

void v8_lines_drop(struct v8_lines *lines)
{
	for (size_t i = 0; i < V8_COUNTED_SCRIPTS; i++)
		vec_free(&lines->scripts[i].lines_before);
}

static struct v8_counted_script *find_script(struct v8_lines *lines, uint64_t script,
					     uint64_t id_word)
{
	struct v8_counted_script *found = lines->scripts;
	for (size_t i = 0; i < V8_COUNTED_SCRIPTS; i++) {
		struct v8_counted_script *counted = &lines->scripts[i];
		if (counted->script == script && counted->id_word == id_word) {
			counted->last_use = ++lines->nr_uses;
			return counted;
		}
		if (counted->last_use < found->last_use)
			found = counted;
	}
	vec_free(&found->lines_before);
	*found = (struct v8_counted_script){ script, id_word, ++lines->nr_uses };
	vec_push(&found->lines_before, 0);
	return found;
}

/* The lines that end within @count characters, or -1. */
static int count_ends(const struct v8_heap *heap, uint64_t source, int64_t length, uint32_t from,
		      uint32_t count)
{
	/* One more, since a carriage return ends no line if a line feed follows. */
	uint16_t text[STRETCH + 1];
	text[count] = 0;
	if (!v8_string_read(heap, source, from, count + (from + count < length), text))
		return -1;
	int ends = 0;
	for (uint32_t i = 0; i < count; i++)
		ends += text[i] == '\n' || (text[i] == '\r' && text[i + 1] != '\n') ||
			text[i] == 0x2028 || text[i] == 0x2029;
	return ends;
}

uint32_t v8_line_of(struct v8_lines *lines, const struct v8_heap *heap, uint64_t script,
		    int64_t character)
{
	uint64_t source = v8_heap_field(heap, script, SCRIPT_SOURCE);
	int64_t length = v8_string_length(heap, source);
	if (character < 0 || character > length || character > MAX_CHARACTER)
		return 0;
	uint32_t stretch = character / STRETCH, before = 0;
	struct v8_counted_script *counted = NULL;
	if (stretch) {
		counted = find_script(lines, script, v8_heap_field(heap, script, V8_SCRIPT_ID));
		for (size_t last; (last = counted->lines_before.len - 1) < stretch;) {
			int ends = count_ends(heap, source, length, last * STRETCH, STRETCH);
			if (ends < 0)
				return 0;
			vec_push(&counted->lines_before, counted->lines_before.items[last] + ends);
		}
		before = counted->lines_before.items[stretch];
	}
	int ends = count_ends(heap, source, length, stretch * STRETCH, character % STRETCH);
	/* The collector may have moved the source while it was being read. */
	if (ends < 0 || v8_heap_field(heap, script, SCRIPT_SOURCE) != source) {
		if (counted)
			counted->lines_before.len = 1;
		return 0;
	}
	int64_t first_line = (int32_t)(v8_heap_field(heap, script, SCRIPT_FIRST_LINE) >> 32);
	return MAX(first_line + before + ends + 1, 0);
}
