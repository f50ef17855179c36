#include "runtime/perf_map/entries.h"

#include <ctype.h>

#include "base/cleanup.h"

/* Lookups go through these one by one. */
#define MAX_RECENT 2048

static bool is_next(const struct cursor *text, const char *choices)
{
	return cursor_left(text) && text->data[text->at] && strchr(choices, text->data[text->at]);
}

static bool skip_blanks(struct cursor *text)
{
	size_t start = text->at;
	while (is_next(text, " \t"))
		text->at++;
	return text->at > start;
}

/* A number and the blanks after it. */
static bool take_number(struct cursor *text, uint64_t *ret)
{
	if (cursor_left(text) > 2 && text->data[text->at] == '0' &&
	    tolower(text->data[text->at + 1]) == 'x')
		text->at += 2;
	size_t start = text->at;
	for (*ret = 0; cursor_left(text) && isxdigit(text->data[text->at]); text->at++) {
		int digit = tolower(text->data[text->at]);
		if (*ret >> 60)
			return false;
		*ret = *ret << 4 | (isdigit(digit) ? digit - '0' : digit - 'a' + 10);
	}
	return text->at > start && skip_blanks(text);
}

bool perf_line_parse(struct cursor text, struct perf_line *ret)
{
	while (text.len && isspace(text.data[text.len - 1]))
		text.len--;
	skip_blanks(&text);
	uint64_t start, size;
	if (!take_number(&text, &start) || !take_number(&text, &size) || !size ||
	    size > UINT32_MAX || start + size < start)
		return false;
	*ret = (struct perf_line){ start, size, cursor_slice(&text, cursor_left(&text)) };
	return ret->name.len && !memchr(ret->name.data, 0, ret->name.len);
}

void perf_entries_drop(struct perf_entries *entries)
{
	vec_free(&entries->settled);
	vec_free(&entries->recent);
}

static uint64_t end_of(const struct perf_entry *entry)
{
	return entry->start + entry->size;
}

/* Both are ascending and apart, and so is the result. Takes both. */
static perf_entry_list overlay(perf_entry_list older, perf_entry_list newer)
{
	perf_entry_list out = { 0 };
	vec_reserve(&out, older.len + newer.len);
	uint64_t done = 0;
	size_t next = 0;
	for (size_t i = 0; i <= newer.len; i++) {
		uint64_t gap_end = i < newer.len ? newer.items[i].start : UINT64_MAX;
		for (; next < older.len && older.items[next].start < gap_end; next++) {
			const struct perf_entry *old = &older.items[next];
			uint64_t start = MAX(old->start, done), end = MIN(end_of(old), gap_end);
			if (start < end)
				vec_push(&out, { start, end - start, old->place });
			if (end_of(old) > gap_end)
				break;
		}
		if (i < newer.len) {
			vec_push(&out, newer.items[i]);
			done = end_of(&newer.items[i]);
		}
	}
	vec_free(&older);
	vec_free(&newer);
	return out;
}

/* A merge sort, in which the newer side covers the older. */
static perf_entry_list flatten(const struct perf_entry *entries, size_t count)
{
	perf_entry_list runs[sizeof(size_t) * 8], result = { 0 };
	size_t nr_runs = 0;
	for (size_t i = 0; i < count; i++) {
		perf_entry_list run = { 0 };
		vec_push(&run, entries[i]);
		for (size_t bits = i; bits & 1; bits >>= 1)
			run = overlay(runs[--nr_runs], run);
		runs[nr_runs++] = run;
	}
	while (nr_runs)
		result = overlay(runs[--nr_runs], result);
	return result;
}

static size_t count_from(const perf_entry_list *list, uint32_t place)
{
	size_t count = 0;
	VEC_EACH(entry, list)
		count += entry->place >= place;
	return count;
}

/* What an entry had covered is gone already, so forgetting it brings back no older name. */
static void forget_oldest(perf_entry_list *list, size_t limit)
{
	uint32_t newest_lost = 0;
	for (uint32_t step = 1U << 31; step; step >>= 1)
		if (count_from(list, newest_lost + step) > limit)
			newest_lost += step;
	size_t kept = 0;
	VEC_EACH(entry, list)
		if (entry->place > newest_lost)
			list->items[kept++] = *entry;
	list->len = kept;
}

static bool settle(struct perf_entries *entries, size_t count, size_t limit)
{
	perf_entry_list *settled = &entries->settled, *recent = &entries->recent, rest = { 0 };
	*settled = overlay(*settled, flatten(recent->items, count));
	for (size_t i = count; i < recent->len; i++)
		vec_push(&rest, recent->items[i]);
	vec_free(recent);
	*recent = rest;
	bool fits = settled->len <= limit;
	if (!fits)
		forget_oldest(settled, limit);
	settled->cap = settled->len + 1;
	settled->items = must_realloc(settled->items, settled->cap, sizeof(*settled->items));
	return fits;
}

bool perf_entries_add(struct perf_entries *entries, struct perf_entry entry, size_t limit)
{
	vec_push(&entries->recent, entry);
	/* In proportion, so that a large file is not merged over and over. */
	return entries->recent.len <= MAX_RECENT + entries->settled.len / 4 ||
	       perf_entries_tidy(entries, limit);
}

bool perf_entries_tidy(struct perf_entries *entries, size_t limit)
{
	return entries->recent.len <= MAX_RECENT ||
	       settle(entries, entries->recent.len - MAX_RECENT / 2, limit);
}

static int compare_address(const void *key, const void *item)
{
	uint64_t address = *(const uint64_t *)key;
	const struct perf_entry *entry = item;
	return address < entry->start ? -1 : address >= end_of(entry);
}

const struct perf_entry *perf_entries_find(const struct perf_entries *entries, uint64_t address,
					   uint64_t before)
{
	const struct perf_entry *later = NULL, *settled = NULL;
	for (size_t i = entries->recent.len; i--;) {
		const struct perf_entry *entry = &entries->recent.items[i];
		if (address - entry->start >= entry->size)
			continue;
		if (entry->place < before)
			return entry;
		later = entry;
	}
	if (entries->settled.len)
		settled = bsearch(&address, entries->settled.items, entries->settled.len,
				  sizeof(*settled), compare_address);
	return settled ? settled : later;
}
