#include <inttypes.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/moment.h"
#include "cli/agent_settings.h"
#include "cli/commands.h"
#include "cli/query_lists.h"
#include "cli/view_flags.h"
#include "profile/types.h"
#include "view/filter.h"

/* About a gigabyte of memory. */
#define MAX_STACKS 2000000
#define AT(member) offsetof(struct query_settings, member)

struct query_settings {
	const char *data_dir, *since, *until, *values;
	uint64_t earlier_ns;
	bool lists_types, lists_services, lists_labels;
};

static const struct flag range_flags[] = {
	{ "data-dir", 0, "DIR", "the agent's folder (WICK_DATA_DIR, or " DEFAULT_DATA_DIR ")",
	  flag_set_text, AT(data_dir) },
	{ "since", 0, "TIME", "where the range starts (default: with the history)", flag_set_text,
	  AT(since) },
	{ "until", 0, "TIME", "where it ends (default: with the history)", flag_set_text,
	  AT(until) },
	{ "earlier", 0, "DURATION", "compare with the range that lies this much earlier",
	  flag_set_duration, AT(earlier_ns), MILLISECOND, HOUR * 24 * 3650 },
	{ 0 },
};

static const struct flag list_flags[] = {
	{ "types", 0, NULL, "list the types of profile, and the times they cover", flag_set_true,
	  AT(lists_types) },
	{ "services", 0, NULL, "list the services, by their share", flag_set_true,
	  AT(lists_services) },
	{ "labels", 0, NULL, "list the labels", flag_set_true, AT(lists_labels) },
	{ "values", 0, "LABEL", "list a label's values", flag_set_text, AT(values) },
	{ 0 },
};

static int read_moment(const char *flag, const char *text, uint64_t now_ns, uint64_t after_ns,
		       struct moment *ret)
{
	int err = text ? parse_moment(text, now_ns, after_ns, ret) : 0;
	if (err == -ERANGE)
		return log_failure(err, "--%s: the calendar or the local clock has no \"%s\"", flag,
				   text);
	return err ? log_failure(err, "--%s: \"%s\" is not a time; write it like " MOMENT_EXAMPLES,
				 flag, text)
		   : 0;
}

static int read_range(const struct query_settings *settings, struct store_query *out)
{
	uint64_t now = clock_wall_ns();
	struct moment since = { 0 }, until = { 0 };
	if (read_moment("since", settings->since, now, 0, &since) ||
	    read_moment("until", settings->until, now, since.is_relative ? 0 : since.ns, &until))
		return EXIT_USAGE;
	if (settings->until && until.ns <= since.ns)
		return log_failure(EXIT_USAGE, "--until (%s) must be later than --since (%s)",
				   format_moment(until.ns).text, format_moment(since.ns).text);
	if (settings->earlier_ns && since.ns <= settings->earlier_ns)
		return log_failure(EXIT_USAGE,
				   "--earlier needs --since, which says what to compare");
	out->since_ns = since.ns;
	/* "The last hour" has no windows from a clock that was ahead. */
	out->until_ns = !settings->until && settings->since && since.ns < now ? now : until.ns;
	/* Samples on both sides would make them look more alike than they are. */
	if (settings->earlier_ns && out->until_ns > since.ns + settings->earlier_ns)
		return log_failure(
			EXIT_USAGE,
			"--earlier: the two ranges would overlap; give at least the range's length, %s",
			format_duration(out->until_ns - since.ns).text);
	return 0;
}

static bool has_sample_type(const struct store_type *type, const char *name)
{
	for (unsigned i = 0; i < type->nr_sample_types; i++)
		if (strcmp(type->sample_types[i].type, name) == 0)
			return true;
	return false;
}

static const char *choose_type(const struct view_settings *view, const struct store_types *types)
{
	if (view->profile_type)
		return view->profile_type;
	VEC_EACH(type, types)
		if (view->sample_type && has_sample_type(type, view->sample_type))
			return type->name;
	return types->items[0].name;
}

static void add_labels_of(struct text_list *labels, const struct selector *selector)
{
	for (size_t i = 0; selector_label(selector, i); i++)
		vec_push(labels, selector_label(selector, i));
}

