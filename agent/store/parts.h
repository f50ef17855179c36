/* The stored form of a block's header, and of what its tree has gained since a mark. */
#pragma once
#include "base/cursor.h"
#include "store/tree.h"

/* Sample types and period. Equal headers give equal bytes. */
void header_encode(const struct profile *profile, struct buffer *out);
/* A profile with no samples; NULL if the bytes are damaged. */
struct profile *header_decode(struct cursor in);

struct tree_mark {
	uint32_t strings, mappings, functions, locations, nodes;
};

/* That of a new tree. */
#define TREE_START ((struct tree_mark){ .strings = 1, .nodes = 1 })

struct tree_mark tree_mark(const struct tree *tree);
void parts_encode(const struct tree *tree, struct tree_mark since, struct buffer *out);

/* A tree that is being read back. Nothing can be looked up in its nodes. */
struct stored_tree {
	struct tree tree;
	VEC(uint16_t) depths;
};

/* Appends to @stored. After a failure it is sound, but can take no more. */
bool parts_decode(struct cursor in, struct stored_tree *stored);
void stored_tree_drop(struct stored_tree *stored);
