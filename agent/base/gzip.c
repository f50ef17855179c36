#include "base/gzip.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include <libdeflate.h>
#define ZLIB_CONST
#include <zlib.h>

#include "base/alloc.h"
#include "base/thread.h"

#define WITH_GZIP_HEADER 16
#define MEMORY_LEVEL 7
#define STEP (64 * KIB)
#define PIECE MIB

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

struct gzip_writer {
	z_stream stream;
	struct buffer *out;
	struct buffer piece; /* The thread's, with the stream and `out`, while it is busy. */
	pthread_t thread;
	bool is_busy;
};

struct gzip_writer *gzip_writer_new(struct buffer *out)
{
	struct gzip_writer *writer = NEW(struct gzip_writer);
	*writer = (struct gzip_writer){ { .zalloc = allocate }, out };
	return writer;
}

static void start_stream(z_stream *stream)
{
	deflateInit2(stream, Z_BEST_SPEED, Z_DEFLATED, MAX_WBITS + WITH_GZIP_HEADER, MEMORY_LEVEL,
		     Z_DEFAULT_STRATEGY);
	/* Level 1, but with one candidate for each match. In a profile the nearest is as good as
	 * any. */
	deflateTune(stream, 4, 4, 8, 1);
}

static void compress_bytes(struct gzip_writer *writer, const void *bytes, size_t len, int flush)
{
	z_stream *stream = &writer->stream;
	if (!stream->state)
		start_stream(stream);
	stream->next_in = bytes;
	for (int status = Z_OK; status == Z_OK;) {
		refill(stream, (const Bytef *)bytes + len, writer->out);
		status = deflate(stream, stream->avail_in < UINT_MAX ? flush : Z_NO_FLUSH);
		buffer_truncate(writer->out, writer->out->len + STEP - stream->avail_out);
	}
}

static void *compress_piece(void *context)
{
	struct gzip_writer *writer = context;
	compress_bytes(writer, writer->piece.data, writer->piece.len, Z_NO_FLUSH);
	return NULL;
}

static void await_piece(struct gzip_writer *writer)
{
	if (writer->is_busy)
		pthread_join(writer->thread, NULL);
	writer->is_busy = false;
}

void gzip_writer_offer(struct gzip_writer *writer, struct buffer *plain)
{
	if (plain->len < PIECE)
		return;
	await_piece(writer);
	struct buffer spent = writer->piece;
	writer->piece = *plain;
	*plain = spent;
	buffer_truncate(plain, 0);
	writer->is_busy = !thread_start("wick-gzip", compress_piece, writer, &writer->thread);
	if (!writer->is_busy)
		compress_piece(writer);
}

void gzip_writer_finish(struct gzip_writer *writer, const void *bytes, size_t len)
{
	await_piece(writer);
	if (writer->stream.state)
		compress_bytes(writer, bytes, len, Z_FINISH);
	else
		gzip_compress(bytes, len, writer->out);
	deflateEnd(&writer->stream);
	buffer_drop(&writer->piece);
	free(writer);
}

/* libdeflate is the quicker, but takes its input only in one piece. */
void gzip_compress(const void *bytes, size_t len, struct buffer *out)
{
	struct libdeflate_compressor *compressor = libdeflate_alloc_compressor(Z_BEST_SPEED);
	if (!compressor)
		run_out_of_memory();
	size_t room = libdeflate_gzip_compress_bound(compressor, len);
	char *end = buffer_reserve(out, room);
	buffer_truncate(out,
			out->len + libdeflate_gzip_compress(compressor, bytes, len, end, room));
	libdeflate_free_compressor(compressor);
}

int gzip_expand(const void *bytes, size_t len, size_t limit, struct buffer *out)
{
	z_stream stream = { .next_in = bytes, .zalloc = allocate };
	inflateInit2(&stream, MAX_WBITS + WITH_GZIP_HEADER);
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