/* Whatever the outputs cannot show would only make the merge slower. */
static struct store_shape choose_shape(const struct view_settings *view,
				       const struct store_names *offered, struct text_list *labels)
{
	if (outputs_have_format(&view->outputs, "pprof"))
		return (struct store_shape){ STORE_ADDRESSES, NULL, MAX_STACKS };
	vec_push(labels, LABEL_SERVICE);
	vec_push(labels, LABEL_COMM);
	vec_push(labels, LABEL_STATE);
	VEC_EACH(name, offered)
		if (store_label_is_lasting(name->text))
			vec_push(labels, name->text);
	if (view->diff.label)
		vec_push(labels, view->diff.label);
	add_labels_of(labels, view->compare);
	add_labels_of(labels, view->against);
	vec_push(labels, NULL);
	bool shows_lines = view->options.list || (view->options.by && !view->diff.label);
	return (struct store_shape){ shows_lines ? STORE_LINES : STORE_FUNCTIONS, labels->items,
				     MAX_STACKS };
}

static void tell_coverage(const struct store_merged *merged, const struct store_shape *shape)
{
	const struct store_coverage *coverage = &merged->coverage;
	if (coverage->damaged_slices)
		log_warning(
			"%" PRIu64
			" or more slices of the history are damaged, and left out; check the disk",
			coverage->damaged_slices);
	if (coverage->dropped_label)
		log_warning("the older part of this range no longer has the label %s",
			    coverage->dropped_label);
	if (merged->shortened_share > 0)
		log_warning("the range has over %" PRIu32
			    " stacks, so %.1f%% of it is shortened with " STORE_RARE_FRAME
			    "; a shorter range has them whole",
			    shape->max_stacks, 100 * merged->shortened_share);
}

static int merge(struct store *store, const struct store_query *query,
		 const struct view_settings *view, struct profile **ret)
{
	CLEANUP(vec_drop) struct text_list labels = { 0 };
	CLEANUP(buffer_drop) struct buffer problem = { 0 };
	/* The viewer lets its reader filter by them. */
	CLEANUP(store_names_drop) struct store_names offered = { 0 };
	if (outputs_have_format(&view->outputs, "html") &&
	    store_list_labels(store, query, &offered, &problem))
		return log_failure(EXIT_FAILURE, "%s", problem.data);
	struct store_shape shape = choose_shape(view, &offered, &labels);
	struct store_merged merged;
	if (store_merge(store, query, &shape, &merged, &problem))
		return log_failure(EXIT_FAILURE, "%s", problem.data);
	*ret = merged.profile;
	tell_coverage(&merged, &shape);
	/* A comparison does not show the comment that says so. */
	if (merged.in_use_until_ns &&
	    (!view->sample_type || sample_type_is_gauge(view->sample_type)))
		log_warning(
			"nothing was in use at the end of the range, so this shows what was at %s",
			format_moment(merged.in_use_until_ns).text);
	if (!profile_nr_samples(merged.profile))
		return query_explain_no_match(store, query);
	profile_add_comment(merged.profile, "from %s to %s",
			    format_moment(merged.coverage.start_ns).text,
			    format_moment(merged.coverage.end_ns).text);
	return 0;
}

static int show(struct store *store, const struct store_query *query, uint64_t earlier_ns,
		struct view_settings *view)
{
	CLEANUP(profile_drop) struct profile *profile = NULL, *before = NULL;
	if (merge(store, query, view, &profile))
		return EXIT_FAILURE;
	/* The views would list only the labels that were merged. */
	CLEANUP(buffer_drop) struct buffer known = { 0 };
	if (!earlier_ns && view->diff.label && !describe_label(profile, view->diff.label, &known))
		return query_explain_no_label(store, query, view->diff.label);
	if (!earlier_ns)
		return view_show(view, profile, "the history");
	struct store_query earlier = *query;
	earlier.since_ns -= earlier_ns;
	earlier.until_ns = (query->until_ns ? query->until_ns : INT64_MAX) - earlier_ns;
	if (merge(store, &earlier, view, &before))
		return EXIT_FAILURE;
	return view_show_diff(view, (struct profile *[]){ before, profile },
			      (const char *[]){ "the earlier range", "the range" }, NULL, NULL);
}

