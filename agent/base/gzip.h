#pragma once
#include <stdbool.h>

#include "base/buffer.h"

bool gzip_detect(const void *bytes, size_t len);

/* Appends to @out. */
void gzip_compress(const void *bytes, size_t len, struct buffer *out);

/* Compresses on a second thread while its caller makes more. @out is the writer's until the end. */
struct gzip_writer;
struct gzip_writer *gzip_writer_new(struct buffer *out);
/* Takes the bytes of @plain, which is then empty, if they are enough to be worth it. */
void gzip_writer_offer(struct gzip_writer *writer, struct buffer *plain);
/* Takes the last bytes, and frees the writer. */
void gzip_writer_finish(struct gzip_writer *writer, const void *bytes, size_t len);

/* Appends to @out. -ENODATA if cut short, -EBADMSG if damaged, -EFBIG past @limit bytes. */
int gzip_expand(const void *bytes, size_t len, size_t limit, struct buffer *out);
