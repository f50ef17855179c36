/* Numbers as people type and read them. Parsers return 0, -EINVAL or -ERANGE. */
#pragma once
#include <stdint.h>

int parse_count(const char *text, uint64_t *ret);
/* "500ms", "1.5s", "5m", "1h30m", "2d". A unit is required. */
int parse_duration(const char *text, uint64_t *ret_ns);
/* "4096", "64MB", "1.5 GiB", in any case. KB counts 1000; KiB and K count 1024. */
int parse_size(const char *text, uint64_t *ret_bytes);

/* Returned by value, so that `format_size(n).text` serves as an argument. */
struct short_text {
	char text[32];
};

struct short_text format_duration(uint64_t ns);
struct short_text format_size(uint64_t bytes);
