#pragma once
#include "base/buffer.h"

/* Both append to @out. Decoding stops at the first character outside the alphabet. */
void base64_encode(const void *bytes, size_t len, struct buffer *out);
void base64_decode(const char *text, struct buffer *out);
