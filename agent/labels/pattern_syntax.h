#pragma once
#include "base/buffer.h"

/*
 * Appends to @out what @text, in RE2's syntax, is in PCRE2's. Returns NULL, or why RE2 would refuse
 * it. Mistakes that PCRE2 refuses too are left for it to find.
 */
const char *pattern_translate(const char *text, struct buffer *out);
