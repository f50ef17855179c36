/* Functions line by line, beside their source text where it can be found. */
#include <inttypes.h>
#include <string.h>

#include "base/text.h"
#include "base/vec.h"
#include "view/filter.h"
#include "view/source_text.h"
#include "view/table.h"
#include "view/values.h"
#include "view/view.h"

#define CONTEXT_LINES 3
#define MAX_TEXT_SHOWN 512
#define WHOLE_FUNCTION UINT32_MAX /* In place of a line: the sum, which sorts last. */

struct place {
	uint32_t name, file, line;
};

struct line_cost {
	struct place place;
	uint32_t counted_in; /* The last sample, plus one: recursion must not count twice. */
	int64_t flat, cumulative;
};

struct listing {
	const struct profile *profile;
	const struct view_options *options;
	struct intern places;
	VEC(struct line_cost) costs;
};

/* The costs of one function in one file, by line. Its sum follows them. */
struct listed_function {
	const struct line_cost *first, *sum;
};

static void charge(struct listing *listing, struct place place, uint32_t sample, bool is_leaf)
{
	int64_t value = profile_values(listing->profile, sample)[listing->profile->default_type];
	uint32_t id = intern_add(&listing->places, &place, sizeof(place));
	if (id == listing->costs.len)
		vec_push(&listing->costs, { place });
	struct line_cost *cost = &listing->costs.items[id];
	if (is_leaf)
		cost->flat = saturating_sum(cost->flat, value);
	if (cost->counted_in != sample + 1)
		cost->cumulative = saturating_sum(cost->cumulative, value);
	cost->counted_in = sample + 1;
}

static void count_sample(struct listing *listing, const bool *matches, uint32_t sample)
{
	const struct profile *profile = listing->profile;
	size_t len;
	const uint32_t *stack = profile_stack(profile, profile_sample(profile, sample).stack, &len);
	for (size_t depth = 0; depth < len; depth++) {
		const struct location *location = profile_location(profile, stack[depth]);
		for (size_t i = 0; i < location->nr_lines; i++) {
			const struct line *line = &location->lines[i];
			if (!matches[line->function])
				continue;
			const struct function *function = profile_function(profile, line->function);
			struct place place = { function->name, function->file, WHOLE_FUNCTION };
			charge(listing, place, sample, !depth && !i);
			place.line = line->number < INT32_MAX ? line->number : 0;
			charge(listing, place, sample, !depth && !i);
		}
	}
}

static int compare_places(const void *left, const void *right)
{
	const struct place *a = left, *b = right;
	return COMPARE(a->name, b->name) ?: COMPARE(a->file, b->file) ?: COMPARE(a->line, b->line);
}

static int compare_functions(const void *left, const void *right, void *order)
{
	const struct line_cost *a = ((const struct listed_function *)left)->sum;
	const struct line_cost *b = ((const struct listed_function *)right)->sum;
	int by_flat = *(const enum sort_order *)order == SORT_FLAT ? COMPARE(b->flat, a->flat) : 0;
	return by_flat ?: COMPARE(b->cumulative, a->cumulative) ?: compare_places(a, b);
}

static void print_row(const struct profile *profile, const struct line_cost *cost,
		      const char *label, const char *text, struct buffer *out)
{
	const struct short_text none = { "." };
	buffer_format(out, "%10s %10s %7s%s%s\n",
		      (cost && cost->flat ? format_value(profile, cost->flat) : none).text,
		      (cost ? format_value(profile, cost->cumulative) : none).text, label,
		      *text ? "  " : "", text);
}

static void print_lines(const struct profile *profile, const struct listed_function *function,
			struct source_text *source, struct buffer *out)
{
	uint32_t context = source->nr_lines ? CONTEXT_LINES : 0, shown = 0;
	for (const struct line_cost *cost = function->first; cost < function->sum; cost++) {
		uint32_t line = cost->place.line;
		if (!line) {
			print_row(profile, cost, "?", "(no line is known)", out);
			continue;
		}
		uint32_t from = MAX(line - MIN(context, line - 1), shown + 1);
		uint32_t to = MAX(MIN(line + context, source->nr_lines), line);
		if (context && shown && from > shown + 1)
			buffer_format(out, "%29s\n", "...");
		for (uint32_t at = from; at <= to && at < cost[1].place.line; shown = at++) {
			char number[16], text[MAX_TEXT_SHOWN];
			(void)snprintf(number, sizeof(number), "%" PRIu32, at);
			print_row(profile, at == line ? cost : NULL, number,
				  source_text_line(source, at, text, sizeof(text)), out);
		}
	}
}

static void print_function(const struct listing *listing, const struct listed_function *function,
			   int64_t total, struct buffer *out)
{
	const struct profile *profile = listing->profile;
	const struct line_cost *sum = function->sum;
	const char *path = profile_string(profile, sum->place.file);
	char name[MAX_TEXT_SHOWN], file[MAX_TEXT_SHOWN];
	text_printable(name, sizeof(name), profile_string(profile, sum->place.name));
	buffer_format(out, "%s%s%s\n", name, *path ? " in " : "",
		      text_printable(file, sizeof(file), path));
	buffer_format(out, "  flat %s (%.2f%%), cum %s (%.2f%%)\n",
		      format_value(profile, sum->flat).text, percent(sum->flat, total),
		      format_value(profile, sum->cumulative).text, percent(sum->cumulative, total));
	if (!*path) {
		buffer_append_text(out,
				   "  No lines: build it with -g, or install its debug package, "
				   "and record again.\n\n");
		return;
	}
	CLEANUP(source_text_drop) struct source_text source = { 0 };
	if (!source_text_load(path, listing->options->source_dir, &source))
		buffer_append_text(out, "  Its source is not here; give --source-dir.\n");
	buffer_format(out, "%10s %10s %7s\n", "flat", "cum", "line");
	print_lines(profile, function, &source, out);
	buffer_append_text(out, "\n");
}

void view_listing(const struct profile *profile, const struct view_options *options,
		  struct buffer *out)
{
	struct listing listing = { profile, options };
	CLEANUP(memory_drop) bool *matches = match_functions(profile, options->list);
	for (uint32_t sample = 0; sample < profile_nr_samples(profile); sample++)
		if (profile_values(profile, sample)[profile->default_type])
			count_sample(&listing, matches, sample);
	intern_drop(&listing.places);
	vec_sort(&listing.costs, compare_places);

	CLEANUP(vec_drop) VEC(struct listed_function) functions = { 0 };
	vec_reserve(&functions, 1);
	const struct line_cost *first = listing.costs.items;
	VEC_EACH(cost, &listing.costs) {
		if (cost->place.line == WHOLE_FUNCTION) {
			vec_push(&functions, { first, cost });
			first = cost + 1;
		}
	}
	qsort_r(functions.items, functions.len, sizeof(*functions.items), compare_functions,
		(void *)&options->sort);
	int64_t total = profile_total(profile, profile->default_type);
	size_t nr_shown = rows_shown(options, functions.len);
	for (size_t i = 0; i < nr_shown; i++)
		print_function(&listing, &functions.items[i], total, out);
	if (nr_shown < functions.len)
		buffer_format(out, "(%zu more; give --rows 0 for all)\n", functions.len - nr_shown);
	vec_free(&listing.costs);
}
