#include <math.h>

#include "view/table.h"
#include "view/values.h"

static int compare_sizes(const void *left, const void *right, void *cost)
{
	const struct diff_row *a = *(const struct diff_row *const *)left;
	const struct diff_row *b = *(const struct diff_row *const *)right;
	double size_a = change_size(change_of(a, *(enum sort_order *)cost));
	double size_b = change_size(change_of(b, *(enum sort_order *)cost));
	/* A caller inherits its callee's change; the one that did the work comes first. */
	return COMPARE(fabs(size_b), fabs(size_a)) ?:
	       COMPARE(fabs(change_size(&b->flat)), fabs(change_size(&a->flat))) ?: COMPARE(a, b);
}

static int compare_directions(const void *left, const void *right, void *cost)
{
	bool a_fell =
		change_of(*(const struct diff_row *const *)left, *(enum sort_order *)cost)->high <
		0;
	bool b_fell =
		change_of(*(const struct diff_row *const *)right, *(enum sort_order *)cost)->high <
		0;
	return COMPARE(a_fell, b_fell) ?: compare_sizes(left, right, cost);
}

/* The second of the two lists need not repeat a function that calls nothing. */
static bool is_repeated(const struct diff_row *row)
{
	return row->flat.is_significant && row->cumulative.is_significant &&
	       row->flat.before == row->cumulative.before &&
	       row->flat.after == row->cumulative.after;
}

struct changed_rows changed_rows_of(const struct diff *diff, const struct view_options *options,
				    enum sort_order cost)
{
	struct changed_rows rows = { 0 };
	vec_reserve(&rows, 1);
	VEC_EACH(row, &diff->rows)
		if (change_of(row, cost)->is_significant &&
		    (cost == options->sort || !is_repeated(row)))
			vec_push(&rows, row);
	qsort_r((void *)rows.items, rows.len, vec_item_size(&rows), compare_sizes, &cost);
	rows.nr_hidden = rows.len - rows_shown(options, rows.len);
	rows.len -= rows.nr_hidden;
	qsort_r((void *)rows.items, rows.len, vec_item_size(&rows), compare_directions, &cost);
	return rows;
}

static size_t print_changes(const struct diff *diff, const struct view_options *options,
			    enum sort_order cost, struct buffer *out)
{
	CLEANUP(vec_drop) struct changed_rows rows = changed_rows_of(diff, options, cost);
	if (!rows.len)
		return 0;
	const struct profile *profile = diff->after;
	enum diff_measure measure = diff->options.measure;
	int width = measure == DIFF_SHARE ? 7 : 11;
	buffer_append_text(out, "\n");
	if (!diff->options.label)
		buffer_append_text(out, cost == SORT_FLAT
						? "Flat, in itself:\n"
						: "Cumulative, with all that it calls:\n");
	buffer_format(out, "%*s %*s %*s  %*s  ", width, "before", width, "after", width, "change",
		      2 * width + 4, "95% interval");
	append_row_name(options->by ?: "function", false, out);
	VEC_EACH(row, &rows) {
		const struct change *change = change_of(*row, cost);
		char interval[2 * sizeof(struct short_text) + 4];
		(void)snprintf(interval, sizeof(interval), "%s to %s",
			       format_change(profile, measure, change->low).text,
			       format_change(profile, measure, change->high).text);
		buffer_format(out, "%*s %*s %*s  %*s  ", width,
			      format_measured(profile, measure, change->before).text, width,
			      format_measured(profile, measure, change->after).text, width,
			      format_change(profile, measure, change_size(change)).text,
			      2 * width + 4, interval);
		append_row_name((*row)->name, (*row)->is_kernel, out);
	}
	if (rows.nr_hidden)
		buffer_format(out, "%*s(%zu more)\n", 5 * width + 10, "", rows.nr_hidden);
	return rows.len;
}

/* Finding nothing says little if the profiles were too short to show anything. */
static void print_no_change(const struct diff *diff, struct buffer *out)
{
	double widest = 0;
	VEC_EACH(row, &diff->rows)
		widest = fmax(widest, fmax(row->flat.high, -row->flat.low));
	buffer_format(
		out,
		"\nNo significant change. A flat change of up to %s%s could hide in the noise.\n",
		format_change(diff->after, diff->options.measure, widest).text + 1,
		diff->options.measure == DIFF_SHARE ? " points" : "");
}

void view_table_diff(const struct diff *diff, const struct view_options *options,
		     struct buffer *out)
{
	buffer_append_text(out, "before  ");
	describe_basis(diff->before, out);
	buffer_append_text(out, "\nafter   ");
	describe_basis(diff->after, out);
	buffer_append_text(out, "\ntotal   ");
	describe_change(diff->after, diff->total_measure, &diff->total, out);
	buffer_append_text(out, "\n");
	if (diff->options.measure == DIFF_PER_OPERATION)
		buffer_format(out, "per     %.12g operations before, %.12g after\n",
			      diff->options.operations[0], diff->options.operations[1]);
	size_t nr_printed = print_changes(diff, options, options->sort, out);
	if (!diff->options.label)
		nr_printed += print_changes(
			diff, options, options->sort == SORT_FLAT ? SORT_CUMULATIVE : SORT_FLAT,
			out);
	if (!nr_printed)
		print_no_change(diff, out);
}
