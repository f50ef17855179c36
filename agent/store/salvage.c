#include "store/salvage.h"

#include <inttypes.h>

#include "base/log.h"
#include "store/block.h"
#include "store/space.h"

struct found_block {
	int64_t id, rank;
};

bool salvage_set_aside(const char *path)
{
	CLEANUP(memory_drop) char *aside = must_format("%s" DAMAGED_ENDING, path);
	CLEANUP(memory_drop) char *log = must_format("%s-wal", path);
	CLEANUP(memory_drop) char *index = must_format("%s-shm", path);
	if (rename(path, aside))
		return false;
	unlink(log);
	unlink(index);
	return true;
}

static struct buffer borrow(const struct rows *rows, int column)
{
	struct cursor bytes = rows_bytes(rows, column);
	return (struct buffer){ (char *)bytes.data, bytes.len };
}

/* Blobs are copied unread: whoever reads them checks them. Returns how many slices there were. */
static uint32_t copy_block(struct database *damaged, int64_t id, struct database *database)
{
	CLEANUP(rows_drop)
	struct rows block =
		database_select(damaged, "SELECT type, header, level FROM blocks WHERE id = ?",
				PARAMETERS(NUMBER(id)));
	if (!rows_next(&block))
		return 0;
	struct buffer header = borrow(&block, 1);
	int64_t copy = block_create(database, rows_text(&block, 0), &header,
				    CLAMP(rows_number(&block, 2), 0, NR_LEVELS - 1), RANK_NEWEST);
	CLEANUP(rows_drop)
	struct rows rows = database_select(
		damaged,
		"SELECT start_ns, end_ns, labels, samples, parts FROM slices WHERE " OF_BLOCK
		" ORDER BY id",
		PARAMETERS(NUMBER(id)));
	uint32_t place = 0;
	while (place < SLICES_PER_BLOCK && rows_next(&rows))
		block_append(database, copy, place++,
			     &(struct packed_slice){ rows_number(&rows, 0), rows_number(&rows, 1),
						     borrow(&rows, 2), borrow(&rows, 3),
						     borrow(&rows, 4) });
	return place;
}

static int compare_ranks(const void *a, const void *b)
{
	const struct found_block *first = a, *second = b;
	int order = COMPARE(first->rank, second->rank);
	return order ? order : COMPARE(first->id, second->id);
}

void salvage(struct database *database, uint64_t max_bytes)
{
	CLEANUP(database_drop) struct database damaged;
	database_open_to_salvage(must_format("%s" DAMAGED_ENDING, database->path), &damaged);
	/* Sorted here, since SQLite would give no row at all if the table's end is damaged. */
	CLEANUP(vec_drop) VEC(struct found_block) blocks = { 0 };
	struct rows rows = database_select(&damaged, "SELECT id, rank FROM blocks", NULL);
	while (rows_next(&rows))
		vec_push(&blocks, { rows_number(&rows, 0), rows_number(&rows, 1) });
	rows_drop(&rows);
	vec_sort(&blocks, compare_ranks);

	uint64_t nr_saved = 0;
	VEC_EACH(block, &blocks) {
		damaged.err = 0;
		database_run(database, "BEGIN IMMEDIATE", NULL);
		uint32_t nr_slices = copy_block(&damaged, block->id, database);
		space_make_room(database, max_bytes, 0);
		if (!database_finish(database, nr_slices ? 0 : -ENODATA))
			nr_saved += nr_slices;
		space_trim_log(database, max_bytes);
	}
	log_warning("the history was damaged, so a new one begins with the %" PRIu64
		    " slices that could be read; check the disk, and remove %s",
		    nr_saved, damaged.path);
}
