#include "store/tree.h"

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
	graft.mappings = must_calloc(intern_count(&source->mappings), sizeof(uint32_t));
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
	free(graft->mappings);
	free(graft->locations);
	free(graft->nodes);
	vec_free(&graft->lines);
	vec_free(&graft->path);
	*graft = (struct graft){ 0 };
}

static uint32_t graft_function(struct graft *graft, uint32_t id)
{
	if (!graft->functions[id]) {
		struct function function = *profile_function(graft->parts, id);
		function.name = copy_string(graft->copier, function.name);
		function.system_name = copy_string(graft->copier, function.system_name);
		function.file = copy_string(graft->copier, function.file);
		graft->functions[id] = profile_add_function(graft->target->parts, function) + 1;
	}
	return graft->functions[id] - 1;
}

static uint32_t graft_mapping(struct graft *graft, uint32_t id)
{
	if (id == PROFILE_NO_MAPPING)
		return id;
	if (!graft->mappings[id]) {
		struct mapping mapping = *profile_mapping(graft->parts, id);
		mapping.file = copy_string(graft->copier, mapping.file);
		mapping.build_id = copy_string(graft->copier, mapping.build_id);
		graft->mappings[id] = profile_add_mapping(graft->target->parts, mapping) + 1;
	}
	return graft->mappings[id] - 1;
}

static uint32_t add_location(struct graft *graft, const struct location *location)
{
	graft->lines.len = 0;
	for (uint32_t i = 0; i < location->nr_lines; i++)
		vec_push(&graft->lines,
			 { graft_function(graft, location->lines[i].function),
			   graft->detail == STORE_FUNCTIONS ? 0 : location->lines[i].number });
	/* Without a function, the address is all that tells one place from another. */
	bool keeps_address = graft->detail == STORE_ADDRESSES || !location->nr_lines;
	return profile_add_location(graft->target->parts, graft_mapping(graft, location->mapping),
				    keeps_address ? location->address : 0, graft->lines.items,
				    graft->lines.len);
}

uint32_t graft_location(struct graft *graft, uint32_t id)
{
	if (!graft->locations[id])
		graft->locations[id] = add_location(graft, profile_location(graft->parts, id)) + 1;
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

uint32_t graft_node(struct graft *graft, uint32_t id)
{
	for (; !graft->nodes[id]; id = tree_parent(graft->source, id))
		vec_push(&graft->path, id);
	uint32_t node = graft->nodes[id] - 1;
	while (graft->path.len) {
		id = graft->path.items[--graft->path.len];
		node = tree_add(graft->target, node,
				graft_location(graft, tree_location(graft->source, id)));
		graft->nodes[id] = node + 1;
	}
	return node;
}
