/* Keeps the history's files within their share of the disk. */
#pragma once
#include "store/database.h"

/* Small pages let a history of a few kilobytes hold something. */
unsigned space_page_size(uint64_t max_bytes);
/* Tells SQLite how long its log may grow. */
void space_configure(struct database *database, uint64_t max_bytes);

/*
 * As part of a transaction, removes the oldest blocks other than @spared until the rest fits.
 * False if that one alone is too much.
 */
bool space_make_room(struct database *database, uint64_t max_bytes, int64_t spared);

/* Outside a transaction: empties a log that is too long. -EBUSY if readers have long prevented it.
 */
int space_trim_log(struct database *database, uint64_t max_bytes);

/* Of the database and its log. */
uint64_t space_used(const struct database *database);
