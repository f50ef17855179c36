#include "store/tree.h"

/* In place of the id in the target, of a part that is about to get one. */
#define WANTED UINT32_MAX

struct tree tree_new(void)
{
	struct tree tree = { profile_new() };
	pairs_add(&tree.nodes, UINT32_MAX, UINT32_MAX);
	return tree;
}

size_t tree_memory(const struct tree *tree)
{
	return profile_memory(tree->parts) + pairs_memory(&tree->nodes);
}

void tree_drop(struct tree *tree)
{
	profile_free(MOVE(tree->parts));
	pairs_drop(&tree->nodes);
}

struct graft graft_from_profile(const struct profile *source, struct tree *target)
{
	struct graft graft = { source, NULL, target, STORE_ADDRESSES, copier_new(source) };
	copier_set_target(graft.copier, target->parts);
	graft.functions = must_calloc(intern_count(&source->functions), sizeof(uint32_t));
	graft.locations = must_calloc(intern_count(&source->locations), sizeof(uint32_t));
	return graft;
}

struct graft graft_from_tree(const struct tree *source, struct tree *target,
			     enum store_detail detail)
{
	struct graft graft = graft_from_profile(source->parts, target);
	graft.source = source;
	graft.detail = detail;
	graft.nodes = must_calloc(source->nodes.len, sizeof(uint32_t));
	graft.nodes[TREE_ROOT] = TREE_ROOT + 1;
	return graft;
}

void graft_drop(struct graft *graft)
{
	copier_free(graft->copier);
	free(graft->functions);
	free(graft->locations);
	free(graft->nodes);
	buffer_drop(&graft->batch);
	vec_free(&graft->wanted);
	*graft = (struct graft){ 0 };
}

static uint32_t graft_function(struct graft *graft, uint32_t id)
{
	if (!graft->functions[id])
		graft->functions[id] = copy_function(graft->copier, id) + 1;
	return graft->functions[id] - 1;
}

/* Appends the location as the target would have it. */
static void translate_location(struct graft *graft, uint32_t id, struct buffer *out)
{
	const struct location *source = profile_location(graft->parts, id);
	size_t size = intern_len(&graft->parts->locations, id);
	struct location *location = (struct location *)buffer_reserve(out, size);
	location->nr_lines = source->nr_lines;
	for (uint32_t i = 0; i < source->nr_lines; i++)
		location->lines[i] =
			(struct line){ graft_function(graft, source->lines[i].function),
				       graft->detail == STORE_FUNCTIONS ? 0
									: source->lines[i].number };
	location->mapping = copy_mapping(graft->copier, source->mapping);
	/* Without a function, the address is all that tells one place from another. */
	bool keeps_address = graft->detail == STORE_ADDRESSES || !source->nr_lines;
	location->address = keeps_address ? source->address : 0;
	out->len += size;
}

static void add_locations(struct graft *graft, const uint32_t *ids, size_t count)
{
	size_t lens[INTERN_BATCH] = { 0 };
	uint32_t added[INTERN_BATCH];
	graft->batch.len = 0;
	for (size_t i = 0; i < count; i++) {
		translate_location(graft, ids[i], &graft->batch);
		lens[i] = intern_len(&graft->parts->locations, ids[i]);
	}
	intern_add_batch(&graft->target->parts->locations, graft->batch.data, lens, count, added);
	for (size_t i = 0; i < count; i++)
		graft->locations[ids[i]] = added[i] + 1;
}

uint32_t graft_location(struct graft *graft, uint32_t id)
{
	if (!graft->locations[id])
		add_locations(graft, &id, 1);
	return graft->locations[id] - 1;
}

uint32_t graft_stack(struct graft *graft, uint32_t id)
{
	size_t len;
	const uint32_t *locations = profile_stack(graft->parts, id, &len);
	uint32_t node = TREE_ROOT;
	if (len > TREE_MAX_DEPTH) {
		len = TREE_MAX_DEPTH - 1;
		node = tree_add(graft->target, node,
				profile_add_named_location(graft->target->parts, PROFILE_NO_MAPPING,
							   0, TRUNCATED_PREFIX "too deep]"));
	}
	while (len--)
		node = tree_add(graft->target, node, graft_location(graft, locations[len]));
	return node;
}

void graft_want_node(struct graft *graft, uint32_t id)
{
	size_t first = graft->wanted.len;
	for (; !graft->nodes[id]; id = tree_parent(graft->source, id)) {
		graft->nodes[id] = WANTED;
		vec_push(&graft->wanted, id);
	}
	/* Parents come first. */
	uint32_t *items = graft->wanted.items;
	for (size_t end = graft->wanted.len; first + 1 < end; first++) {
		uint32_t last = items[--end];
		items[end] = items[first];
		items[first] = last;
	}
}

static void add_wanted_locations(struct graft *graft)
{
	uint32_t ids[INTERN_BATCH];
	size_t count = 0;
	VEC_EACH(node, &graft->wanted) {
		uint32_t id = tree_location(graft->source, *node);
		if (graft->locations[id])
			continue;
		graft->locations[id] = WANTED;
		ids[count++] = id;
		if (count == INTERN_BATCH) {
			add_locations(graft, ids, count);
			count = 0;
		}
	}
	if (count)
		add_locations(graft, ids, count);
}

/* Until its parent is there, a node's key is wrong, and fetching that does no harm. */
static struct pair key_in_target(const struct graft *graft, uint32_t node)
{
	return (struct pair){ graft->nodes[tree_parent(graft->source, node)] - 1,
			      graft->locations[tree_location(graft->source, node)] - 1 };
}

static void add_wanted_nodes(struct graft *graft)
{
	add_wanted_locations(graft);
	const uint32_t *wanted = graft->wanted.items;
	for (size_t i = 0; i < graft->wanted.len; i++) {
		if (i + PAIRS_LOOKAHEAD < graft->wanted.len)
			pairs_prefetch(&graft->target->nodes,
				       key_in_target(graft, wanted[i + PAIRS_LOOKAHEAD]));
		struct pair key = key_in_target(graft, wanted[i]);
		graft->nodes[wanted[i]] = tree_add(graft->target, key.first, key.second) + 1;
	}
	graft->wanted.len = 0;
}

uint32_t graft_node(struct graft *graft, uint32_t id)
{
	if (!graft->nodes[id])
		graft_want_node(graft, id);
	if (graft->wanted.len)
		add_wanted_nodes(graft);
	return graft->nodes[id] - 1;
}
