/* Stacks as a tree, so that what they share is kept once. A stack is known by its leaf's node. */
#pragma once
#include "base/pairs.h"
#include "profile/copy.h"
#include "store/store.h"

#define TREE_ROOT 0 /* The empty stack. */
#define TREE_MAX_DEPTH 8192

struct tree {
	struct profile *parts; /* Only its strings, functions, mappings and locations. */
	struct pairs nodes;    /* A parent, which comes before its children, and a location. */
};

struct tree tree_new(void);
size_t tree_memory(const struct tree *tree);
void tree_drop(struct tree *tree);

static inline uint32_t tree_parent(const struct tree *tree, uint32_t node)
{
	return tree->nodes.items[node].first;
}

static inline uint32_t tree_location(const struct tree *tree, uint32_t node)
{
	return tree->nodes.items[node].second;
}

static inline uint32_t tree_add(struct tree *tree, uint32_t parent, uint32_t location)
{
	/* Most nodes follow their parent, where they are found without a miss in the cache. */
	uint32_t next = parent + 1;
	if (next < tree->nodes.len && tree_parent(tree, next) == parent &&
	    tree_location(tree, next) == location)
		return next;
	return pairs_add(&tree->nodes, parent, location);
}

/* Copies stacks into a tree, each part once. The source must not grow meanwhile. */
struct graft {
	const struct profile *parts;
	const struct tree *source; /* NULL if the stacks are those of `parts`. */
	struct tree *target;
	enum store_detail detail;
	struct copier *copier;
	/* For each id in the source, the one in the target plus one. */
	uint32_t *functions, *locations, *nodes;
	struct buffer batch;  /* Locations on their way to the target. */
	VEC(uint32_t) wanted; /* Nodes of the source, each after its parent. */
};

struct graft graft_from_profile(const struct profile *source, struct tree *target);
struct graft graft_from_tree(const struct tree *source, struct tree *target,
			     enum store_detail detail);
void graft_drop(struct graft *graft);

/* Each takes an id in the source and returns the id in the target. */
uint32_t graft_location(struct graft *graft, uint32_t id);
uint32_t graft_stack(struct graft *graft, uint32_t id);
uint32_t graft_node(struct graft *graft, uint32_t id);
/* The next graft_node() copies this one too. Many at once are faster than one at a time. */
void graft_want_node(struct graft *graft, uint32_t id);
