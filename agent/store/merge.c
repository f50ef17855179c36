#include <inttypes.h>

#include "base/moment.h"
#include "base/units.h"
#include "store/scan.h"
#include "store/shorten.h"

/* While a sum grows it may take this much, for each stack that is allowed, before it is shortened.
 */
#define BYTES_PER_STACK 200
#define MIN_BYTES MIB

struct merger {
	struct scan scan;
	const struct store_shape *shape;
	struct tree tree;
	struct slice sum;
	struct graft graft; /* From the current block. */
	int64_t gauge_slice;
	uint64_t gauge_end_ns;
	size_t memory_limit;
	double rare_share;
};

static bool is_gauge(const struct profile *header, unsigned type)
{
	return sample_type_is_gauge(profile_sample_type(header, type));
}

/* The window in which a process ends has its allocations, but nothing of it in use. */
static bool holds_something(const struct block_reader *block)
{
	VEC_EACH(group, &block->slice.groups)
		for (unsigned i = 0; group->is_wanted && i < block->header->nr_types; i++)
			if (group->totals[i] && is_gauge(block->header, i))
				return true;
	return false;
}

static int note_last_match(void *context, const struct block_reader *block)
{
	struct merger *merger = context;
	if (holds_something(block) && block->slice.span.end_ns >= merger->gauge_end_ns) {
		merger->gauge_slice = block->slice_id;
		merger->gauge_end_ns = block->slice.span.end_ns;
	}
	return 0;
}

static int find_gauge_slice(struct merger *merger)
{
	for (unsigned i = 0; i < merger->scan.header->nr_types; i++)
		if (is_gauge(merger->scan.header, i))
			return scan_walk(&merger->scan,
					 &(struct visitor){ false, note_last_match, NULL, merger });
	return 0;
}

static void leave_block(void *context)
{
	graft_drop(&((struct merger *)context)->graft);
}

static size_t memory_of(const struct merger *merger)
{
	return tree_memory(&merger->tree) + slice_memory(&merger->sum);
}

static int shorten(struct merger *merger)
{
	uint32_t max_stacks = merger->shape->max_stacks;
	size_t allowed = MIN_BYTES + (size_t)BYTES_PER_STACK * max_stacks;
	graft_drop(&merger->graft);
	if (!shorten_stacks(&merger->tree, &merger->sum, max_stacks, &merger->rare_share))
		return -E2BIG;
	/* Names and labels do not shrink much. With some room to grow, the next time is not at
	 * once. */
	size_t memory = memory_of(merger);
	merger->memory_limit = MAX(allowed, memory + allowed / 3);
	return memory > 2 * allowed ? -E2BIG : 0;
}

static int add_slice(void *context, const struct block_reader *block)
{
	struct merger *merger = context;
	const struct store_shape *shape = merger->shape;
	if (!stored_slice_is_wanted(&block->slice))
		return 0;
	struct slice_recipe recipe = {
		.labels = shape->labels ? shape->labels : (const char *const[]){ NULL },
		.keeps_labels = shape->labels,
	};
	for (unsigned i = 0; i < merger->sum.nr_values; i++) {
		bool is_past =
			is_gauge(merger->scan.header, i) && block->slice_id != merger->gauge_slice;
		recipe.columns[i] = is_past ? -1 : scan_column(&merger->scan, block, i);
	}
	if (!merger->graft.target)
		merger->graft = graft_from_tree(&block->stored.tree, &merger->tree, shape->detail);
	slice_add_stored(&merger->sum, &block->slice, &merger->graft, &recipe);
	return shape->max_stacks && memory_of(merger) > merger->memory_limit ? shorten(merger) : 0;
}

static void describe(const struct merger *merger, const struct store_merged *merged)
{
	struct profile *profile = merged->profile;
	const struct store_coverage *coverage = &merged->coverage;
	CLEANUP(copier_drop) struct copier *copier = copier_new(merger->scan.header);
	copier_set_target(copier, profile);
	copy_header(copier);
	profile->period = mean_period_length(&merger->sum.period);
	profile->time_ns = coverage->start_ns;
	profile->duration_ns = coverage->profiled_ns;
	profile_add_comment(
		profile, "wick " WICK_VERSION ": %" PRIu64 " windows of history, %s profiled in %s",
		coverage->windows, format_duration(coverage->profiled_ns).text,
		format_duration(coverage->end_ns - coverage->start_ns).text);
	profile_add_comment(profile,
			    "samples lost in those windows, whatever their labels: %" PRIu64,
			    coverage->lost_samples);
	if (merged->in_use_until_ns)
		profile_add_comment(profile, "what is in use is that of %s; later there is none",
				    format_moment(merged->in_use_until_ns).text);
	if (coverage->damaged_slices)
		profile_add_comment(profile, "left out as damaged: %" PRIu64 " slices or more",
				    coverage->damaged_slices);
	if (merged->shortened_share > 0)
		profile_add_comment(profile,
				    "shortened with " STORE_RARE_FRAME ": %.1f%% of the total",
				    100 * merged->shortened_share);
}

