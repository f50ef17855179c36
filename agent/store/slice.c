#include "store/slice.h"

#include "base/text.h"
#include "store/packing.h"

void span_add(struct span *total, const struct span *more)
{
	total->start_ns = total->windows ? MIN(total->start_ns, more->start_ns) : more->start_ns;
	total->end_ns = MAX(total->end_ns, more->end_ns);
	total->profiled_ns += more->profiled_ns;
	total->windows += more->windows;
	total->lost_samples += more->lost_samples;
}

struct slice slice_new(unsigned nr_values)
{
	return (struct slice){ .labels = profile_new(), .nr_values = nr_values };
}

static bool are_all_zero(const int64_t *values, unsigned len)
{
	while (len && !values[len - 1])
		len--;
	return !len;
}

void slice_add(struct slice *slice, uint32_t label_set, uint32_t node, const int64_t *values)
{
	if (are_all_zero(values, slice->nr_values))
		return;
	uint32_t row = pairs_add(&slice->rows, label_set, node);
	while (slice->values.len < (row + 1ULL) * slice->nr_values)
		vec_push(&slice->values, 0);
	int64_t *sums = slice_values(slice, row);
	for (unsigned i = 0; i < slice->nr_values; i++)
		sums[i] = saturating_sum(sums[i], values[i]);
}

size_t slice_memory(const struct slice *slice)
{
	return profile_memory(slice->labels) + pairs_memory(&slice->rows) +
	       slice->values.len * sizeof(int64_t);
}

void slice_drop(struct slice *slice)
{
	profile_free(slice->labels);
	pairs_drop(&slice->rows);
	vec_free(&slice->values);
	*slice = (struct slice){ 0 };
}

struct placed_row {
	uint32_t label_set, node, row;
};

static int compare_rows(const void *a, const void *b)
{
	const struct placed_row *first = a, *second = b;
	int order = COMPARE(first->label_set, second->label_set);
	return order ? order : COMPARE(first->node, second->node);
}

static int compare_names(const void *a, const void *b, void *profile)
{
	return strcmp(profile_string(profile, ((const struct label *)a)->key),
		      profile_string(profile, ((const struct label *)b)->key));
}

static void encode_group(const struct slice *slice, const struct placed_row *rows, size_t nr_rows,
			 struct buffer *out)
{
	size_t len;
	const struct label *set = profile_label_set(slice->labels, rows->label_set, &len);
	CLEANUP(memory_drop) struct label *labels = must_copy(set, len * sizeof(*set));
	qsort_r(labels, len, sizeof(*labels), compare_names, slice->labels);
	pack_number(out, len);
	for (size_t i = 0; i < len; i++) {
		pack_number(out, labels[i].key);
		pack_number(out, labels[i].value);
	}
	pack_number(out, nr_rows);
	for (unsigned column = 0; column < slice->nr_values; column++) {
		int64_t total = 0;
		for (size_t i = 0; i < nr_rows; i++)
			total = saturating_sum(total, slice_values(slice, rows[i].row)[column]);
		pack_number(out, total);
	}
}

void slice_encode(const struct slice *slice, struct buffer *labels, struct buffer *samples)
{
	CLEANUP(vec_drop) VEC(struct placed_row) rows = { 0 };
	for (uint32_t row = 0; row < slice->rows.len; row++)
		if (!are_all_zero(slice_values(slice, row), slice->nr_values))
			vec_push(&rows, { slice->rows.items[row].first,
					  slice->rows.items[row].second, row });
	vec_sort(&rows, compare_rows);

	pack_number(labels, slice->span.profiled_ns);
	pack_number(labels, slice->span.windows);
	pack_number(labels, slice->span.lost_samples);
	pack_number(labels, mean_period_length(&slice->period));
	pack_number(labels, intern_count(&slice->labels->strings));
	for (uint32_t id = 0; id < intern_count(&slice->labels->strings); id++)
		pack_string(labels, profile_string(slice->labels, id));
	for (size_t first = 0, end = 0; first < rows.len; first = end) {
		for (uint32_t previous = 0;
		     end < rows.len && rows.items[end].label_set == rows.items[first].label_set;
		     previous = rows.items[end++].node)
			pack_number(samples, rows.items[end].node - previous);
		encode_group(slice, rows.items + first, end - first, labels);
	}
	for (unsigned column = 0; column < slice->nr_values; column++)
		VEC_EACH(row, &rows)
			pack_number(samples, slice_values(slice, row->row)[column]);
}

static void decode_group(struct cursor *in, struct stored_slice *slice)
{
	struct group group = { .first_row = slice->nr_rows, .is_wanted = true };
	const char *previous = NULL;
	for (uint32_t left = unpack_count(in); left && !in->failed; left--) {
		char *name = slice->strings.items[unpack_below(in, slice->strings.len)];
		char *value = slice->strings.items[unpack_below(in, slice->strings.len)];
		if (previous && strcmp(previous, name) >= 0)
			cursor_fail(in);
		vec_push(&slice->pairs, { name, value });
		previous = name;
		group.labels.len++;
	}
	group.nr_rows = unpack_below(in, MAX_UNPACKED_SIZE - slice->nr_rows);
	slice->nr_rows += group.nr_rows;
	for (unsigned column = 0; column < slice->nr_values; column++)
		group.totals[column] = (int64_t)unpack_number(in);
	vec_push(&slice->groups, group);
}

