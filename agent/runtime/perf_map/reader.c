#include "runtime/perf_map/reader.h"

#include <sys/stat.h>

#include "base/cleanup.h"
#include "base/hash.h"
#include "base/text.h"

#define BLOCK_SIZE (64 * KIB)
#define CHECKED_SIZE 256

static void restart(struct perf_reader *reader, uint64_t at)
{
	perf_entries_drop(&reader->entries);
	reader->first = reader->next = at;
	reader->is_within_line = at > 0;
	reader->version++;
}

void perf_reader_drop(struct perf_reader *reader)
{
	fd_drop(&reader->fd);
	restart(reader, 0);
}

void perf_reader_open(struct perf_reader *reader, int fd)
{
	perf_reader_drop(reader);
	reader->fd = fd;
}

static struct cursor read_at(const struct perf_reader *reader, uint64_t at, void *out, size_t size)
{
	return cursor_over(out, MAX(pread(reader->fd, out, size, (off_t)at), 0));
}

/* A file that is written anew may be longer than it was, so its size does not tell. */
static uint64_t check_of(const struct perf_reader *reader)
{
	char ends[2][CHECKED_SIZE] = { 0 };
	size_t size = MIN(reader->next, CHECKED_SIZE);
	read_at(reader, 0, ends[0], size);
	read_at(reader, reader->next - size, ends[1], size);
	return hash_bytes(ends, sizeof(ends));
}

/* Takes the whole lines of @block, and the start of one that is too long. */
static void take_lines(struct perf_reader *reader, struct cursor block)
{
	while (cursor_left(&block)) {
		const uint8_t *start = block.data + block.at;
		const uint8_t *end = memchr(start, '\n', cursor_left(&block));
		size_t len = end ? (size_t)(end - start) : cursor_left(&block);
		if (!end && len < PERF_MAP_MAX_LINE && !reader->is_within_line)
			return;
		struct perf_line line;
		if (!reader->is_within_line &&
		    perf_line_parse(cursor_over(start, MIN(len, PERF_MAP_MAX_LINE)), &line)) {
			struct perf_entry entry = { line.start, line.size,
						    reader->next - reader->first };
			reader->has_left_out |=
				!perf_entries_add(&reader->entries, entry, reader->max_entries);
		}
		reader->is_within_line = !end;
		len += end != NULL;
		block.at += len;
		reader->next += len;
		reader->version += len;
	}
}

void perf_reader_follow(struct perf_reader *reader)
{
	struct stat info;
	if (fstat(reader->fd, &info))
		return;
	uint64_t size = info.st_size;
	if (reader->next && (size < reader->next || check_of(reader) != reader->check))
		restart(reader, 0);
	if (size == reader->next)
		return;
	/* What is passed over may replace any entry before it, so those go too. */
	if (size - reader->next > PERF_MAP_MAX_READ || size - reader->first > UINT32_MAX) {
		restart(reader, size - PERF_MAP_MAX_READ);
		reader->has_left_out = true;
	}
	CLEANUP(memory_drop) char *block = must_realloc(NULL, 1, BLOCK_SIZE);
	for (uint64_t at = UINT64_MAX; at != reader->next && reader->next < size;) {
		at = reader->next;
		take_lines(reader, read_at(reader, at, block, MIN(size - at, BLOCK_SIZE)));
	}
	reader->has_left_out |= !perf_entries_tidy(&reader->entries, reader->max_entries);
	reader->check = check_of(reader);
}

bool perf_reader_name(const struct perf_reader *reader, uint64_t address, uint64_t version,
		      struct buffer *out)
{
	uint64_t length = reader->next - reader->first, since = reader->version - version;
	const struct perf_entry *entry = perf_entries_find(
		&reader->entries, address, version && since < length ? length - since : length);
	if (!entry)
		return false;
	char bytes[PERF_MAP_MAX_LINE];
	struct cursor text = read_at(reader, reader->first + entry->place, bytes, sizeof(bytes));
	const char *end = memchr(bytes, '\n', text.len);
	if (!end && text.len < sizeof(bytes))
		return false;
	struct perf_line line;
	/* The file may have changed under us. */
	if (!perf_line_parse(cursor_over(bytes, end ? (size_t)(end - bytes) : text.len), &line) ||
	    address - line.start >= line.size)
		return false;
	text_append_valid(out, (const char *)line.name.data, line.name.len);
	return true;
}
