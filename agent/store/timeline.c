#include "store/names.h"

#define MAX_STEPS 4096
#define MAX_SERIES 64

struct plotter {
	struct scan scan;
	struct store_timeline *timeline;
	const char *label;
	unsigned type;
	struct intern named; /* Numbered like the series. The one after them has the rest. */
};

static void add_series(struct store_timeline *timeline, const char *name)
{
	vec_push(&timeline->series, { name ? must_strdup(name) : NULL, 0,
				      must_calloc(timeline->nr_steps, sizeof(double)) });
}

/* Adds to each step of @values the part of @amount that falls into it. */
static void spread(const struct plotter *plotter, const struct span *span, double amount,
		   double *values)
{
	uint64_t since = plotter->scan.query->since_ns;
	uint32_t nr_steps = plotter->timeline->nr_steps;
	double step_ns = (double)(plotter->scan.until_ns - since) / nr_steps;
	double first = (double)(int64_t)(span->start_ns - since) / step_ns;
	double length = (double)(span->end_ns - span->start_ns) / step_ns;
	for (uint32_t step = (uint32_t)CLAMP(first, 0, nr_steps);
	     step < nr_steps && step < first + length; step++)
		values[step] +=
			amount * (MIN(first + length, step + 1) - MAX(first, step)) / length;
}

static int plot_slice(void *context, const struct block_reader *block)
{
	struct plotter *plotter = context;
	struct store_timeline *timeline = plotter->timeline;
	const struct span *span = &block->slice.span;
	int column = scan_column(&plotter->scan, block, plotter->type);
	if (column < 0)
		return 0;
	double totals[MAX_SERIES + 1] = { 0 };
	VEC_EACH(group, &block->slice.groups) {
		if (!group->is_wanted)
			continue;
		const char *name = label_list_get(&group->labels, plotter->label);
		uint32_t series = intern_count(&plotter->named);
		intern_find(&plotter->named, name, strlen(name), &series);
		totals[series] += (double)group->totals[column];
	}
	double weight = timeline->is_gauge ? (double)span->profiled_ns : 1;
	for (size_t i = 0; i < timeline->series.len; i++)
		spread(plotter, span, weight * totals[i], timeline->series.items[i].values);
	spread(plotter, span, (double)span->profiled_ns, timeline->profiled_ns);
	return 0;
}

static void add_up(const struct store_timeline *timeline, struct store_series *series)
{
	double profiled_ns = 0;
	for (uint32_t step = 0; step < timeline->nr_steps; step++) {
		series->total += series->values[step];
		profiled_ns += timeline->profiled_ns[step];
		if (timeline->is_gauge && timeline->profiled_ns[step] > 0)
			series->values[step] /= timeline->profiled_ns[step];
	}
	if (timeline->is_gauge && profiled_ns > 0)
		series->total /= profiled_ns;
}

static int plot(struct plotter *plotter, const struct store_timeline_options *options,
		struct buffer *problem)
{
	const struct profile *header = plotter->scan.header;
	struct store_timeline *timeline = plotter->timeline;
	int type = options->sample_type ? profile_find_type(header, options->sample_type)
					: (int)header->default_type;
	if (type < 0) {
		buffer_format(problem, "profiles of this type have no such value; choose one of");
		for (unsigned i = 0; i < header->nr_types; i++)
			buffer_format(problem, " %s", profile_sample_type(header, i));
		return -EINVAL;
	}
	plotter->type = type;
	timeline->sample_type = must_strdup(profile_sample_type(header, type));
	timeline->unit = must_strdup(profile_string(header, header->types[type].unit));
	timeline->is_gauge = sample_type_is_gauge(timeline->sample_type);

	CLEANUP(store_names_drop) struct store_names names = { 0 };
	int err = names_collect(&plotter->scan, plotter->label, type, true, &names);
	for (size_t i = 0; i < MIN(names.len, options->max_series); i++) {
		intern_add(&plotter->named, names.items[i].text, strlen(names.items[i].text));
		add_series(timeline, names.items[i].text);
	}
	if (names.len > options->max_series)
		add_series(timeline, NULL);
	if (!err)
		err = scan_walk(&plotter->scan,
				&(struct visitor){ false, plot_slice, NULL, plotter });
	VEC_EACH(series, &timeline->series)
		add_up(timeline, series);
	timeline->coverage = plotter->scan.coverage;
	return err;
}

int store_timeline(struct store *store, const struct store_query *query,
		   const struct store_timeline_options *options, struct store_timeline *out,
		   struct buffer *problem)
{
	if (query->since_ns >= MIN(query->until_ns, INT64_MAX) || !options->nr_steps ||
	    options->nr_steps > MAX_STEPS || !options->max_series ||
	    options->max_series > MAX_SERIES) {
		buffer_format(
			problem,
			"a timeline needs a range that ends after it starts, 1 to %d steps and 1 to %d series",
			MAX_STEPS, MAX_SERIES);
		return -EINVAL;
	}
	out->nr_steps = options->nr_steps;
	out->profiled_ns = must_calloc(out->nr_steps, sizeof(double));
	struct plotter plotter = { .timeline = out,
				   options->label ? options->label : LABEL_SERVICE };
	scan_begin(&plotter.scan, store, query);
	plotter.scan.takes_touching = true;
	int err = plotter.scan.header ? plot(&plotter, options, problem) : 0;
	intern_drop(&plotter.named);
	return scan_end(&plotter.scan, err, problem);
}

void store_timeline_drop(struct store_timeline *timeline)
{
	VEC_EACH(series, &timeline->series) {
		free(series->name);
		free(series->values);
	}
	vec_free(&timeline->series);
	free(timeline->sample_type);
	free(timeline->unit);
	free(timeline->profiled_ns);
	*timeline = (struct store_timeline){ 0 };
}