bool slice_decode_labels(struct cursor in, unsigned nr_values, struct stored_slice *slice)
{
	slice->nr_values = nr_values;
	slice->nr_rows = slice->groups.len = slice->strings.len = slice->pairs.len = 0;
	slice->span.profiled_ns = unpack_number(&in);
	slice->span.windows = unpack_number(&in);
	slice->span.lost_samples = unpack_number(&in);
	slice->period = (int64_t)unpack_number(&in);
	for (uint32_t left = unpack_count(&in); left && !in.failed; left--) {
		const char *text = cursor_string(&in);
		size_t len = strlen(text);
		if (len > PROFILE_MAX_STRING || text_valid_prefix(text, len) != len)
			cursor_fail(&in);
		vec_push(&slice->strings, (char *)text);
	}
	if (!slice->strings.len || !slice->span.windows)
		return false;
	while (cursor_left(&in))
		decode_group(&in, slice);
	vec_reserve(&slice->pairs, 1);
	struct label_pair *pairs = slice->pairs.items;
	VEC_EACH(group, &slice->groups) {
		group->labels.items = pairs;
		pairs += group->labels.len;
	}
	return !in.failed;
}

bool slice_decode_samples(struct cursor in, uint32_t nr_nodes, struct stored_slice *slice)
{
	size_t nr_values = (size_t)slice->nr_rows * slice->nr_values;
	if (slice->nr_rows + nr_values > cursor_left(&in))
		return false;
	vec_reserve(&slice->nodes, slice->nr_rows);
	vec_reserve(&slice->values, nr_values);
	VEC_EACH(group, &slice->groups) {
		uint32_t node = 0;
		for (uint32_t i = 0; i < group->nr_rows; i++) {
			node += unpack_below(&in, nr_nodes - node);
			slice->nodes.items[group->first_row + i] = node;
		}
	}
	for (size_t i = 0; i < nr_values; i++)
		slice->values.items[i] = (int64_t)unpack_number(&in);
	return !in.failed && !cursor_left(&in);
}

void stored_slice_drop(struct stored_slice *slice)
{
	vec_free(&slice->groups);
	vec_free(&slice->strings);
	vec_free(&slice->pairs);
	vec_free(&slice->nodes);
	vec_free(&slice->values);
}

static bool is_kept(const struct slice_recipe *recipe, const char *name)
{
	for (const char *const *listed = recipe->labels; *listed; listed++)
		if (strcmp(*listed, name) == 0)
			return recipe->keeps_labels;
	return !recipe->keeps_labels;
}

static uint32_t add_labels(struct profile *target, const struct label_list *source,
			   const struct slice_recipe *recipe)
{
	CLEANUP(vec_drop) VEC(struct label) labels = { 0 };
	vec_reserve(&labels, source->len);
	VEC_EACH(pair, source) {
		if (!is_kept(recipe, pair->name))
			continue;
		uint32_t key = profile_add_string(target, pair->name);
		vec_push(&labels, { key, profile_add_string(target, pair->value) });
	}
	return profile_add_label_set(target, labels.items, labels.len);
}

/* False if they are all zero. */
static bool pick_values(const struct stored_slice *source, const struct slice_recipe *recipe,
			uint32_t row, unsigned nr_values, int64_t *out)
{
	for (unsigned i = 0; i < nr_values; i++)
		out[i] = recipe->columns[i] < 0
				 ? 0
				 : source->values
					   .items[(size_t)recipe->columns[i] * source->nr_rows +
						  row];
	return !are_all_zero(out, nr_values);
}

static struct pair key_of(struct placed_row row)
{
	return (struct pair){ row.label_set, row.node };
}

/* A long range has millions of rows, and finding one is three misses in the cache. */
static void add_rows(struct slice *slice, const struct stored_slice *source,
		     const struct slice_recipe *recipe, const struct placed_row *rows, size_t len)
{
	for (size_t i = 0; i < len; i++) {
		if (i + PAIRS_LOOKAHEAD < len && slice->rows.len) {
			pairs_prefetch(&slice->rows, key_of(rows[i + PAIRS_LOOKAHEAD]));
			uint32_t likely =
				pairs_guess(&slice->rows, key_of(rows[i + PAIRS_LOOKAHEAD / 2]));
			__builtin_prefetch(&slice->rows.items[likely]);
			__builtin_prefetch(slice_values(slice, likely));
		}
		int64_t values[PROFILE_MAX_TYPES];
		pick_values(source, recipe, rows[i].row, slice->nr_values, values);
		slice_add(slice, rows[i].label_set, rows[i].node, values);
	}
}

void slice_add_stored(struct slice *slice, const struct stored_slice *source, struct graft *graft,
		      const struct slice_recipe *recipe)
{
	CLEANUP(vec_drop) VEC(struct placed_row) rows = { 0 };
	vec_reserve(&rows, source->nr_rows);
	mean_period_add(&slice->period, source->period, 0);
	VEC_EACH(group, &source->groups) {
		if (!group->is_wanted)
			continue;
		mean_period_add(&slice->period, source->period, group->totals[0]);
		uint32_t label_set = add_labels(slice->labels, &group->labels, recipe);
		for (uint32_t row = group->first_row; row < group->first_row + group->nr_rows;
		     row++) {
			int64_t values[PROFILE_MAX_TYPES];
			if (!pick_values(source, recipe, row, slice->nr_values, values))
				continue;
			graft_want_node(graft, source->nodes.items[row]);
			vec_push(&rows, { label_set, source->nodes.items[row], row });
		}
	}
	VEC_EACH(row, &rows)
		row->node = graft_node(graft, row->node);
	add_rows(slice, source, recipe, rows.items, rows.len);
}
