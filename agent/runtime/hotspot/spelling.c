/* Java's names as people write them. */
#include "base/text.h"
#include "runtime/hotspot/hotspot.h"

#define LAMBDA "$$Lambda"
#define SURROGATE_PAIR_SIZE 6

/* Class files write a character past U+FFFF as two surrogates of three bytes each. */
static bool append_pair(struct buffer *out, const uint8_t *text, size_t len)
{
	if (len < SURROGATE_PAIR_SIZE || text[0] != 0xed || text[1] >> 4 != 0xa ||
	    text[3] != 0xed || text[4] >> 4 != 0xb)
		return false;
	uint32_t point = 0x10000 + ((text[1] & 0xf) << 16 | (text[2] & 0x3f) << 10 |
				    (text[4] & 0xf) << 6 | (text[5] & 0x3f));
	text_append_character(out, point);
	return true;
}

static void append_text(struct buffer *out, const char *text, size_t len, char separator)
{
	for (size_t at = 0; at < len;) {
		if (append_pair(out, (const uint8_t *)text + at, len - at)) {
			at += SURROGATE_PAIR_SIZE;
			continue;
		}
		buffer_append(out, text[at] == '/' ? &separator : &text[at], 1);
		at++;
	}
}

/* A hidden class ends in its address, and a lambda's in a serial: both differ from run to run. */
static size_t lasting_length(const char *class)
{
	const char *end = strstr(class, "+0x");
	end = end ? end : class + strlen(class);
	const char *lambda = strstr(class, LAMBDA "$");
	if (lambda) {
		const char *serial = lambda + strlen(LAMBDA);
		if (serial + 1 + strspn(serial + 1, "0123456789") == end)
			end = serial;
	}
	return end - class;
}

void hotspot_function_name(struct buffer *out, const char *class, const char *method)
{
	append_text(out, class, lasting_length(class), '.');
	buffer_append_text(out, ".");
	append_text(out, method, strlen(method), '/');
}

void hotspot_file_name(struct buffer *out, const char *class, const char *file)
{
	buffer_append_text(out, "");
	if (*file && !strchr(file, '/'))
		append_text(out, class, text_base_name(class) - class, '/');
	append_text(out, file, strlen(file), '/');
}
