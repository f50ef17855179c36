#include "store/coarsen.h"

#include <inttypes.h>

#include "base/log.h"

/* No more blocks are taken once the new one has this much in memory. */
#define MAX_MEMORY (5 * MIB)

#define IS_DUE "level = ?1 AND (start_ns / ?2 + 1) * ?2 <= ?3"

struct coarsener {
	const struct level *level;
	struct tree tree;
	struct slice slice; /* The one that is being summed; it has no windows before the first. */
	VEC(struct packed_slice) done;
	VEC(int64_t) sources;
	uint64_t source_bytes, damaged_slices;
};

static void coarsener_drop(struct coarsener *coarsener)
{
	tree_drop(&coarsener->tree);
	slice_drop(&coarsener->slice);
	VEC_EACH(slice, &coarsener->done)
		packed_slice_drop(slice);
	vec_free(&coarsener->done);
	vec_free(&coarsener->sources);
}

static void finish_slice(struct coarsener *coarsener)
{
	if (coarsener->slice.span.windows)
		vec_push(&coarsener->done, slice_pack(&coarsener->slice));
	slice_drop(&coarsener->slice);
}

static uint64_t place_of(const struct coarsener *coarsener, const struct span *span)
{
	return span->start_ns / coarsener->level->slice_ns;
}

static void add_slice(struct coarsener *coarsener, const struct block_reader *block,
		      struct graft *graft)
{
	struct slice *slice = &coarsener->slice;
	const struct span *span = &block->slice.span;
	const struct profile *header = block->header;
	/* Time that comes a second time, after the clock was set back, starts a slice of its own.
	 */
	if (!slice->span.windows ||
	    place_of(coarsener, span) != place_of(coarsener, &slice->span) ||
	    span->end_ns <= slice->span.end_ns || slice_memory(slice) > MAX_MEMORY) {
		finish_slice(coarsener);
		*slice = slice_new(header->nr_types);
	}
	struct slice_recipe recipe = { .labels = coarsener->level->dropped };
	for (unsigned i = 0; i < header->nr_types; i++) {
		recipe.columns[i] = (int)i;
		if (!sample_type_is_gauge(profile_sample_type(header, i)))
			continue;
		for (uint32_t row = 0; row < slice->rows.len; row++)
			slice_values(slice, row)[i] = 0;
	}
	slice_add_stored(slice, &block->slice, graft, &recipe);
	span_add(&slice->span, span);
}

static void add_block(struct coarsener *coarsener, struct database *database, int64_t id,
		      struct cursor header)
{
	CLEANUP(block_reader_drop) struct block_reader block;
	CLEANUP(graft_drop) struct graft graft = { 0 };
	block_reader_open(&block, database, id, header, 0, INT64_MAX);
	while (block_reader_next(&block)) {
		if (!block_reader_read_samples(&block))
			continue;
		if (!graft.target)
			graft = graft_from_tree(&block.stored.tree, &coarsener->tree, STORE_LINES);
		add_slice(coarsener, &block, &graft);
	}
	coarsener->damaged_slices += block.damaged_slices;
	vec_push(&coarsener->sources, id);
}

static bool has_room(const struct coarsener *coarsener, const struct coarsening *what)
{
	return !coarsener->sources.len ||
	       (tree_memory(&coarsener->tree) < MAX_MEMORY &&
		coarsener->source_bytes <= MIN(what->max_bytes, 4 * MAX_MEMORY) &&
		coarsener->done.len < SLICES_PER_BLOCK / 2);
}

/* The first block that is due, and those like it. */
static struct rows select_sources(struct database *database, const struct coarsening *what)
{
	return database_select(
		database,
		"SELECT id, type, header, rank, bytes FROM blocks WHERE " IS_DUE
		" AND (type, header, start_ns / ?2) IS (SELECT type, header, start_ns / ?2 FROM blocks"
		"  WHERE " IS_DUE " ORDER BY rank, start_ns LIMIT 1) ORDER BY rank, start_ns",
		PARAMETERS(NUMBER(what->level), NUMBER(what->period_ns), NUMBER(what->before_ns)));
}

bool coarsen(struct database *database, const struct coarsening *what)
{
	CLEANUP(rows_drop) struct rows rows = select_sources(database, what);
	if (!rows_next(&rows))
		return false;
	CLEANUP(memory_drop) char *type = must_strdup(rows_text(&rows, 1));
	CLEANUP(buffer_drop) struct buffer header = { 0 };
	struct cursor header_bytes = rows_bytes(&rows, 2);
	buffer_append(&header, header_bytes.data, header_bytes.len);
	int64_t rank = MAX(rows_number(&rows, 3), RANK_OLDEST);

	CLEANUP(coarsener_drop)
	struct coarsener coarsener = { &levels[what->level + 1], tree_new() };
	do {
		coarsener.source_bytes += rows_number(&rows, 4);
		if (!has_room(&coarsener, what))
			break;
		add_block(&coarsener, database, rows_number(&rows, 0), rows_bytes(&rows, 2));
	} while (rows_next(&rows));
	rows_drop(&rows);
	finish_slice(&coarsener);

	/* The new block's id is taken first, so that ids only grow; its pages are the old ones'. */
	int64_t id = coarsener.done.len
			     ? block_create(database, type, &header, what->level + 1, rank)
			     : 0;
	VEC_EACH(source, &coarsener.sources)
		block_remove(database, *source);
	if (coarsener.done.len)
		packed_slice_add_parts(coarsener.done.items, &coarsener.tree, TREE_START);
	for (uint32_t place = 0; place < coarsener.done.len; place++)
		block_append(database, id, place, &coarsener.done.items[place]);
	if (coarsener.damaged_slices && !database->err)
		log_warning("%s: %" PRIu64 " damaged slices were dropped; check the disk",
			    database->path, coarsener.damaged_slices);
	return true;
}
