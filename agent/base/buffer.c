#include "base/buffer.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "base/vec.h"

char *buffer_reserve(struct buffer *buffer, size_t extra)
{
	buffer->data = vec_grown(buffer->data, &buffer->cap, buffer->len + extra + 1, 1);
	return buffer->data + buffer->len;
}

void buffer_truncate(struct buffer *buffer, size_t len)
{
	buffer_reserve(buffer, 0);
	buffer->len = len;
	buffer->data[len] = '\0';
}

void buffer_append(struct buffer *buffer, const void *bytes, size_t len)
{
	char *end = buffer_reserve(buffer, len);
	if (len)
		memcpy(end, bytes, len);
	end[len] = '\0';
	buffer->len += len;
}

void buffer_append_text(struct buffer *buffer, const char *text)
{
	buffer_append(buffer, text, strlen(text));
}

void buffer_format(struct buffer *buffer, const char *format, ...)
{
	va_list args;
	va_start(args, format);
	int len = vsnprintf(NULL, 0, format, args);
	va_end(args);
	if (len < 0)
		return;
	va_start(args, format);
	buffer->len += vsnprintf(buffer_reserve(buffer, len), (size_t)len + 1, format, args);
	va_end(args);
}

void buffer_append_number(struct buffer *buffer, int64_t number)
{
	char digits[24], *at = digits + sizeof(digits);
	uint64_t rest = number < 0 ? -(uint64_t)number : (uint64_t)number;
	do
		*--at = (char)('0' + rest % 10);
	while (rest /= 10);
	if (number < 0)
		*--at = '-';
	buffer_append(buffer, at, digits + sizeof(digits) - at);
}

void buffer_shrink(struct buffer *buffer)
{
	buffer->cap = buffer->len + 1;
	buffer->data = must_realloc(buffer->data, buffer->cap, 1);
}

void buffer_drop(struct buffer *buffer)
{
	free(buffer->data);
	*buffer = (struct buffer){ 0 };
}
