#include "base/cleanup.h"
#include "base/file.h"
#include "check.h"
#include "runtime/perf_map/source.h"

static const struct line_case {
	const char *name, *text, *symbol;
	uint64_t start, size;
} line_cases[] = {
	{ "plain", "7f00 1a f", "f", 0x7f00, 0x1a },
	{ "prefixes and padding", " 0x00007F00\t0X1A  int f(a, b) \r", "int f(a, b)", 0x7f00,
	  0x1a },
	{ "a name that is a number", "10 1 beef", "beef", 0x10, 1 },
	{ "no name", "7f00 1a " },
	{ "no size", "7f00 0 f" },
	{ "no blank", "7f00 1ag f" },
	{ "only a prefix", "0x 1 f" },
	{ "too many digits", "10000000000000000 1 f" },
	{ "past the last address", "ffffffffffffffff 2 f" },
	{ "negative", "10 -1 f" },
	{ "empty", "" },
};

TEST_EACH(parsing, const struct line_case *c, line_cases)
{
	struct perf_line line;
	assert_int_equal(perf_line_parse(cursor_over(c->text, strlen(c->text)), &line),
			 !!c->symbol);
	if (!c->symbol)
		return;
	assert_int_equal(line.start, c->start);
	assert_int_equal(line.size, c->size);
	assert_int_equal(line.name.len, strlen(c->symbol));
	assert_memory_equal(line.name.data, c->symbol, line.name.len);
}

#define SPACE 60000

/* Returns how many addresses have lost their entry. */
static size_t check_against_painting(size_t limit)
{
	CLEANUP(perf_entries_drop) struct perf_entries entries = { 0 };
	CLEANUP(memory_drop) uint32_t *painted = must_calloc(SPACE + 256, sizeof(*painted));
	uint64_t random = 1;
	for (uint32_t place = 1; place <= 20000; place++) {
		uint32_t size = 1 + check_random(&random) % (place % 50 ? 6 : 200);
		struct perf_entry entry = { check_random(&random) % SPACE, size, place };
		perf_entries_add(&entries, entry, limit);
		for (size_t i = 0; i < size; i++)
			painted[entry.start + i] = place;
	}
	perf_entries_tidy(&entries, limit);
	assert_true(entries.settled.len <= limit);
	size_t lost = 0;
	for (uint64_t address = 0; address < SPACE; address += 7) {
		const struct perf_entry *found = perf_entries_find(&entries, address, UINT64_MAX);
		if (found || painted[address] > 18000)
			assert_int_equal(found ? found->place : 0, painted[address]);
		lost += !found && painted[address];
	}
	return lost;
}

TEST(the_newest_entry_wins)
{
	assert_int_equal(check_against_painting(SPACE), 0);
}

TEST(past_the_limit_names_are_lost_and_none_is_wrong)
{
	assert_true(check_against_painting(3000) > 0);
}

static void append(struct perf_reader *reader, const char *text)
{
	if (reader->fd < 0)
		perf_reader_open(reader, file_in_memory("", 0));
	lseek(reader->fd, 0, SEEK_END);
	assert_int_equal(file_write_all(reader->fd, text, strlen(text)), 0);
	perf_reader_follow(reader);
}

static void check_name(const struct perf_reader *reader, uint64_t address, uint64_t version,
		       const char *expected)
{
	CLEANUP(buffer_drop) struct buffer name = { 0 };
	assert_string_equal(perf_reader_name(reader, address, version, &name) ? name.data : "",
			    expected);
}

TEST(a_growing_file)
{
	CLEANUP(perf_reader_drop) struct perf_reader reader = PERF_READER_NONE;
	append(&reader, "100 40 old\n110 10 ne");
	uint64_t earlier = reader.version;
	check_name(&reader, 0x110, 0, "old");
	append(&reader, "w\n200 1 late\n");
	check_name(&reader, 0x110, reader.version, "new");
	check_name(&reader, 0x120, reader.version, "old");
	check_name(&reader, 0x140, reader.version, "");
	check_name(&reader, 0x110, earlier, "old");
	check_name(&reader, 0x200, earlier, "late");
}

TEST(a_file_that_is_written_anew)
{
	CLEANUP(perf_reader_drop) struct perf_reader reader = PERF_READER_NONE;
	append(&reader, "100 40 old\n");
	assert_int_equal(ftruncate(reader.fd, 0), 0);
	check_name(&reader, 0x100, 0, "");
	append(&reader, "200 40 longer than before\n");
	check_name(&reader, 0x100, 0, "");
	check_name(&reader, 0x200, 0, "longer than before");
}

TEST(what_is_passed_over_takes_older_entries_with_it)
{
	CLEANUP(perf_reader_drop) struct perf_reader reader = PERF_READER_NONE;
	append(&reader, "100 40 old\n");
	assert_false(reader.has_left_out);
	assert_int_equal(ftruncate(reader.fd, 5 * GIB), 0);
	append(&reader, "\n200 40 new\n");
	assert_true(reader.has_left_out);
	check_name(&reader, 0x100, 0, "");
	check_name(&reader, 0x200, 0, "new");
}

TEST(a_large_file_that_keeps_changing_is_not_read_again_and_again)
{
	struct perf_source *source = perf_source_new(0);
	struct perf_reader *reader = &source->reader;
	append(reader, "100 40 f\n");
	assert_int_equal(ftruncate(reader->fd, 60 * MIB), 0);
	for (const char *name = "abcdefghijklmnopqrstuvwxyz"; *name; name++) {
		assert_int_equal(pwrite(reader->fd, name, 1, strlen("100 40 ")), 1);
		perf_source_refresh(source, 0);
	}
	assert_in_range(reader->version, 2 * 60 * MIB, 5 * 60 * MIB);
	check_name(reader, 0x100, 0, "z");
	perf_map_runtime.free_state(source);
}
