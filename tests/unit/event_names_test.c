#include <string.h>

#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/file.h"
#include "check.h"
#include "collect/event_names.h"

static void put(const char *folder, const char *name, const char *text)
{
	CLEANUP(memory_drop) char *place = must_format("%s/cpu/%s", check_scratch_dir(), folder);
	CLEANUP(memory_drop) char *path = must_format("%s/%s", place, name);
	assert_int_equal(file_make_dirs(place, 0700), 0);
	CLEANUP(stream_drop) FILE *file = fopen(path, "we");
	assert_true(fputs(text, file) >= 0);
}

/* The numbers are those of perf_event_open(2); the formats are like AMD's. */
static const struct name_case {
	const char *name;
	uint32_t type;
	uint64_t config;
	const char *problem;
} cases[] = {
	{ "cycles", 0, 0 },
	{ "branch-misses", 0, 5 },
	{ "context-switches", 1, 3 },
	{ "LLC-load-misses", 3, 0x10002 },
	{ "l1-dcache-stores", 3, 0x100 },
	{ "branch-load-misses", 3, 0x10005 },
	{ "r01c2", 4, 0x1c2 },
	{ "cpu/retired/", 9, 0x01c0 },
	{ "cpu/retired", 9, 0x01c0 },
	{ "cpu/event=0x1d0,umask=2,edge/", 9, 0x1000402d0 },
	{ "cpu/umask=0x100/", .problem = "umask does not fit" },
	{ "cpu/latency=3/", .problem = "latency does not fit" },
	{ "cpu/event=-1/", .problem = "is not a number" },
	{ "cpu/nothing/", .problem = "\"nothing\" is in neither" },
	{ "cpu//", .problem = "is in neither" },
	{ "cpu/retired/u", .problem = "is not UNIT/EVENT/" },
	{ "r", .problem = "is not an event" },
	{ "r11112222333344445", .problem = "is not an event" },
	{ "", .problem = "is not an event" },
};

TEST_EACH(names, const struct name_case *row, cases)
{
	put(".", "type", "9\n");
	put("format", "event", "config:0-7,32-35\n");
	put("format", "umask", "config:8-15\n");
	put("format", "edge", "config:18\n");
	put("format", "latency", "config1:0-15\n");
	put("events", "retired", "event=0xc0,umask=0x01\n");
	struct event_code code;
	CLEANUP(buffer_drop) struct buffer problem = { 0 };
	int err = event_code_parse(row->name, check_scratch_dir(), &code, &problem);
	assert_int_equal(err, row->problem ? -EINVAL : 0);
	if (err) {
		assert_non_null(strstr(problem.data, row->problem));
		return;
	}
	assert_int_equal(code.type, row->type);
	assert_int_equal(code.config, row->config);
}
