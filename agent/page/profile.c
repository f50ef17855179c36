/* The stacks of a range, or of two that are compared: for the viewer, or as a file. */
#include <inttypes.h>

#include "base/clock.h"
#include "base/units.h"
#include "page/downloads.h"
#include "page/visit.h"

#define MAX_KEPT_LABELS 3
#define MAX_DOWNLOAD (10 * MIB)
#define MAX_MERGES 3

/* What is shown is the side after; a comparison has one before as well. */
struct side {
	const char *name;
	struct store_query query;
	struct selector *selector, *excluded;
	struct buffer title;
	struct store_merged merged;
};

static void side_drop(struct side *side)
{
	selector_free(side->selector);
	selector_free(side->excluded);
	buffer_drop(&side->title);
	profile_free(side->merged.profile);
}

static int choose_download(struct visit *visit, const struct download **ret)
{
	const char *name = request_parameter(visit->request, "format");
	*ret = name ? download_named(name) : NULL;
	if (name && !*ret)
		return reply_refuse(visit->reply, REPLY_BAD_REQUEST,
				    "format: give " DOWNLOAD_NAMES);
	return 0;
}

static int narrow(struct visit *visit, struct side *side, const char *parameter, bool to_the_rest)
{
	struct selector *more = NULL;
	if (visit_selector(visit, parameter, &more))
		return -EINVAL;
	if (!more)
		return 0;
	if (to_the_rest)
		side->query.excluded = side->excluded = more;
	else
		side->query.selector = side->selector = selector_join(side->selector, more);
	buffer_format(&side->title, "%s%s%s", side->title.len ? ", " : "",
		      to_the_rest ? "all but " : "", request_parameter(visit->request, parameter));
	return 0;
}

static bool is_comparison(const struct request *request)
{
	return request_parameter(request, "before-since") ||
	       request_parameter(request, "before-until") ||
	       request_parameter(request, "before-match") ||
	       request_parameter(request, "before-rest");
}

static int read_sides(struct visit *visit, struct side *before, struct side *after)
{
	const struct request *request = visit->request;
	if (visit_query(visit, &after->query))
		return -EINVAL;
	before->query = after->query;
	if (narrow(visit, after, "match", false) || narrow(visit, after, "after-match", false))
		return -EINVAL;
	if (!is_comparison(request))
		return 0;
	bool is_rest = request_parameter(request, "before-rest");
	if (is_rest && !request_parameter(request, "after-match"))
		return reply_refuse(
			visit->reply, REPLY_BAD_REQUEST,
			"the rest of what? Give the labels of the side after, like trace_id!=\"\"");
	if (visit_range(visit, "before-since", "before-until", &before->query) ||
	    narrow(visit, before, "match", false) || narrow(visit, before, "before-match", false))
		return -EINVAL;
	return is_rest ? narrow(visit, before, "after-match", true) : 0;
}

static void note_gaps(const struct side *side, struct buffer *notes)
{
	const struct store_coverage *coverage = &side->merged.coverage;
	const struct store_query *query = &side->query;
	if (coverage->dropped_label)
		buffer_format(notes, "%sThe older part of this range no longer has the label %s.\n",
			      side->name, coverage->dropped_label);
	if (coverage->coarsest_ns > query->until_ns - query->since_ns + SECOND)
		buffer_format(
			notes,
			"%sThe history here is kept in steps of %s, so this shows more than the range.\n",
			side->name, format_duration(coverage->coarsest_ns).text);
	uint64_t in_use_until = side->merged.in_use_until_ns;
	if (in_use_until && profile_is_level(side->merged.profile))
		buffer_format(
			notes,
			"%sNothing was in use at the end of the range, so this is the last that was, %s before.\n",
			side->name, format_duration(coverage->end_ns - in_use_until).text);
	if (coverage->lost_samples)
		buffer_format(notes,
			      "%s%" PRIu64 " samples of this host were lost in this range.\n",
			      side->name, coverage->lost_samples);
	if (coverage->damaged_slices)
		buffer_format(notes, "%s%" PRIu64 " damaged parts of the history were left out.\n",
			      side->name, coverage->damaged_slices);
	if (side->merged.shortened_share > 0)
		buffer_format(
			notes,
			"%sTo save memory, %.2g%% of the total has " STORE_RARE_FRAME
			" in place of some callers, whose cumulative costs are then too low. A filter or a shorter range shows them, as does wick query.\n",
			side->name, 100 * side->merged.shortened_share);
}

