#include "store/names.h"

struct census {
	const struct scan *scan;
	const char *label;
	unsigned type;
	bool lists_absent;
	struct intern known; /* Numbered like `names`. */
	struct store_names *names;
	double total;
};

static void count_name(struct census *census, const char *text, double value)
{
	uint32_t id;
	if (!intern_find(&census->known, text, strlen(text), &id)) {
		if (census->names->len == STORE_MAX_NAMES) {
			census->names->is_cut = true;
			return;
		}
		id = intern_add(&census->known, text, strlen(text));
		vec_push(census->names, { must_strdup(text) });
	}
	census->names->items[id].share += value;
}

static int count_slice(void *context, const struct block_reader *block)
{
	struct census *census = context;
	const struct profile *header = census->scan->header;
	int column = scan_column(census->scan, block, census->type);
	/* A gauge counts for as long as it held. */
	double weight = sample_type_is_gauge(profile_sample_type(header, census->type))
				? (double)block->slice.span.profiled_ns
				: 1;
	VEC_EACH(group, &block->slice.groups) {
		if (!group->is_wanted)
			continue;
		double value = column < 0 ? 0 : weight * (double)group->totals[column];
		census->total += value;
		const char *text =
			census->label ? label_list_get(&group->labels, census->label) : NULL;
		if (text && (*text || census->lists_absent))
			count_name(census, text, value);
		for (size_t i = 0; !text && i < group->labels.len; i++)
			count_name(census, group->labels.items[i].name, value);
	}
	return 0;
}

static int compare_names(const void *a, const void *b)
{
	const struct store_name *first = a, *second = b;
	int order = COMPARE(second->share, first->share);
	return order ? order : strcmp(first->text, second->text);
}

int names_collect(struct scan *scan, const char *label, unsigned type, bool lists_absent,
		  struct store_names *out)
{
	struct census census = { scan, label, type, lists_absent, .names = out };
	int err = scan_walk(scan, &(struct visitor){ false, count_slice, NULL, &census });
	intern_drop(&census.known);
	VEC_EACH(name, out)
		name->share = census.total > 0 ? name->share / census.total : 0;
	vec_sort(out, compare_names);
	return err;
}

int store_list_values(struct store *store, const struct store_query *query, const char *label,
		      struct store_names *out, struct buffer *problem)
{
	struct scan scan;
	scan_begin(&scan, store, query);
	int err = scan.header ? names_collect(&scan, label, scan.header->default_type, false, out)
			      : 0;
	return scan_end(&scan, err, problem);
}

int store_list_labels(struct store *store, const struct store_query *query, struct store_names *out,
		      struct buffer *problem)
{
	return store_list_values(store, query, NULL, out, problem);
}

void store_names_drop(struct store_names *names)
{
	VEC_EACH(name, names)
		free(name->text);
	vec_free(names);
}

static void add_type(struct store_types *types, const struct rows *rows)
{
	CLEANUP(profile_drop) struct profile *header = header_decode(rows_bytes(rows, 3));
	int64_t start = rows_number(rows, 1), end = rows_number(rows, 2);
	if (!header || start < 0 || end <= start)
		return;
	const char *name = profile_string(header, profile_add_string(header, rows_text(rows, 0)));
	struct store_type *last = types->len ? &types->items[types->len - 1] : NULL;
	if (last && strcmp(last->name, name) == 0) {
		last->start_ns = MIN(last->start_ns, (uint64_t)start);
		return;
	}
	struct store_type type = { must_strdup(name), .nr_sample_types = header->nr_types,
				   header->default_type, start, end };
	for (unsigned i = 0; i < header->nr_types; i++) {
		type.sample_types[i].type = must_strdup(profile_sample_type(header, i));
		type.sample_types[i].unit =
			must_strdup(profile_string(header, header->types[i].unit));
	}
	vec_push(types, type);
}

int store_list_types(struct store *store, struct store_types *out, struct buffer *problem)
{
	struct rows rows = database_select(&store->database,
					   "SELECT type, start_ns, end_ns, header FROM blocks"
					   " ORDER BY type != 'cpu', type, end_ns DESC",
					   NULL);
	while (rows_next(&rows))
		add_type(out, &rows);
	rows_drop(&rows);
	int err = store->database.err;
	store->database.err = 0;
	return database_explain(&store->database, err, problem);
}

void store_types_drop(struct store_types *types)
{
	VEC_EACH(type, types) {
		free(type->name);
		for (unsigned i = 0; i < type->nr_sample_types; i++) {
			free(type->sample_types[i].type);
			free(type->sample_types[i].unit);
		}
	}
	vec_free(types);
}
