#include "view/source_text.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#include "base/cleanup.h"
#include "base/file.h"
#include "base/root.h"
#include "base/text.h"

#define MAX_SOURCE_SIZE (32 * MIB)
#define TAB_WIDTH 8
#define BYTE_ORDER_MARK "\xef\xbb\xbf"

/* Takes @path_fd. Files of /proc claim to be empty, and reading some of them never ends. */
static bool read_source(int path_fd, struct source_text *source)
{
	CLEANUP(fd_drop) int found = path_fd;
	struct stat info;
	if (found < 0 || fstat(found, &info) || !info.st_size)
		return false;
	CLEANUP(fd_drop) int fd = root_reopen(found);
	buffer_truncate(&source->bytes, 0);
	if (fd < 0 || file_read_fd(fd, MAX_SOURCE_SIZE, &source->bytes))
		return false;
	const char *text = source->bytes.data, *end = text + source->bytes.len;
	const char *at =
		text + (text_starts_with(text, BYTE_ORDER_MARK) ? strlen(BYTE_ORDER_MARK) : 0);
	while (at < end) {
		vec_push(&source->starts, at - text);
		const char *newline = memchr(at, '\n', end - at);
		at = newline ? newline + 1 : end;
	}
	source->nr_lines = source->starts.len;
	return true;
}

bool source_text_load(const char *path, const char *folder, struct source_text *ret)
{
	CLEANUP(fd_drop) int root = folder ? open(folder, O_PATH | O_DIRECTORY | O_CLOEXEC) : -1;
	for (const char *ending = path; root >= 0 && *ending; ending = strchrnul(ending + 1, '/'))
		if (read_source(root_resolve(root, ending), ret))
			return true;
	return read_source(open(path, O_PATH | O_CLOEXEC), ret);
}

char *source_text_line(const struct source_text *source, uint32_t number, char *out, size_t size)
{
	CLEANUP(buffer_drop) struct buffer line = { 0 };
	buffer_truncate(&line, 0);
	const char *at = "";
	if (number && number <= source->nr_lines)
		at = source->bytes.data + source->starts.items[number - 1];
	for (; *at && *at != '\n' && line.len < size; at++) {
		if (*at == '\t')
			buffer_format(&line, "%*s", (int)(TAB_WIDTH - line.len % TAB_WIDTH), "");
		else if (*at != '\r' || (at[1] && at[1] != '\n'))
			buffer_append(&line, at, 1);
	}
	return text_printable(out, size, line.data);
}

void source_text_drop(struct source_text *source)
{
	buffer_drop(&source->bytes);
	vec_free(&source->starts);
}
