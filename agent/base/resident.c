#include "base/resident.h"

#include <fcntl.h>
#include <string.h>

#include "base/cleanup.h"

uint64_t resident_bytes(pid_t pid)
{
	char path[32], text[128] = "";
	(void)snprintf(path, sizeof(path), "/proc/%d/statm", pid);
	CLEANUP(fd_drop) int fd = open(path, O_RDONLY | O_CLOEXEC);
	const char *second = read(fd, text, sizeof(text) - 1) > 0 ? strchr(text, ' ') : NULL;
	return second ? strtoull(second, NULL, 10) * getpagesize() : 0;
}
