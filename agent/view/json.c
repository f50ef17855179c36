#include "view/json.h"

#include "view/calls.h"
#include "view/grouping.h"
#include "view/table.h"
#include "view/values.h"

#define LAYOUT (JSON_INDENT(2) | JSON_REAL_PRECISION(10))

static int append_bytes(const char *bytes, size_t len, void *out)
{
	buffer_append(out, bytes, len);
	return 0;
}

void append_json(struct buffer *out, json_t *value, size_t flags)
{
	json_dump_callback(value, append_bytes, out, flags | JSON_ENCODE_ANY);
	json_decref(value);
}

static json_int_t whole_draws(struct mass mass)
{
	return (json_int_t)MIN(mass.draws + 0.5, 0x1p62);
}

static json_t *describe_profile(const struct profile *profile, struct mass total)
{
	json_t *comments = json_array();
	VEC_EACH(comment, &profile->comments)
		json_array_append_new(comments, json_string(profile_string(profile, *comment)));
	return json_pack("{ss ss sI sI sf sI sI so}", "type", shown_type(profile), "unit",
			 shown_unit(profile), "total", (json_int_t)total.value, "samples",
			 whole_draws(total), "margin", widest_margin(total), "time_ns",
			 (json_int_t)profile->time_ns, "duration_ns",
			 (json_int_t)profile->duration_ns, "comments", comments);
}

static json_t *describe_cost(struct mass part, struct mass whole)
{
	return json_pack("{sI sf sf sI}", "value", (json_int_t)part.value, "share",
			 percent(part.value, whole.value), "margin", share_margin(part, whole),
			 "samples", whole_draws(part));
}

static json_t *describe_row(const struct cost_row *row, struct mass total)
{
	return json_pack("{ss sb so so}", "name", row->name, "kernel", row->is_kernel, "flat",
			 describe_cost(row->flat, total), "cum",
			 describe_cost(row->cumulative, total));
}

static json_t *describe_neighbours(const struct cost_row *rows, size_t len, struct mass whole)
{
	json_t *list = json_array();
	for (size_t i = 0; i < len; i++)
		json_array_append_new(list, json_pack("{ss sb so}", "name", rows[i].name, "kernel",
						      rows[i].is_kernel, "cum",
						      describe_cost(rows[i].cumulative, whole)));
	return list;
}

static void finish(json_t *top, const struct view_options *options, json_t *rows, size_t nr_hidden,
		   struct buffer *out)
{
	json_object_set_new(top, "by", json_string(options->by ?: "function"));
	json_object_set_new(top, "rows", rows);
	json_object_set_new(top, "rows_left_out", json_integer((json_int_t)nr_hidden));
	append_json(out, top, LAYOUT);
	buffer_append_text(out, "\n");
}

static void view_json_calls(const struct profile *profile, const struct view_options *options,
			    struct buffer *out)
{
	CLEANUP(call_table_drop) struct call_table table = call_table_of(profile, options);
	json_t *rows = json_array();
	const struct neighbours *around = table.neighbours;
	VEC_EACH(row, &table.functions.rows) {
		json_t *entry = describe_row(row, table.functions.total);
		json_object_set_new(entry, "callers",
				    describe_neighbours(around->callers.items, around->callers.len,
							row->cumulative));
		json_object_set_new(entry, "callees",
				    describe_neighbours(around->callees.items, around->callees.len,
							row->cumulative));
		json_array_append_new(rows, entry);
		around++;
	}
	finish(describe_profile(profile, table.functions.total), options, rows, table.nr_hidden,
	       out);
}

void view_json(const struct profile *profile, const struct view_options *options,
	       struct buffer *out)
{
	if (options->calls) {
		view_json_calls(profile, options, out);
		return;
	}
	const char *label = grouping_label(options->by);
	CLEANUP(cost_table_drop)
	struct cost_table table = sorted_costs(profile, label, options->sort);
	size_t nr_shown = rows_shown(options, table.rows.len);
	json_t *rows = json_array();
	for (size_t i = 0; i < nr_shown; i++)
		json_array_append_new(rows, describe_row(&table.rows.items[i], table.total));
	finish(describe_profile(profile, table.total), options, rows, table.rows.len - nr_shown,
	       out);
}

static json_t *describe_json_change(const struct change *change)
{
	return json_pack("{sf sf sf sf sf sb}", "before", change->before, "after", change->after,
			 "change", change_size(change), "low", change->low, "high", change->high,
			 "significant", change->is_significant);
}

void view_json_diff(const struct diff *diff, const struct view_options *options, struct buffer *out)
{
	static const char *const measures[] = {
		[DIFF_SHARE] = "share",
		[DIFF_RATE] = "per_second",
		[DIFF_TOTAL] = "total",
		[DIFF_PER_OPERATION] = "per_operation",
	};
	struct view_options all = *options;
	all.max_rows = 0;
	json_t *rows = json_array();
	size_t nr_changed = 0;
	for (int pass = 0; pass < 2; pass++) {
		enum sort_order cost =
			(options->sort == SORT_FLAT) == !pass ? SORT_FLAT : SORT_CUMULATIVE;
		CLEANUP(vec_drop)
		struct changed_rows changed = changed_rows_of(diff, pass ? &all : options, cost);
		nr_changed += changed.nr_hidden;
		VEC_EACH(row, &changed) {
			if (pass && change_of(*row, options->sort)->is_significant)
				continue;
			nr_changed++;
			if (rows_shown(options, nr_changed) > json_array_size(rows))
				json_array_append_new(
					rows, json_pack("{ss sb so so}", "name", (*row)->name,
							"kernel", (*row)->is_kernel, "flat",
							describe_json_change(&(*row)->flat), "cum",
							describe_json_change(&(*row)->cumulative)));
		}
	}
	json_t *total = describe_json_change(&diff->total);
	json_object_set_new(total, "measure", json_string(measures[diff->total_measure]));
	json_t *top = json_pack("{so so so ss}", "before",
				describe_profile(diff->before, diff->totals[0]), "after",
				describe_profile(diff->after, diff->totals[1]), "total", total,
				"measure", measures[diff->options.measure]);
	finish(top, options, rows, nr_changed - json_array_size(rows), out);
}
