#pragma once
#include <stdbool.h>

#include "base/buffer.h"

bool gzip_detect(const void *bytes, size_t len);

/* Appends to @out. */
void gzip_compress(const void *bytes, size_t len, struct buffer *out);

/* Appends to @out. -ENODATA if cut short, -EBADMSG if damaged, -EFBIG past @limit bytes. */
int gzip_expand(const void *bytes, size_t len, size_t limit, struct buffer *out);
