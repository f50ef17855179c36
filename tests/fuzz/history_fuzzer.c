/*
 * A block's blobs, each after its length, as they are once unpacked: a checksum would stop nearly
 * every input. Whatever decodes can be summed and shortened, and encodes to something alike.
 */
#include "fuzz.h"
#include "store/packing.h"
#include "store/parts.h"
#include "store/shorten.h"

static struct cursor next_blob(struct cursor *in)
{
	return cursor_slice(in, cursor_uleb128(in));
}

static void check_round_trip(const struct tree *tree, const struct slice *sum)
{
	CLEANUP(buffer_drop) struct buffer parts = { 0 }, labels = { 0 }, samples = { 0 };
	parts_encode(tree, TREE_START, &parts);
	slice_encode(sum, &labels, &samples);
	CLEANUP(stored_tree_drop) struct stored_tree again = { tree_new() };
	CLEANUP(stored_slice_drop) struct stored_slice slice = { 0 };
	require(parts_decode(cursor_over(parts.data, parts.len), &again));
	require(again.tree.nodes.len == tree->nodes.len);
	require(slice_decode_labels(cursor_over(labels.data, labels.len), sum->nr_values, &slice));
	require(slice_decode_samples(cursor_over(samples.data, samples.len), tree->nodes.len,
				     &slice));
}

FUZZ(data, size)
{
	struct cursor in = cursor_over(data, size);
	CLEANUP(buffer_drop) struct buffer unpacked = { 0 };
	CLEANUP(unpacker_drop) struct unpacker unpacker = { 0 };
	unpack_frame(&unpacker, in, &unpacked);
	CLEANUP(profile_drop) struct profile *header = header_decode(next_blob(&in));
	if (!header)
		return 0;
	CLEANUP(stored_tree_drop) struct stored_tree stored = { tree_new() };
	CLEANUP(stored_slice_drop) struct stored_slice slice = { 0 };
	CLEANUP(tree_drop) struct tree tree = tree_new();
	CLEANUP(slice_drop) struct slice sum = slice_new(header->nr_types);
	sum.span.windows = 1;
	struct slice_recipe recipe = { .labels = (const char *const[]){ "trace_id", NULL } };
	for (unsigned i = 0; i < header->nr_types; i++)
		recipe.columns[i] = (int)i;
	/* As in a block, slices may still use a tree whose end is damaged. */
	for (bool is_sound = true; cursor_left(&in);) {
		struct cursor parts = next_blob(&in), labels = next_blob(&in),
			      samples = next_blob(&in);
		is_sound = is_sound && parts_decode(parts, &stored);
		if (!slice_decode_labels(labels, header->nr_types, &slice) ||
		    !slice_decode_samples(samples, stored.tree.nodes.len, &slice))
			continue;
		CLEANUP(graft_drop)
		struct graft graft = graft_from_tree(&stored.tree, &tree, size % 3);
		slice_add_stored(&sum, &slice, &graft, &recipe);
	}
	check_round_trip(&tree, &sum);
	if (shorten_stacks(&tree, &sum, 2, &(double){ 0 }))
		require(sum.rows.len <= 2);
	return 0;
}
