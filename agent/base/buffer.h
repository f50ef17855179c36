/* Growing bytes. All zeros is an empty buffer. Once written, a NUL follows the last byte. */
#pragma once
#include <stddef.h>
#include <stdint.h>

#include "base/macros.h"

struct buffer {
	char *data;
	size_t len, cap;
};

/* Room for @extra more bytes, which count once buffer_truncate() sets the new length. */
char *buffer_reserve(struct buffer *buffer, size_t extra);
void buffer_truncate(struct buffer *buffer, size_t len);
void buffer_append(struct buffer *buffer, const void *bytes, size_t len);
void buffer_append_text(struct buffer *buffer, const char *text);
PRINTF_LIKE(2) void buffer_format(struct buffer *buffer, const char *format, ...);
/* In decimal, ten times as fast as buffer_format(). */
void buffer_append_number(struct buffer *buffer, int64_t number);
/* Gives back the spare room of a buffer that is going to be kept. */
void buffer_shrink(struct buffer *buffer);
void buffer_drop(struct buffer *buffer);
