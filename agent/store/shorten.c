#include "store/shorten.h"

#include <math.h>

/* On average, for each stack that is allowed. The first bounds the result, the second the tree. */
#define FRAMES_PER_STACK 40
#define NODES_PER_STACK 3
#define MIN_NODES (4 * TREE_MAX_DEPTH)
#define GROWTH 1.5

struct shortener {
	const struct tree *tree;
	const struct slice *slice;
	/* For each node. An anchor is the nearest that stays: the node itself or an ancestor. */
	float *shares;
	uint32_t *anchors;
	uint16_t *depths;
};

/* Every sample type counts the same, so a stack stays if it matters to any of them. */
static void weigh(struct shortener *shortener)
{
	const struct slice *slice = shortener->slice;
	const struct tree *tree = shortener->tree;
	double totals[PROFILE_MAX_TYPES] = { 0 };
	for (uint32_t row = 0; row < slice->rows.len; row++)
		for (unsigned i = 0; i < slice->nr_values; i++)
			totals[i] += fabs((double)slice_values(slice, row)[i]);
	for (uint32_t row = 0; row < slice->rows.len; row++)
		for (unsigned i = 0; i < slice->nr_values; i++)
			shortener->shares[slice->rows.items[row].second] +=
				(float)(fabs((double)slice_values(slice, row)[i]) /
					MAX(totals[i], 1) / slice->nr_values);
	for (uint32_t node = tree->nodes.len - 1; node > TREE_ROOT; node--)
		shortener->shares[tree_parent(tree, node)] += shortener->shares[node];
}

static bool stays_whole(const struct shortener *shortener, uint32_t node)
{
	uint32_t anchor = shortener->anchors[node];
	return anchor == node || anchor == tree_parent(shortener->tree, node);
}

static bool fits(struct shortener *shortener, double share, uint64_t max_stacks)
{
	const struct tree *tree = shortener->tree;
	uint64_t nr_nodes = 0, nr_frames = 0;
	for (uint32_t node = 1; node < tree->nodes.len; node++) {
		bool stays = shortener->shares[node] >= share;
		shortener->anchors[node] =
			stays ? node : shortener->anchors[tree_parent(tree, node)];
		nr_nodes += stays;
	}
	if (nr_nodes > MIN_NODES + NODES_PER_STACK * max_stacks)
		return false;
	CLEANUP(pairs_drop) struct pairs stubs = { 0 };
	CLEANUP(pairs_drop) struct pairs rows = { 0 };
	VEC_EACH(row, &shortener->slice->rows) {
		uint32_t node = row->second, anchor = shortener->anchors[node];
		size_t nr_rows = rows.len;
		if (!stays_whole(shortener, node))
			node = tree->nodes.len +
			       pairs_add(&stubs, anchor, tree_location(tree, node));
		if (pairs_add(&rows, row->first, node) == nr_rows)
			nr_frames += shortener->depths[anchor] + 2;
		if (rows.len > max_stacks)
			return false;
	}
	return nr_frames <= MIN_NODES + FRAMES_PER_STACK * max_stacks;
}

/* The same with nothing shortened: the usual case, and one that needs no table. */
static bool fits_whole(const struct shortener *shortener, uint64_t max_stacks)
{
	const struct tree *tree = shortener->tree;
	if (tree->nodes.len - 1 > MIN_NODES + NODES_PER_STACK * max_stacks ||
	    shortener->slice->rows.len > max_stacks)
		return false;
	uint64_t nr_frames = 0;
	VEC_EACH(row, &shortener->slice->rows)
		nr_frames += shortener->depths[row->second] + 2;
	return nr_frames <= MIN_NODES + FRAMES_PER_STACK * max_stacks;
}

static void rebuild(const struct shortener *shortener, struct tree *tree, struct slice *slice)
{
	CLEANUP(graft_drop)
	struct graft graft = graft_from_tree(shortener->tree, tree, STORE_ADDRESSES);
	uint32_t rare =
		profile_add_named_location(tree->parts, PROFILE_NO_MAPPING, 0, STORE_RARE_FRAME);
	for (uint32_t row = 0; row < shortener->slice->rows.len; row++) {
		struct pair old = shortener->slice->rows.items[row];
		uint32_t node;
		if (stays_whole(shortener, old.second)) {
			node = graft_node(&graft, old.second);
		} else {
			node = tree_add(tree, graft_node(&graft, shortener->anchors[old.second]),
					rare);
			node = tree_add(
				tree, node,
				graft_location(&graft, tree_location(shortener->tree, old.second)));
		}
		slice_add(slice, old.first, node, slice_values(shortener->slice, row));
	}
}

static void shortener_drop(struct shortener *shortener)
{
	free(shortener->shares);
	free(shortener->anchors);
	free(shortener->depths);
}

bool shorten_stacks(struct tree *tree, struct slice *slice, uint32_t max_stacks, double *share)
{
	size_t nr_nodes = tree->nodes.len;
	CLEANUP(shortener_drop)
	struct shortener shortener = { tree, slice, must_calloc(nr_nodes, sizeof(float)),
				       must_calloc(nr_nodes, sizeof(uint32_t)),
				       must_calloc(nr_nodes, sizeof(uint16_t)) };
	/* Nothing is looked up in the old tables again, and this is when memory peaks. */
	pairs_forget_slots(&tree->nodes);
	pairs_forget_slots(&slice->rows);
	for (uint32_t node = 1; node < nr_nodes; node++)
		shortener.depths[node] = shortener.depths[tree_parent(tree, node)] + 1;
	if (*share == 0 && fits_whole(&shortener, max_stacks))
		return true;
	weigh(&shortener);
	/* As the sum grows, the same calls become a smaller share of it. */
	*share = *share > 0 ? *share / GROWTH : 0.1 / max_stacks;
	while (!fits(&shortener, *share, max_stacks)) {
		if (*share > 1)
			return false;
		*share = MAX(*share * GROWTH, 0.1 / max_stacks);
	}

	struct tree short_tree = tree_new();
	struct slice short_slice = { slice->span, slice->period, profile_share(slice->labels),
				     .nr_values = slice->nr_values };
	rebuild(&shortener, &short_tree, &short_slice);
	tree_drop(tree);
	slice_drop(slice);
	*tree = short_tree;
	*slice = short_slice;
	return true;
}
