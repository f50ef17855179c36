#include "view/table.h"

#include <string.h>

#include "base/text.h"
#include "view/grouping.h"
#include "view/values.h"

static int compare_rows(const void *left, const void *right, void *order)
{
	const struct cost_row *a = left, *b = right;
	int by_flat = COMPARE(b->flat.value, a->flat.value);
	int by_cumulative = COMPARE(b->cumulative.value, a->cumulative.value);
	bool flat_first = *(const enum sort_order *)order == SORT_FLAT;
	return (flat_first ? by_flat : by_cumulative) ?: (by_flat + by_cumulative) ?: cost_row_compare(a, b);
}

struct cost_table sorted_costs(const struct profile *profile, const char *label,
			       enum sort_order order)
{
	struct cost_table table = cost_table_of(profile, label);
	qsort_r(table.rows.items, table.rows.len, sizeof(struct cost_row), compare_rows, &order);
	return table;
}

size_t rows_shown(const struct view_options *options, size_t nr_rows)
{
	return options->max_rows ? MIN(options->max_rows, nr_rows) : nr_rows;
}

void append_row_name(const char *name, bool is_kernel, struct buffer *out)
{
	char text[MAX_NAME_SHOWN];
	buffer_format(out, "%s%s\n", text_printable(text, sizeof(text), name),
		      is_kernel ? " [kernel]" : "");
}

static void print_label_rows(const struct profile *profile, const struct cost_table *table,
			     const struct view_options *options, struct buffer *out)
{
	buffer_format(out, "%10s %7s %7s %9s  ", "total", "share", "margin", "samples");
	append_row_name(options->by, false, out);
	for (size_t i = 0; i < rows_shown(options, table->rows.len); i++) {
		const struct cost_row *row = &table->rows.items[i];
		buffer_format(out, "%10s %6.2f%% %7.2f %9.0f  ",
			      format_value(profile, row->flat.value).text,
			      percent(row->flat.value, table->total.value),
			      share_margin(row->flat, table->total), row->flat.draws);
		append_row_name(row->name, false, out);
	}
}

static void print_frame_rows(const struct profile *profile, const struct cost_table *table,
			     const struct view_options *options, struct buffer *out)
{
	int64_t total = table->total.value;
	buffer_format(out, "%10s %7s %10s %7s  %s\n", "flat", "flat%", "cum", "cum%",
		      options->by ?: "function");
	for (size_t i = 0; i < rows_shown(options, table->rows.len); i++) {
		const struct cost_row *row = &table->rows.items[i];
		buffer_format(out, "%10s %6.2f%% %10s %6.2f%%  ",
			      format_value(profile, row->flat.value).text,
			      percent(row->flat.value, total),
			      format_value(profile, row->cumulative.value).text,
			      percent(row->cumulative.value, total));
		append_row_name(row->name, row->is_kernel, out);
	}
}

void view_table_rows(const struct profile *profile, const struct view_options *options,
		     struct buffer *out)
{
	const char *label = grouping_label(options->by);
	CLEANUP(cost_table_drop)
	struct cost_table table = sorted_costs(profile, label, options->sort);
	(label ? print_label_rows : print_frame_rows)(profile, &table, options, out);
	size_t nr_hidden = table.rows.len - rows_shown(options, table.rows.len);
	if (nr_hidden)
		buffer_format(out, "%38s(%zu more)\n", "", nr_hidden);
}

void view_table(const struct profile *profile, const struct view_options *options,
		struct buffer *out)
{
	describe_basis(profile, out);
	buffer_append_text(out, "\n");
	VEC_EACH(comment, &profile->comments) {
		buffer_append_text(out, "  ");
		append_row_name(profile_string(profile, *comment), false, out);
	}
	buffer_append_text(out, "\n");
	if (options->calls)
		view_calls(profile, options, out);
	else
		(options->list ? view_listing : view_table_rows)(profile, options, out);
}
