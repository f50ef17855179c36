#include "base/text.h"

#include <stdint.h>
#include <stdio.h>
#include <string.h>

/* The length of the character at @text, or 0 if it is invalid or NUL. */
static size_t decode_character(const char *text, size_t len, uint32_t *ret)
{
	static const uint32_t smallest[] = { 0, 1, 0x80, 0x800, 0x10000 };
	uint8_t first = *text;
	size_t size = first < 0x80 ? 1 : (size_t)__builtin_clz(~((uint32_t)first << 24));
	if ((first & 0xc0) == 0x80 || size > 4 || size > len)
		return 0;
	uint32_t code = size == 1 ? first : first & (0x7fU >> size);
	for (size_t i = 1; i < size; i++) {
		if ((text[i] & 0xc0) != 0x80)
			return 0;
		code = code << 6 | (text[i] & 0x3f);
	}
	if (code < smallest[size] || code > 0x10ffff || (code >= 0xd800 && code <= 0xdfff))
		return 0;
	*ret = code;
	return size;
}

size_t text_valid_prefix(const char *text, size_t len)
{
	size_t at = 0;
	while (at < len) {
		if ((int8_t)text[at] > 0) {
			at++;
			continue;
		}
		uint32_t code;
		size_t size = decode_character(text + at, len - at, &code);
		if (!size)
			break;
		at += size;
	}
	return at;
}

void text_append_valid(struct buffer *out, const char *text, size_t len)
{
	for (;;) {
		size_t valid = text_valid_prefix(text, len);
		buffer_append(out, text, valid);
		if (valid == len)
			return;
		buffer_append_text(out, "\xef\xbf\xbd");
		text += valid + 1;
		len -= valid + 1;
	}
}

void text_append_character(struct buffer *out, uint32_t code)
{
	int nr_more = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
	uint8_t bytes[4] = { nr_more ? 0xff80 >> nr_more | code >> 6 * nr_more : code };
	for (int i = 1; i <= nr_more; i++)
		bytes[i] = 0x80 | (code >> 6 * (nr_more - i) & 0x3f);
	buffer_append(out, bytes, 1 + nr_more);
}

static bool steers_terminal(uint32_t code)
{
	bool reorders = (code >= 0x202a && code <= 0x202e) || (code >= 0x2066 && code <= 0x2069);
	return code < 0x20 || (code >= 0x7f && code < 0xa0) || reorders;
}

char *text_printable(char *out, size_t size, const char *text)
{
	size_t used = 0;
	for (const char *end = text + strlen(text); text < end && used + 4 < size;) {
		uint32_t code;
		size_t len = decode_character(text, end - text, &code);
		if (len && !steers_terminal(code)) {
			memcpy(out + used, text, len);
			used += len;
			text += len;
		} else {
			used += sprintf(out + used, "\\x%02x", (uint8_t)*text++);
		}
	}
	out[used] = '\0';
	return out;
}

bool text_starts_with(const char *text, const char *prefix)
{
	return strncmp(text, prefix, strlen(prefix)) == 0;
}

bool text_starts_with_any(const char *text, const char *const *prefixes, size_t count)
{
	for (size_t i = 0; i < count; i++)
		if (text_starts_with(text, prefixes[i]))
			return true;
	return false;
}

bool text_ends_with(const char *text, const char *suffix)
{
	size_t len = strlen(text), suffix_len = strlen(suffix);
	return len >= suffix_len && strcmp(text + len - suffix_len, suffix) == 0;
}

const char *text_base_name(const char *path)
{
	const char *slash = strrchr(path, '/');
	return slash ? slash + 1 : path;
}

char *text_hex(char *out, const void *bytes, size_t len)
{
	for (size_t i = 0; i < 2 * len; i++)
		out[i] = "0123456789abcdef"[((const unsigned char *)bytes)[i / 2] >>
						    (i % 2 ? 0 : 4) &
					    15];
	out[2 * len] = '\0';
	return out;
}
