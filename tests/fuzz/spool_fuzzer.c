/* A spool's files: their names, and that no damaged one passes for a push. */
#include <fcntl.h>
#include <string.h>

#include "base/file.h"
#include "export/push.h"
#include "fuzz.h"

static char folder[] = "/tmp/wick-fuzz-XXXXXX";

static void remove_folder(void)
{
	rmdir(folder);
}

FUZZ(data, size)
{
	static int dir_fd = -1;
	if (dir_fd < 0) {
		require(mkdtemp(folder) && !atexit(remove_folder));
		dir_fd = open(folder, O_RDONLY | O_DIRECTORY);
	}
	CLEANUP(push_drop) struct push push = { .service = "api" };
	buffer_append(&push.message, data, size);
	if (push_parse_file_name(push.message.data, &push.key))
		require(strcmp(push_file_name(push.key).text, push.message.data) == 0);
	struct push_name name = push_file_name(push.key);

	CLEANUP(push_drop) struct push loaded = { 0 };
	require(!push_save(dir_fd, &push) && !push_load(dir_fd, push.key, &loaded));
	require(loaded.message.len == size && memcmp(loaded.message.data, data, size) == 0);

	CLEANUP(fd_drop) int fd = openat(dir_fd, name.text, O_WRONLY | O_TRUNC);
	CLEANUP(push_drop) struct push raw = { 0 };
	require(!file_write_all(fd, data, size));
	if (!push_load(dir_fd, push.key, &raw))
		require(push_file_size(&raw) == size);
	require(!unlinkat(dir_fd, name.text, 0));
	return 0;
}
