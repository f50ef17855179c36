/* A perf map that arrives in pieces, whose size is in the first byte, against a plain reading of
 * it. */
#include <string.h>

#include "base/file.h"
#include "base/text.h"
#include "fuzz.h"
#include "runtime/perf_map/reader.h"

typedef VEC(struct perf_line) line_list;

static void parse_all(const uint8_t *text, const uint8_t *end, line_list *lines)
{
	while (text < end) {
		const uint8_t *feed = memchr(text, '\n', end - text);
		size_t len = (feed ? feed : end) - text;
		struct perf_line line;
		if ((feed || len >= PERF_MAP_MAX_LINE) &&
		    perf_line_parse(cursor_over(text, MIN(len, PERF_MAP_MAX_LINE)), &line))
			vec_push(lines, line);
		text += len + (feed != NULL);
	}
}

static void compare_at(const struct perf_reader *reader, const line_list *lines, uint64_t address)
{
	CLEANUP(buffer_drop) struct buffer expected = { 0 }, found = { 0 };
	for (size_t i = lines->len; i-- && !expected.len;)
		if (address - lines->items[i].start < lines->items[i].size)
			text_append_valid(&expected, (const char *)lines->items[i].name.data,
					  lines->items[i].name.len);
	require(perf_reader_name(reader, address, 0, &found) == (expected.len > 0));
	require(!expected.len || strcmp(expected.data, found.data) == 0);
}

FUZZ(data, size)
{
	if (!size)
		return 0;
	CLEANUP(perf_reader_drop) struct perf_reader reader = PERF_READER_NONE;
	perf_reader_open(&reader, file_in_memory("", 0));
	for (size_t at = 1, step = 1 + (size_t)data[0] * data[0]; at < size; at += step) {
		require(!file_write_all(reader.fd, data + at, MIN(step, size - at)));
		perf_reader_follow(&reader);
	}
	CLEANUP(vec_drop) line_list lines = { 0 };
	parse_all(data + 1, data + size, &lines);
	VEC_EACH(line, &lines) {
		compare_at(&reader, &lines, line->start);
		compare_at(&reader, &lines, line->start + line->size);
	}
	return 0;
}
