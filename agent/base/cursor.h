/*
 * Reads foreign little-endian bytes. A read past the end yields zero and sets `failed` for good,
 * so a parser may read a whole record and check once.
 */
#pragma once
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

struct cursor {
	const uint8_t *data;
	size_t len, at;
	bool failed;
};

static inline struct cursor cursor_over(const void *data, size_t len)
{
	return (struct cursor){ .data = data, .len = len };
}

static inline size_t cursor_left(const struct cursor *cursor)
{
	return cursor->len - cursor->at;
}

static inline void cursor_fail(struct cursor *cursor)
{
	cursor->failed = true;
	cursor->at = cursor->len;
}

static inline void cursor_seek(struct cursor *cursor, uint64_t at)
{
	if (cursor->failed || at > cursor->len)
		cursor_fail(cursor);
	else
		cursor->at = at;
}

/* Steps over @len bytes and returns them, or NULL. */
static inline const uint8_t *cursor_take(struct cursor *cursor, uint64_t len)
{
	if (cursor->failed || !cursor->data || len > cursor_left(cursor)) {
		cursor_fail(cursor);
		return NULL;
	}
	cursor->at += len;
	return cursor->data + cursor->at - len;
}

/* Steps over @len bytes and returns a cursor over just those. */
static inline struct cursor cursor_slice(struct cursor *cursor, uint64_t len)
{
	const uint8_t *bytes = cursor_take(cursor, len);
	return (struct cursor){ .data = bytes, .len = bytes ? len : 0, .failed = !bytes };
}

/* An unsigned number of up to 8 bytes. */
static inline uint64_t cursor_uint(struct cursor *cursor, size_t size)
{
	uint64_t value = 0;
	const uint8_t *bytes = cursor_take(cursor, size <= sizeof(value) ? size : UINT64_MAX);
	if (bytes)
		memcpy(&value, bytes, size);
	return value;
}

static inline uint8_t cursor_u8(struct cursor *cursor)
{
	return cursor_uint(cursor, 1);
}

static inline uint16_t cursor_u16(struct cursor *cursor)
{
	return cursor_uint(cursor, 2);
}

static inline uint32_t cursor_u32(struct cursor *cursor)
{
	return cursor_uint(cursor, 4);
}

static inline uint64_t cursor_u64(struct cursor *cursor)
{
	return cursor_uint(cursor, 8);
}

static inline uint64_t cursor_leb128(struct cursor *cursor, bool is_signed)
{
	uint64_t value = 0;
	for (unsigned shift = 0; shift < 64; shift += 7) {
		uint8_t byte = cursor_u8(cursor);
		value |= (uint64_t)(byte & 0x7f) << shift;
		if (byte & 0x80)
			continue;
		if (is_signed && (byte & 0x40) && shift < 57)
			value |= UINT64_MAX << (shift + 7);
		return cursor->failed ? 0 : value;
	}
	cursor_fail(cursor);
	return 0;
}

static inline uint64_t cursor_uleb128(struct cursor *cursor)
{
	return cursor_leb128(cursor, false);
}

static inline int64_t cursor_sleb128(struct cursor *cursor)
{
	return (int64_t)cursor_leb128(cursor, true);
}

/* A NUL-terminated string; empty on failure. */
static inline const char *cursor_string(struct cursor *cursor)
{
	size_t left = cursor_left(cursor);
	size_t len = left ? strnlen((const char *)cursor->data + cursor->at, left) : 0;
	const char *text = (const char *)cursor_take(cursor, len + 1);
	return text ? text : "";
}
