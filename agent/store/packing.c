#include "store/packing.h"

#include <zstd.h>

#include "base/alloc.h"
#include "base/cleanup.h"

#define COMPRESSION_LEVEL 1

void pack_number(struct buffer *out, uint64_t number)
{
	char *at = buffer_reserve(out, 10);
	for (; number >= 0x80; number >>= 7)
		*at++ = (char)(number | 0x80);
	*at++ = (char)number;
	buffer_truncate(out, at - out->data);
}

void pack_string(struct buffer *out, const char *text)
{
	buffer_append(out, text, strlen(text) + 1);
}

void pack_compress(struct buffer *bytes)
{
	CLEANUP(buffer_drop) struct buffer plain = *bytes;
	*bytes = (struct buffer){ 0 };
	size_t len = ZSTD_compressBound(plain.len);
	ZSTD_CCtx *context = ZSTD_createCCtx();
	if (context) {
		ZSTD_CCtx_setParameter(context, ZSTD_c_compressionLevel, COMPRESSION_LEVEL);
		ZSTD_CCtx_setParameter(context, ZSTD_c_checksumFlag, 1);
		len = ZSTD_compress2(context, buffer_reserve(bytes, len), len, plain.data,
				     plain.len);
	}
	if (!context || ZSTD_isError(len))
		run_out_of_memory();
	ZSTD_freeCCtx(context);
	buffer_truncate(bytes, len);
	buffer_shrink(bytes);
}

void unpacker_drop(struct unpacker *unpacker)
{
	ZSTD_freeDCtx(MOVE(unpacker->context));
}

bool unpack_frame(struct unpacker *unpacker, struct cursor frame, struct buffer *out)
{
	if (!unpacker->context && !(unpacker->context = ZSTD_createDCtx()))
		run_out_of_memory();
	out->len = 0;
	/* The values that stand for "unknown" and "error" are huge. */
	uint64_t len = ZSTD_getFrameContentSize(frame.data, frame.len);
	if (len > MAX_UNPACKED_SIZE ||
	    ZSTD_decompressDCtx(unpacker->context, buffer_reserve(out, len), len, frame.data,
				frame.len) != len)
		return false;
	buffer_truncate(out, len);
	return true;
}
