#include "base/gzip.h"

#include <errno.h>
#include <limits.h>
#include <string.h>

#define ZLIB_CONST
#include <zlib.h>

#include "base/alloc.h"

#define GZIP_WINDOW_BITS (MAX_WBITS + 16)
#define STEP (64 * KIB)

static void *allocate(void *context, unsigned count, unsigned size)
{
	return must_realloc(NULL, count, size);
}

bool gzip_detect(const void *bytes, size_t len)
{
	return len >= 2 && memcmp(bytes, "\x1f\x8b", 2) == 0;
}

/* Gives the stream its next input and fresh room at the end of @out. */
static void refill(z_stream *stream, const Bytef *input_end, struct buffer *out)
{
	stream->avail_in = MIN((size_t)(input_end - stream->next_in), UINT_MAX);
	stream->next_out = (Bytef *)buffer_reserve(out, STEP);
	stream->avail_out = STEP;
}

void gzip_compress(const void *bytes, size_t len, struct buffer *out)
{
	z_stream stream = { .next_in = bytes, .zalloc = allocate };
	deflateInit2(&stream, Z_BEST_SPEED, Z_DEFLATED, GZIP_WINDOW_BITS, 8, Z_DEFAULT_STRATEGY);
	for (int status = Z_OK; status == Z_OK;) {
		refill(&stream, (const Bytef *)bytes + len, out);
		status = deflate(&stream, stream.avail_in < UINT_MAX ? Z_FINISH : Z_NO_FLUSH);
		buffer_truncate(out, out->len + STEP - stream.avail_out);
	}
	deflateEnd(&stream);
}

int gzip_expand(const void *bytes, size_t len, size_t limit, struct buffer *out)
{
	z_stream stream = { .next_in = bytes, .zalloc = allocate };
	inflateInit2(&stream, GZIP_WINDOW_BITS);
	size_t start = out->len;
	int status = Z_OK;
	while (status == Z_OK && out->len - start <= limit) {
		refill(&stream, (const Bytef *)bytes + len, out);
		status = inflate(&stream, Z_NO_FLUSH);
		buffer_truncate(out, out->len + STEP - stream.avail_out);
		if (status == Z_STREAM_END && gzip_detect(stream.next_in, stream.avail_in))
			status = inflateReset(&stream);
	}
	inflateEnd(&stream);
	if (out->len - start > limit)
		return -EFBIG;
	if (status == Z_STREAM_END)
		return 0;
	return status == Z_BUF_ERROR ? -ENODATA : -EBADMSG;
}
