#include "base/units.h"

#include <ctype.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/macros.h"

#define DIGITS "0123456789"

struct unit {
	const char *name;
	uint64_t scale;
};

/* Each list starts with the units that are printed, largest first, down to a scale of 1. */
static const struct unit durations[] = {
	{ "h", HOUR },		 { "m", MINUTE },
	{ "s", SECOND },	 { "ms", MILLISECOND },
	{ "us", 1000 },		 { "ns", 1 },
	{ "d", 24 * HOUR },	 { "w", 168 * HOUR },
	{ "sec", SECOND },	 { "second", SECOND },
	{ "seconds", SECOND },	 { "min", MINUTE },
	{ "mins", MINUTE },	 { "minute", MINUTE },
	{ "minutes", MINUTE },	 { "hour", HOUR },
	{ "hours", HOUR },	 { "day", 24 * HOUR },
	{ "days", 24 * HOUR },	 { "week", 168 * HOUR },
	{ "weeks", 168 * HOUR }, { NULL },
};
static const struct unit sizes[] = {
	{ "GiB", GIB },	      { "MiB", MIB },	 { "KiB", KIB }, { "B", 1 },	{ "", 1 },
	{ "GB", 1000000000 }, { "MB", 1000000 }, { "KB", 1000 }, { "G", GIB },	{ "M", MIB },
	{ "K", KIB },	      { "Gi", GIB },	 { "Mi", MIB },	 { "Ki", KIB }, { NULL },
};

int parse_count(const char *text, uint64_t *ret)
{
	if (!*text || text[strspn(text, DIGITS)])
		return -EINVAL;
	errno = 0;
	uint64_t value = strtoull(text, NULL, 10);
	if (errno)
		return -ERANGE;
	*ret = value;
	return 0;
}

/* Reads one number with its unit from *text, and adds it to *total. */
static int add_quantity(const char **text, const struct unit *units, long double *total)
{
	size_t number_len = strspn(*text, DIGITS ".");
	char *number_end;
	long double number = strtold(*text, &number_end);
	if (!number_len || number_end != *text + number_len)
		return -EINVAL;
	const char *name = number_end + strspn(number_end, " ");
	size_t len = 0;
	while (isalpha((unsigned char)name[len]))
		len++;
	for (const struct unit *unit = units; unit->name; unit++) {
		if (strlen(unit->name) != len || strncasecmp(unit->name, name, len) != 0)
			continue;
		*total += number * unit->scale;
		*text = name + len;
		return *total < (long double)INT64_MAX ? 0 : -ERANGE;
	}
	return -EINVAL;
}

int parse_duration(const char *text, uint64_t *ret_ns)
{
	long double total = 0;
	do {
		int err = add_quantity(&text, durations, &total);
		if (err)
			return err;
		text += *text == ' ' && text[1];
	} while (*text);
	*ret_ns = (uint64_t)(total + 0.5L);
	return 0;
}

int parse_size(const char *text, uint64_t *ret_bytes)
{
	long double total = 0;
	int err = add_quantity(&text, sizes, &total);
	if (err || *text)
		return err ? err : -EINVAL;
	*ret_bytes = (uint64_t)(total + 0.5L);
	return 0;
}

static struct short_text format_quantity(uint64_t value, const struct unit *unit)
{
	while (unit->scale > 1 && value < unit->scale)
		unit++;
	struct short_text out;
	double scaled = (double)value / (double)unit->scale;
	if (scaled >= 100)
		(void)snprintf(out.text, sizeof(out.text), "%.0f%s", scaled, unit->name);
	else
		(void)snprintf(out.text, sizeof(out.text), "%.3g%s", scaled, unit->name);
	return out;
}

struct short_text format_duration(uint64_t ns)
{
	return format_quantity(ns, durations);
}

struct short_text format_size(uint64_t bytes)
{
	return format_quantity(bytes, sizes);
}
