/* A probe in the middle of an instruction would wreck its program, so objdump checks each place. */
#include <fcntl.h>
#include <glob.h>
#include <string.h>

#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/file.h"
#include "binary/allocator/probes.h"
#include "binary/index/reader.h"
#include "binary/indexer/tasks.h"
#include "check.h"

#define ROLE(role) (1U << (role))
#define FAMILY (ROLE(PROBE_RETURN + 1) - 1)

static const struct library_case {
	const char *name, *pattern;
	uint32_t roles;
} libraries[] = {
	{ "glibc", "/usr/lib/*-linux-gnu/libc.so.6", FAMILY },
	{ "musl", "/usr/lib/*-linux-musl/libc.so", FAMILY },
	{ "jemalloc", "/usr/lib/*-linux-gnu/libjemalloc.so.2", FAMILY },
	{ "tcmalloc", "/usr/lib/*-linux-gnu/libtcmalloc_minimal.so.4", FAMILY },
	{ "libstdc++ only passes requests on", "/usr/lib/*-linux-gnu/libstdc++.so.6", 0 },
};

static void find_probes(const char *path, struct buffer *bytes, struct index *ret)
{
	CLEANUP(fd_drop) int file = open(path, O_RDONLY | O_CLOEXEC);
	CLEANUP(fd_drop) int output = file_in_memory(NULL, 0);
	struct indexer_request request = indexer_request_for(TASK_ALLOCATOR);
	request.inputs[INPUT_FILE] = file;
	assert_null(task_run(&request, output));
	assert_int_equal(lseek(output, 0, SEEK_SET), 0);
	assert_int_equal(file_read_fd(output, MIB, bytes), 0);
	assert_true(index_parse(bytes->data, bytes->len, ret));
}

/* Counts the probes that a line of objdump's bears out. In these files an address is an offset. */
static size_t count_confirmed(const struct index *index, const char *line)
{
	char *rest;
	uint64_t address = strtoull(line, &rest, 16);
	size_t count = 0;
	for (size_t i = 0; *rest == ':' && i < index_count(index, SECTION_PROBES); i++) {
		const struct allocator_probe *probe = index_item(index, SECTION_PROBES, i);
		if (probe->offset != address)
			continue;
		if (probe->role == PROBE_RETURN)
			assert_non_null(strstr(rest, "ret"));
		if (probe->role == PROBE_HAND_OVER)
			assert_true(strstr(rest, "\tjmp") || strstr(rest, "\tb\t"));
		count++;
	}
	return count;
}

TEST_EACH(probes_are_at_instructions, const struct library_case *row, libraries)
{
	CLEANUP(globfree) glob_t found = { 0 };
	assert_int_equal(glob(row->pattern, 0, NULL, &found), 0);
	const char *path = found.gl_pathv[found.gl_pathc - 1];
	CLEANUP(buffer_drop) struct buffer bytes = { 0 };
	struct index index;
	find_probes(path, &bytes, &index);
	uint32_t roles = 0, last = 0;
	for (size_t i = 0; i < index_count(&index, SECTION_PROBES); i++) {
		const struct allocator_probe *probe = index_item(&index, SECTION_PROBES, i);
		roles |= ROLE(probe->role);
		last = MAX(last, probe->offset);
	}
	assert_int_equal(roles & ~ROLE(PROBE_HAND_OVER), row->roles);
	if (!roles)
		return;

	CLEANUP(memory_drop)
	char *command =
		must_format("objdump -d --no-show-raw-insn --stop-address=%u %s", last + 16, path);
	FILE *listing = popen(command, "re"); /* NOLINT(cert-env33-c) */
	size_t nr_confirmed = 0;
	for (char line[512]; fgets(line, sizeof(line), listing);)
		nr_confirmed += *line == ' ' ? count_confirmed(&index, line) : 0;
	assert_int_equal(pclose(listing), 0);
	assert_int_equal(nr_confirmed, index_count(&index, SECTION_PROBES));
}
