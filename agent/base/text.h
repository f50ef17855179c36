/* Text from outside: names in files, in processes and in profiles. */
#pragma once
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/buffer.h"

/* The length of the longest prefix that is whole, valid UTF-8 with no NUL. */
size_t text_valid_prefix(const char *text, size_t len);

/* Appends @text with U+FFFD in place of each byte that is not valid UTF-8. */
void text_append_valid(struct buffer *out, const char *text, size_t len);
/* Appends the UTF-8 form of a code point. */
void text_append_character(struct buffer *out, uint32_t code);

/* Copies what fits of @text, with \xNN for control characters and invalid bytes. Returns @out. */
char *text_printable(char *out, size_t size, const char *text);

bool text_starts_with(const char *text, const char *prefix);
bool text_starts_with_any(const char *text, const char *const *prefixes, size_t count);
bool text_ends_with(const char *text, const char *suffix);

/* What follows the last slash. */
const char *text_base_name(const char *path);

/* Writes 2 * @len digits and a NUL. Returns @out. */
char *text_hex(char *out, const void *bytes, size_t len);