static int count_lists(const struct query_settings *settings)
{
	return settings->lists_types + settings->lists_services + settings->lists_labels +
	       (settings->values != NULL);
}

static int check_list(const struct query_settings *settings, const struct view_settings *view)
{
	const struct output_settings *output = &view->output;
	if (settings->earlier_ns || view->compare || view->focus || view->ignore)
		return log_failure(
			EXIT_USAGE,
			"a list takes a range, --profile and --match; to filter or compare its rows, give --by LABEL instead");
	if (count_lists(settings) > 1)
		return log_failure(EXIT_USAGE,
				   "give only one of --types, --services, --labels and --values");
	VEC_EACH(path, &output->paths)
		if (strcmp(*path, "-") != 0)
			return log_failure(EXIT_USAGE,
					   "-o: lists go to standard output; redirect it");
	if (output->format && strcmp(output->format, "json") != 0 &&
	    strcmp(output->format, "table") != 0)
		return log_failure(EXIT_USAGE, "--format: a list is a table or json");
	return 0;
}

static int answer(const struct query_settings *settings, struct store_query query,
		  struct view_settings *view)
{
	CLEANUP(buffer_drop) struct buffer problem = { 0 };
	CLEANUP(store_drop) struct store *store = NULL;
	CLEANUP(store_types_drop) struct store_types types = { 0 };
	if (store_open(settings->data_dir, &store, &problem) ||
	    store_list_types(store, &types, &problem))
		return log_failure(EXIT_FAILURE, "%s", problem.data);
	if (!types.len)
		return log_failure(EXIT_FAILURE,
				   "the history in %s is empty; wait for the agent's first window",
				   settings->data_dir);
	/* The store applies these two, so the views need not. */
	CLEANUP(selector_drop) struct selector *selector = MOVE(view->match);
	query.selector = selector;
	query.type = choose_type(view, &types);
	view->profile_type = NULL;

	bool as_json = view->output.format && strcmp(view->output.format, "json") == 0;
	if (settings->lists_types)
		return query_print_types(&types, as_json);
	if (count_lists(settings))
		return query_print_names(
			store, &query, settings->lists_services ? LABEL_SERVICE : settings->values,
			as_json);
	return show(store, &query, settings->earlier_ns, view);
}

int query_main(int argc, char **argv)
{
	const char *data_dir = getenv("WICK_DATA_DIR");
	struct query_settings settings = { data_dir && *data_dir ? data_dir : DEFAULT_DATA_DIR };
	CLEANUP(view_settings_drop) struct view_settings view = VIEW_SETTINGS_DEFAULT;
	view.takes_any_type = true;
	const struct flag_group groups[] = {
		{ "Range", range_flags, &settings },
		{ "Lists", list_flags, &settings },
		VIEW_FLAG_GROUPS(&view),
		{ 0 },
	};
	const struct command_line line = {
		.name = "query",
		.usage = "[FLAGS]",
		.description =
			"Merges a range of the agent's local history, and prints its functions or writes it with -o.\n"
			"A TIME is how long ago (1h), a local time (03:10, 'yesterday 23:00', '2026-03-14 03:10'),\n"
			"or RFC 3339 (2026-03-14T03:10:00Z).\n",
		.examples = "  wick query --since 1h\n"
			    "  wick query --since 03:10 --until 03:20 --by service_name\n"
			    "  wick query --since 1d --match 'service_name=\"api\"' -o api.pb.gz\n"
			    "  wick query --since 1h --earlier 1d\n"
			    "  wick query --services\n",
		.groups = groups,
	};
	options_parse(&line, argc, argv);
	struct store_query query = { 0 };
	int status = read_range(&settings, &query);
	if (!status)
		status = count_lists(&settings) ? check_list(&settings, &view) : view_open(&view);
	return status ? status : answer(&settings, query, &view);
}
