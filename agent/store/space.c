#include "store/space.h"

#include <inttypes.h>
#include <sys/stat.h>

#include "store/block.h"

#define MAX_LOG (4 * MIB)
/* While readers keep the log from being emptied, it may grow this far. */
#define MAX_HELD_LOG (64 * MIB)

unsigned space_page_size(uint64_t max_bytes)
{
	return max_bytes < MIB ? 512 : 4096;
}

static uint64_t log_room(uint64_t max_bytes)
{
	return MIN(max_bytes / 8, MAX_LOG);
}

static uint64_t page_size_of(struct database *database)
{
	return MAX(database_number(database, "PRAGMA page_size", NULL), 512);
}

void space_configure(struct database *database, uint64_t max_bytes)
{
	database_set(database, "wal_autocheckpoint",
		     MAX(log_room(max_bytes) / 2 / page_size_of(database), 1));
	database_set(database, "journal_size_limit", log_room(max_bytes));
}

bool space_make_room(struct database *database, uint64_t max_bytes, int64_t spared)
{
	int64_t max_pages = (int64_t)((max_bytes - log_room(max_bytes)) / page_size_of(database));
	int64_t excess = database_number(database, "PRAGMA page_count", NULL) - max_pages;
	if (excess <= 0)
		return true;
	while (database_number(database, "PRAGMA freelist_count", NULL) < excess) {
		CLEANUP(rows_drop)
		struct rows oldest = database_select(
			database,
			"SELECT id FROM blocks WHERE id != ? ORDER BY rank, start_ns LIMIT 1",
			PARAMETERS(NUMBER(spared)));
		if (!rows_next(&oldest))
			return false;
		int64_t id = rows_number(&oldest, 0);
		rows_drop(&oldest);
		block_remove(database, id);
	}
	database_set(database, "incremental_vacuum", excess);
	return true;
}

static uint64_t size_of(const struct database *database, const char *ending)
{
	CLEANUP(memory_drop) char *path = must_format("%s%s", database->path, ending);
	struct stat info;
	return stat(path, &info) ? 0 : info.st_size;
}

int space_trim_log(struct database *database, uint64_t max_bytes)
{
	if (size_of(database, "-wal") <= log_room(max_bytes) &&
	    size_of(database, "") <= max_bytes - log_room(max_bytes))
		return 0;
	int err = database_run(database, "PRAGMA wal_checkpoint(TRUNCATE)", NULL);
	database->err = 0;
	if (size_of(database, "-wal") <= MAX_HELD_LOG)
		return 0;
	return err ? err : -EBUSY;
}

uint64_t space_used(const struct database *database)
{
	return size_of(database, "") + size_of(database, "-wal");
}
