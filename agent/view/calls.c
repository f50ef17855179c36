#include "view/calls.h"

#include <string.h>

#include "profile/frames.h"
#include "view/table.h"
#include "view/values.h"

struct call {
	uint32_t caller, callee;
};

struct call_cost {
	struct mass mass;
	uint32_t counted_in; /* The last sample, plus one: recursion must not count twice. */
};

struct call_counter {
	uint32_t *places; /* For each frame, its row in the table plus one. */
	struct intern calls;
	VEC(struct call_cost) costs;
};

static void count_calls(struct call_counter *counter, const struct profile *profile)
{
	struct noise_model model = noise_model_of(profile);
	CLEANUP(vec_drop) struct frame_list frames = { 0 };
	for (uint32_t sample = 0; sample < profile_nr_samples(profile); sample++) {
		struct mass mass = mass_of_sample(&model, sample);
		frames_of_stack(profile, profile_sample(profile, sample).stack, &frames);
		for (size_t i = 1; mass.value && i < frames.len; i++) {
			struct call call = { frames.items[i], frames.items[i - 1] };
			if (!counter->places[call.caller] && !counter->places[call.callee])
				continue;
			uint32_t id = intern_add(&counter->calls, &call, sizeof(call));
			if (id == counter->costs.len)
				vec_push(&counter->costs, { 0 });
			struct call_cost *cost = &counter->costs.items[id];
			if (cost->counted_in != sample + 1)
				mass_add(&cost->mass, mass);
			cost->counted_in = sample + 1;
		}
	}
}

static int compare_neighbours(const void *left, const void *right)
{
	const struct cost_row *a = left, *b = right;
	return COMPARE(b->cumulative.value, a->cumulative.value) ?: cost_row_compare(a, b);
}

static void find_neighbours(struct call_table *table, const struct profile *profile)
{
	size_t nr_functions = table->functions.rows.len;
	table->neighbours = must_calloc(nr_functions, sizeof(*table->neighbours));
	CLEANUP(memory_drop)
	uint32_t *places = must_calloc(frame_id_limit(profile), sizeof(*places));
	for (size_t i = 0; i < nr_functions; i++) {
		const struct cost_row *row = &table->functions.rows.items[i];
		uint32_t name;
		if (intern_find(&profile->strings, row->name, strlen(row->name), &name))
			places[frame_id(name, row->is_kernel)] = i + 1;
	}
	struct call_counter counter = { places };
	count_calls(&counter, profile);
	for (uint32_t id = 0; id < counter.costs.len; id++) {
		const struct call *call = intern_bytes(&counter.calls, id);
		struct mass mass = counter.costs.items[id].mass;
		if (places[call->callee])
			vec_push(&table->neighbours[places[call->callee] - 1].callers,
				 { frame_name(profile, call->caller), frame_is_kernel(call->caller),
				   .cumulative = mass });
		if (places[call->caller])
			vec_push(&table->neighbours[places[call->caller] - 1].callees,
				 { frame_name(profile, call->callee), frame_is_kernel(call->callee),
				   .cumulative = mass });
	}
	for (size_t i = 0; i < nr_functions; i++) {
		vec_sort(&table->neighbours[i].callers, compare_neighbours);
		vec_sort(&table->neighbours[i].callees, compare_neighbours);
	}
	intern_drop(&counter.calls);
	vec_free(&counter.costs);
}

struct call_table call_table_of(const struct profile *profile, const struct view_options *options)
{
	struct call_table table = { sorted_costs(profile, NULL, options->sort) };
	size_t nr_matches = 0;
	VEC_EACH(row, &table.functions.rows)
		if (regexec(options->calls, row->name, 0, NULL, 0) == 0)
			table.functions.rows.items[nr_matches++] = *row;
	table.functions.rows.len = rows_shown(options, nr_matches);
	table.nr_hidden = nr_matches - table.functions.rows.len;
	find_neighbours(&table, profile);
	return table;
}

struct call_table call_table_around(const struct profile *profile, const char *name, bool is_kernel)
{
	struct call_table table = { cost_table_of(profile, NULL) };
	struct cost_row wanted = { name, is_kernel };
	const struct cost_row *found =
		bsearch(&wanted, table.functions.rows.items, table.functions.rows.len,
			sizeof(wanted), cost_row_compare);
	table.functions.rows.len = 0;
	vec_push(&table.functions.rows, found ? *found : wanted);
	find_neighbours(&table, profile);
	return table;
}

void call_table_drop(struct call_table *table)
{
	for (size_t i = 0; i < table->functions.rows.len; i++) {
		vec_free(&table->neighbours[i].callers);
		vec_free(&table->neighbours[i].callees);
	}
	free(table->neighbours);
	cost_table_drop(&table->functions);
}

static void print_neighbours(const struct profile *profile, const struct view_options *options,
			     const char *title, const struct cost_row *rows, size_t len,
			     struct mass whole, struct buffer *out)
{
	if (len)
		buffer_format(out, "%10s %7s %7s  %s\n", "cost", "share", "margin", title);
	for (const struct cost_row *row = rows; row && row < rows + rows_shown(options, len);
	     row++) {
		buffer_format(out, "%10s %6.2f%% %7.2f  ",
			      format_value(profile, row->cumulative.value).text,
			      percent(row->cumulative.value, whole.value),
			      share_margin(row->cumulative, whole));
		append_row_name(row->name, row->is_kernel, out);
	}
	if (rows_shown(options, len) < len)
		buffer_format(out, "%28s(%zu more)\n", "", len - rows_shown(options, len));
}

void view_calls(const struct profile *profile, const struct view_options *options,
		struct buffer *out)
{
	CLEANUP(call_table_drop) struct call_table table = call_table_of(profile, options);
	int64_t total = table.functions.total.value;
	const struct neighbours *around = table.neighbours;
	VEC_EACH(row, &table.functions.rows) {
		append_row_name(row->name, row->is_kernel, out);
		buffer_format(out, "  flat %s (%.2f%%), cum %s (%.2f%%), from %.0f samples\n",
			      format_value(profile, row->flat.value).text,
			      percent(row->flat.value, total),
			      format_value(profile, row->cumulative.value).text,
			      percent(row->cumulative.value, total), row->cumulative.draws);
		print_neighbours(profile, options, "caller", around->callers.items,
				 around->callers.len, row->cumulative, out);
		print_neighbours(profile, options, "callee", around->callees.items,
				 around->callees.len, row->cumulative, out);
		buffer_append_text(out, "\n");
		around++;
	}
	if (table.nr_hidden)
		buffer_format(out, "(%zu more; give --rows 0 for all)\n", table.nr_hidden);
}
