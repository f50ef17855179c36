#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "base/text.h"
#include "view/values.h"
#include "view/view.h"

#define MAX_NAME_SHOWN 512

struct row {
	const char *name; /* NULL for a string that names no sampled function. */
	int64_t flat, cumulative;
	uint32_t counted_in; /* The last sample, plus one: recursion must not count twice. */
	bool is_kernel;
};

/* Rows go by name, with the kernel's apart: its `memcpy` is not libc's. */
static struct row *row_of(const struct profile *profile, struct row *rows,
			  const struct location *location, size_t line)
{
	uint32_t name = profile_function(profile, location->lines[line].function)->name;
	bool is_kernel = profile_is_kernel(profile, location);
	struct row *row = &rows[2 * (size_t)name + is_kernel];
	row->name = profile_string(profile, name);
	row->is_kernel = is_kernel;
	return row;
}

static void count_sample(const struct profile *profile, uint32_t sample, struct row *rows)
{
	int64_t value = profile_values(profile, sample)[profile->default_type];
	size_t len;
	const uint32_t *stack = profile_stack(profile, profile_sample(profile, sample).stack, &len);
	for (size_t depth = 0; value && depth < len; depth++) {
		const struct location *location = profile_location(profile, stack[depth]);
		for (size_t line = 0; line < location->nr_lines; line++) {
			struct row *row = row_of(profile, rows, location, line);
			if (!depth && !line)
				row->flat = saturating_sum(row->flat, value);
			if (row->counted_in != sample + 1)
				row->cumulative = saturating_sum(row->cumulative, value);
			row->counted_in = sample + 1;
		}
	}
}

static int compare_rows(const void *left, const void *right, void *order)
{
	const struct row *a = left, *b = right;
	int by_flat = COMPARE(b->flat, a->flat),
	    by_cumulative = COMPARE(b->cumulative, a->cumulative);
	bool flat_first = *(const enum sort_order *)order == SORT_FLAT;
	int result = flat_first ? by_flat : by_cumulative;
	result = result ? result : by_flat + by_cumulative;
	return result ? result : strcmp(a->name, b->name);
}

void view_table_rows(const struct profile *profile, const struct view_options *options,
		     struct buffer *out)
{
	size_t nr_places = 2 * (size_t)intern_count(&profile->strings), nr_rows = 0;
	CLEANUP(memory_drop) struct row *rows = must_calloc(nr_places, sizeof(*rows));
	for (uint32_t sample = 0; sample < profile_nr_samples(profile); sample++)
		count_sample(profile, sample, rows);
	for (size_t i = 0; i < nr_places; i++)
		if (rows[i].name)
			rows[nr_rows++] = rows[i];
	qsort_r(rows, nr_rows, sizeof(*rows), compare_rows, (void *)&options->sort);

	int64_t total = profile_total(profile, profile->default_type);
	size_t nr_shown = options->max_rows ? MIN(options->max_rows, nr_rows) : nr_rows;
	buffer_format(out, "%10s %7s %10s %7s  %s\n", "flat", "flat%", "cum", "cum%", "function");
	for (const struct row *row = rows; row < rows + nr_shown; row++) {
		char name[MAX_NAME_SHOWN];
		buffer_format(out, "%10s %6.2f%% %10s %6.2f%%  %s%s\n",
			      format_value(profile, row->flat).text, percent(row->flat, total),
			      format_value(profile, row->cumulative).text,
			      percent(row->cumulative, total),
			      text_printable(name, sizeof(name), row->name),
			      row->is_kernel ? " [kernel]" : "");
	}
	if (nr_shown < nr_rows)
		buffer_format(out, "%38s(%zu more)\n", "", nr_rows - nr_shown);
}

void view_table(const struct profile *profile, const struct view_options *options,
		struct buffer *out)
{
	char text[MAX_NAME_SHOWN];
	const char *type = profile_string(profile, profile->types[profile->default_type].type);
	buffer_format(out, "%s: %s", text_printable(text, sizeof(text), type),
		      format_value(profile, profile_total(profile, profile->default_type)).text);
	if (profile->duration_ns)
		buffer_format(out, " in %s", format_duration(profile->duration_ns).text);
	int samples = profile_find_type(profile, "samples");
	int64_t count = samples < 0 ? 0 : profile_total(profile, samples);
	/* The 95% interval of a share is widest at one half. */
	if (count > 0)
		buffer_format(out, ", from %" PRId64 " samples (shares are good to %.1f points)",
			      count, 98 / sqrt((double)count));
	buffer_append_text(out, "\n");
	VEC_EACH(comment, &profile->comments)
		buffer_format(
			out, "  %s\n",
			text_printable(text, sizeof(text), profile_string(profile, *comment)));
	buffer_append_text(out, "\n");
	(options->list ? view_listing : view_table_rows)(profile, options, out);
}
