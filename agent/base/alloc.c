#include "base/alloc.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/log.h"

void run_out_of_memory(void)
{
	log_error("out of memory");
	_exit(EXIT_FAILURE);
}

static void *checked(void *memory)
{
	if (!memory)
		run_out_of_memory();
	return memory;
}

void *must_calloc(size_t count, size_t size)
{
	return checked(calloc(MAX(count, 1), MAX(size, 1)));
}

void *must_realloc(void *memory, size_t count, size_t size)
{
	return checked(reallocarray(memory, MAX(count, 1), MAX(size, 1)));
}

void *must_copy(const void *memory, size_t size)
{
	void *copy = must_realloc(NULL, 1, size);
	return size ? memcpy(copy, memory, size) : copy;
}

char *must_strdup(const char *text)
{
	return checked(strdup(text));
}

char *must_format(const char *format, ...)
{
	va_list args;
	va_start(args, format);
	char *text;
	int len = vasprintf(&text, format, args);
	va_end(args);
	return checked(len < 0 ? NULL : text);
}