static int merge_side(struct visit *visit, struct side *side, const struct store_shape *shape,
		      struct buffer *notes)
{
	if (visit_check(visit, store_merge(visit->store, &side->query, shape, &side->merged,
					   &visit->problem)))
		return -EINVAL;
	struct profile *profile = side->merged.profile;
	const char *value = request_parameter(visit->request, "value");
	if (!profile->nr_types)
		profile_add_type(profile, value ?: side->query.type, "count");
	int type = value ? profile_find_type(profile, value) : (int)profile->default_type;
	if (type < 0)
		return reply_refuse(
			visit->reply, REPLY_BAD_REQUEST,
			"value: these profiles have no \"%.64s\"; /api/types lists what they have",
			value);
	profile->default_type = type;
	if (*side->name && !profile_total(profile, type))
		return reply_refuse(visit->reply, REPLY_NOT_FOUND,
				    "%sno samples match; choose another range or other labels",
				    side->name);
	note_gaps(side, notes);
	return 0;
}

/* Each label splits stacks, so the viewer gets only the one that it splits by. */
static void choose_labels(const char *by, const struct download *download, const char **labels)
{
	if (download) {
		*labels++ = LABEL_SERVICE;
		*labels++ = LABEL_COMM;
	}
	if (by && (!download || (strcmp(by, LABEL_SERVICE) != 0 && strcmp(by, LABEL_COMM) != 0)))
		*labels = by;
}

/* A format that spells every stack out gets fewer of them, if it would be too large. */
static int merge_sides(struct visit *visit, const struct download *download, struct side *before,
		       struct side *after, struct buffer *notes)
{
	const char *labels[MAX_KEPT_LABELS + 1] = { 0 };
	choose_labels(request_parameter(visit->request, "by"), download, labels);
	bool compares = is_comparison(visit->request);
	struct store_shape shape = { download ? download->detail : STORE_FUNCTIONS, labels,
				     STORE_AGENT_MAX_STACKS / (compares ? 2 : 1) };
	for (int i = 0; i < MAX_MERGES; i++) {
		if ((compares && merge_side(visit, before, &shape, notes)) ||
		    merge_side(visit, after, &shape, notes))
			return -EINVAL;
		uint64_t size = download ? download_size(download, before->merged.profile) +
						   download_size(download, after->merged.profile)
					 : 0;
		if (size <= MAX_DOWNLOAD)
			return 0;
		uint64_t stacks = MAX(profile_nr_samples(after->merged.profile),
				      compares ? profile_nr_samples(before->merged.profile) : 0);
		shape.max_stacks = stacks * (MAX_DOWNLOAD * 3 / 4) / size + 1;
		profile_free(MOVE(before->merged.profile));
		profile_free(MOVE(after->merged.profile));
		buffer_truncate(notes, 0);
	}
	return reply_refuse(
		visit->reply, REPLY_TOO_LARGE,
		"this file would be too large for the agent; download pprof, or use wick query");
}

static int choose_measure(struct visit *visit, struct diff_options *options)
{
	const char *basis = request_parameter(visit->request, "basis") ?: "share";
	if (strcmp(basis, "rate") == 0)
		options->measure = DIFF_ABSOLUTE;
	else if (strcmp(basis, "share") != 0)
		return reply_refuse(visit->reply, REPLY_BAD_REQUEST, "basis: give share or rate");
	return 0;
}

void serve_profile(void *context, const struct request *request, struct reply *reply)
{
	struct page *page = context;
	bool compares = is_comparison(request);
	CLEANUP(visit_drop) struct visit visit = { request, reply };
	CLEANUP(side_drop) struct side before = { "Before: " };
	CLEANUP(side_drop) struct side after = { compares ? "After: " : "" };
	const struct download *download = NULL;
	struct diff_options options = { 0 };
	if (choose_download(&visit, &download) || choose_measure(&visit, &options) ||
	    read_sides(&visit, &before, &after) || visit_open(&visit, page, &page->merging))
		return;

	CLEANUP(buffer_drop) struct buffer notes = { 0 };
	if (merge_sides(&visit, download, &before, &after, &notes))
		return;
	const struct profile *profile = after.merged.profile;
	if (download && !profile_nr_samples(profile)) {
		reply_refuse(reply, REPLY_NOT_FOUND,
			     "no samples match; choose another range or other labels");
		return;
	}
	CLEANUP(diff_drop)
	struct diff *diff = compares ? diff_new(before.merged.profile, profile, &options) : NULL;
	const char *first_title = compares ? before.title.data : after.title.data;
	struct viewer_remarks remarks = { { first_title, after.title.data },
					  notes.data,
					  !download };
	reply->content_type = "application/json";
	if (download)
		download_serve(download, profile, diff, &remarks, reply);
	else if (diff)
		viewer_data_diff(diff, &remarks, &reply->body);
	else
		viewer_data(profile, &remarks, &reply->body);
}
