/* Scope-bound ownership. A function uses these or `goto`, not both. */
#pragma once
#include <dirent.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define CLEANUP(function) __attribute__((cleanup(function)))

/* Makes `type_drop` from `type_free`, which must accept NULL. */
#define DEFINE_DROP(type)                                   \
	static inline void type##_drop(struct type **owner) \
	{                                                   \
		type##_free(*owner);                        \
	}

/* Yields a pointer and clears the variable, handing ownership over. */
#define MOVE(pointer)                                   \
	({                                              \
		__typeof__(pointer) moved_ = (pointer); \
		(pointer) = NULL;                       \
		moved_;                                 \
	})

static inline int fd_move(int *fd)
{
	int moved = *fd;
	*fd = -1;
	return moved;
}

static inline void fd_drop(int *fd)
{
	int saved = errno;
	if (*fd >= 0)
		close(fd_move(fd));
	errno = saved;
}

static inline void memory_drop(void *owner)
{
	free(*(void **)owner);
}

static inline void stream_drop(FILE **stream)
{
	if (*stream)
		(void)fclose(*stream);
}

static inline void dir_drop(DIR **dir)
{
	if (*dir)
		closedir(*dir);
}
