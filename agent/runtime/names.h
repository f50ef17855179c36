/* The names of runtimes' frames, and the pieces of memory to make them from. Both are bounded. */
#pragma once
#include "base/cursor.h"
#include "base/intern.h"
#include "binary/library.h"
#include "runtime/pieces.h"

/* A frame, and the runtime within which it has its meaning: a serial, or 0 for every process. */
struct name_key {
	uint64_t scope;
	struct frame frame;
};

struct name_generation {
	struct intern keys, strings, lines;
	VEC(uint32_t) lines_of_key;
};

/* Of each pair the first is being filled; when it is full the second goes. All zeros is empty. */
struct name_cache {
	struct name_generation names[2];
	struct piece_store pieces[2];
	size_t ring_size; /* It grows with the ring, which is sized for the host's rate of stacks.
			   */
};

void name_cache_drop(struct name_cache *cache);
/* Lets go of the older halves now. */
void name_cache_evict(struct name_cache *cache);

/* @names is what names_append() wrote. */
void name_cache_put(struct name_cache *cache, struct name_key key, struct cursor names);
/*
 * How many functions @key stands for, or -ENOENT. If @out is not NULL it gets them, valid until the
 * next call.
 */
int name_cache_get(struct name_cache *cache, struct name_key key,
		   struct source_frame out[MAX_INLINE_DEPTH]);

void name_cache_add_piece(struct name_cache *cache, uint64_t scope,
			  const struct piece_record *piece);
/* Those of the frame's code, as struct target_memory takes them. Valid until the next is added. */
struct cursor name_cache_pieces(const struct name_cache *cache, struct name_key key);
