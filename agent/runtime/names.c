#include "runtime/names.h"

#include "runtime/runtime.h"

#define MIN_GENERATION_SIZE (2 * MIB)
#define MAX_NAME_BYTES 1024

struct cached_line {
	uint32_t name, file, line, start_line;
};

void names_append(struct buffer *out, const char *name, const char *file, uint32_t line,
		  uint32_t start_line)
{
	buffer_append(out, (const uint32_t[]){ line, start_line }, 2 * sizeof(uint32_t));
	buffer_append(out, name, strnlen(name, MAX_NAME_BYTES));
	buffer_append(out, "", 1);
	buffer_append(out, file, strnlen(file, MAX_NAME_BYTES));
	buffer_append(out, "", 1);
}

static void name_generation_drop(struct name_generation *generation)
{
	intern_drop(&generation->keys);
	intern_drop(&generation->strings);
	intern_drop(&generation->lines);
	vec_free(&generation->lines_of_key);
}

void name_cache_drop(struct name_cache *cache)
{
	for (size_t i = 0; i < 2; i++) {
		name_generation_drop(&cache->names[i]);
		piece_store_drop(&cache->pieces[i]);
	}
}

void name_cache_evict(struct name_cache *cache)
{
	name_generation_drop(&cache->names[1]);
	piece_store_drop(&cache->pieces[1]);
	cache->names[1] = (struct name_generation){ 0 };
	cache->pieces[1] = (struct piece_store){ 0 };
}

static uint32_t add_string(struct name_generation *generation, const char *text)
{
	return intern_add(&generation->strings, text, strlen(text));
}

static void add_names(struct name_generation *generation, struct name_key key,
		      const struct source_frame *frames, size_t nr_frames)
{
	struct cached_line lines[MAX_INLINE_DEPTH];
	for (size_t i = 0; i < nr_frames; i++)
		lines[i] = (struct cached_line){ add_string(generation, frames[i].name),
						 add_string(generation, frames[i].file),
						 frames[i].line, frames[i].start_line };
	if (intern_add(&generation->keys, &key, sizeof(key)) == generation->lines_of_key.len)
		vec_push(&generation->lines_of_key,
			 intern_add(&generation->lines, lines, nr_frames * sizeof(*lines)));
}

static size_t memory_of(const struct name_generation *generation)
{
	return intern_memory(&generation->keys) + intern_memory(&generation->strings) +
	       intern_memory(&generation->lines);
}

static size_t generation_size(const struct name_cache *cache)
{
	return MAX(MIN_GENERATION_SIZE, cache->ring_size);
}

void name_cache_put(struct name_cache *cache, struct name_key key, struct cursor names)
{
	if (memory_of(&cache->names[0]) > generation_size(cache)) {
		name_generation_drop(&cache->names[1]);
		cache->names[1] = cache->names[0];
		cache->names[0] = (struct name_generation){ 0 };
	}
	struct source_frame frames[MAX_INLINE_DEPTH];
	size_t nr_frames = 0;
	/* Past the limit, the last frame is replaced until it is the outermost. */
	while (cursor_left(&names)) {
		nr_frames = MIN(nr_frames + 1, MAX_INLINE_DEPTH);
		struct source_frame *frame = &frames[nr_frames - 1];
		frame->line = cursor_u32(&names);
		frame->start_line = cursor_u32(&names);
		frame->name = cursor_string(&names);
		frame->file = cursor_string(&names);
	}
	add_names(&cache->names[0], key, frames, nr_frames);
}

static int find_names(const struct name_generation *generation, struct name_key key,
		      struct source_frame *out)
{
	uint32_t id;
	if (!intern_find(&generation->keys, &key, sizeof(key), &id))
		return -ENOENT;
	id = generation->lines_of_key.items[id];
	const struct cached_line *lines = intern_bytes(&generation->lines, id);
	size_t nr_lines = intern_len(&generation->lines, id) / sizeof(*lines);
	for (size_t i = 0; out && i < nr_lines; i++) {
		const char *name = intern_bytes(&generation->strings, lines[i].name);
		out[i] = (struct source_frame){ name, name,
						intern_bytes(&generation->strings, lines[i].file),
						lines[i].line, lines[i].start_line };
	}
	return (int)nr_lines;
}

int name_cache_get(struct name_cache *cache, struct name_key key,
		   struct source_frame out[MAX_INLINE_DEPTH])
{
	int count = find_names(&cache->names[0], key, out);
	if (count >= 0)
		return count;
	struct source_frame own[MAX_INLINE_DEPTH], *frames = out ? out : own;
	count = find_names(&cache->names[1], key, frames);
	/* What is still in use moves to the young half, which so grows to twice its size at most.
	 */
	if (count >= 0)
		add_names(&cache->names[0], key, frames, count);
	return count;
}

void name_cache_add_piece(struct name_cache *cache, uint64_t scope,
			  const struct piece_record *piece)
{
	struct piece_store *young = &cache->pieces[0];
	if (piece->tag == 0 && piece_store_memory(young) > generation_size(cache) / 2) {
		piece_store_drop(&cache->pieces[1]);
		cache->pieces[1] = *young;
		*young = (struct piece_store){ 0 };
	}
	piece_store_add(young, scope, piece);
}

struct cursor name_cache_pieces(const struct name_cache *cache, struct name_key key)
{
	struct cursor pieces = cursor_over(NULL, 0);
	for (size_t i = 0; i < 2 && !pieces.len; i++)
		pieces = piece_store_find(&cache->pieces[i], key.scope, key.frame.code,
					  key.frame.detail);
	return pieces;
}
