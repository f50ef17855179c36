#include "base/base64.h"

#include <stdint.h>
#include <string.h>

static const char alphabet[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";

void base64_encode(const void *bytes, size_t len, struct buffer *out)
{
	for (size_t at = 0; at < len; at += 3) {
		uint8_t group[3] = { 0 };
		size_t used = MIN(len - at, sizeof(group));
		memcpy(group, (const char *)bytes + at, used);
		uint32_t bits = group[0] << 16 | group[1] << 8 | group[2];
		for (size_t i = 0; i < 4; i++)
			buffer_append(out, i <= used ? &alphabet[bits >> (18 - 6 * i) & 63] : "=",
				      1);
	}
}

void base64_decode(const char *text, struct buffer *out)
{
	uint32_t bits = 0, nr_bits = 0;
	for (const char *digit; *text && (digit = strchr(alphabet, *text)); text++) {
		bits = bits << 6 | (uint32_t)(digit - alphabet);
		nr_bits += 6;
		if (nr_bits >= 8) {
			nr_bits -= 8;
			buffer_append(out, &(uint8_t){ bits >> nr_bits }, 1);
		}
	}
}