/* The tree's parts become the profile, and the rows its samples. Returns the share of the stacks
 * that were shortened. */
static double add_samples(struct merger *merger)
{
	const struct tree *tree = &merger->tree;
	struct slice *sum = &merger->sum;
	struct profile *profile = tree->parts;
	profile->nr_types = sum->nr_values;
	uint32_t rare = merger->rare_share > 0
				? profile_add_named_location(profile, PROFILE_NO_MAPPING, 0,
							     STORE_RARE_FRAME)
				: UINT32_MAX;
	CLEANUP(copier_drop) struct copier *copier = copier_new(sum->labels);
	copier_set_target(copier, profile);
	CLEANUP(memory_drop) uint32_t *stacks = must_calloc(tree->nodes.len, sizeof(*stacks));
	CLEANUP(memory_drop) uint32_t *frames = must_calloc(TREE_MAX_DEPTH, sizeof(*frames));
	double total = 0, shortened = 0;
	for (uint32_t row = 0; row < sum->rows.len; row++) {
		uint32_t leaf = sum->rows.items[row].second;
		if (!stacks[leaf]) {
			size_t len = 0;
			for (uint32_t node = leaf; node != TREE_ROOT;
			     node = tree_parent(tree, node))
				frames[len++] = tree_location(tree, node);
			stacks[leaf] = profile_add_stack(profile, frames, len) + 1;
		}
		sum->rows.items[row] =
			(struct pair){ stacks[leaf] - 1,
				       copy_label_set(copier, sum->rows.items[row].first) };
		double value = (double)slice_values(sum, row)[merger->scan.header->default_type];
		total += value;
		if (rare != UINT32_MAX && leaf != TREE_ROOT &&
		    tree_parent(tree, leaf) != TREE_ROOT &&
		    tree_location(tree, tree_parent(tree, leaf)) == rare)
			shortened += value;
	}
	/* Distinct nodes are distinct stacks, so no row needs to be looked up. */
	profile->samples = sum->rows;
	profile->values = sum->values;
	sum->rows = (struct pairs){ 0 };
	sum->values = (struct value_list){ 0 };
	return total > 0 ? shortened / total : 0;
}

static int merge(struct merger *merger, struct store_merged *ret)
{
	const struct profile *header = merger->scan.header;
	uint32_t max_stacks = merger->shape->max_stacks;
	merger->sum = slice_new(header ? header->nr_types : 0);
	merger->memory_limit = MIN_BYTES + (size_t)BYTES_PER_STACK * max_stacks;
	int err = header ? find_gauge_slice(merger) : 0;
	if (!err)
		err = scan_walk(&merger->scan,
				&(struct visitor){ true, add_slice, leave_block, merger });
	if (!err && max_stacks)
		err = shorten(merger);
	if (err)
		return err;
	pairs_forget_slots(&merger->tree.nodes);
	pairs_forget_slots(&merger->sum.rows);
	*ret = (struct store_merged){ profile_share(merger->tree.parts), merger->scan.coverage };
	if (merger->gauge_end_ns < ret->coverage.end_ns)
		ret->in_use_until_ns = merger->gauge_end_ns;
	if (header) {
		ret->shortened_share = add_samples(merger);
		describe(merger, ret);
	}
	return 0;
}

int store_merge(struct store *store, const struct store_query *query,
		const struct store_shape *shape, struct store_merged *ret, struct buffer *problem)
{
	struct merger merger = { .shape = shape, .tree = tree_new() };
	scan_begin(&merger.scan, store, query);
	int err = merge(&merger, ret);
	tree_drop(&merger.tree);
	slice_drop(&merger.sum);
	if (err == -E2BIG)
		buffer_format(problem,
			      "the range has more than %" PRIu32 " distinct functions and labels; "
			      "choose a shorter range, or select fewer samples",
			      shape->max_stacks);
	return scan_end(&merger.scan, err, problem);
}
