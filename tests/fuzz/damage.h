/* For readers that search a process: bytes at random would never look like what they seek. */
#pragma once
#include "base/cursor.h"

/* Each 10 bytes name one of @words and give its new value. */
static inline void damage_words(struct cursor bytes, uint64_t *words, size_t nr_words)
{
	while (cursor_left(&bytes) >= 10) {
		size_t at = cursor_u16(&bytes) % nr_words;
		words[at] = cursor_u64(&bytes);
	}
}
