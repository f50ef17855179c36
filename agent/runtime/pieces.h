/*
 * The pieces that the kernel has sent of each code object. All share one buffer: as blocks of their
 * own they would come and go among lasting ones, and leave the heap ever fuller of holes.
 */
#pragma once
#include "base/cursor.h"
#include "base/intern.h"
#include "bpf/records.h"

#define MAX_PIECES_OF_CODE (64 * KIB)

struct piece_place {
	size_t offset;
	uint32_t len, room;
};

/* All zeros is an empty one. */
struct piece_store {
	struct intern codes;
	VEC(struct piece_place) places; /* By the id in `codes`. */
	struct buffer bytes;
};

/* A piece with the tag 0 starts its code's anew. Any other is ignored unless it follows one. */
void piece_store_add(struct piece_store *store, uint64_t scope, const struct piece_record *piece);
/* Records end to end, each padded to 8 bytes. Valid until the next is added. */
struct cursor piece_store_find(const struct piece_store *store, uint64_t scope, uint64_t code,
			       uint32_t detail);
size_t piece_store_memory(const struct piece_store *store);
void piece_store_drop(struct piece_store *store);
