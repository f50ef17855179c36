/* Stored blobs are LEB128 numbers and NUL-terminated strings, in a zstd frame with a checksum. */
#pragma once
#include "base/buffer.h"
#include "base/cursor.h"

#define MAX_UNPACKED_SIZE (256 * MIB)

/* Starts as zeros. It is kept between frames: making one takes longer than reading a small frame.
 */
struct unpacker {
	struct ZSTD_DCtx_s *context;
};

void pack_number(struct buffer *out, uint64_t number);
void pack_string(struct buffer *out, const char *text);

/* Replaces @bytes by their frame. */
void pack_compress(struct buffer *bytes);
/* Replaces what @out holds. False if the frame is damaged. */
bool unpack_frame(struct unpacker *unpacker, struct cursor frame, struct buffer *out);
void unpacker_drop(struct unpacker *unpacker);

static inline uint64_t unpack_number(struct cursor *in)
{
	if (in->at < in->len && in->data[in->at] < 0x80)
		return in->data[in->at++];
	return cursor_uleb128(in);
}

/* A number that must be under @limit. */
static inline uint32_t unpack_below(struct cursor *in, uint64_t limit)
{
	uint64_t number = unpack_number(in);
	if (number < limit && number <= UINT32_MAX)
		return number;
	cursor_fail(in);
	return 0;
}

/* How many things follow, each of at least a byte. */
static inline uint32_t unpack_count(struct cursor *in)
{
	return unpack_below(in, cursor_left(in));
}
