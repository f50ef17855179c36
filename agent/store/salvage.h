/* A file that SQLite finds damaged can take no more, so a new one takes over what is sound. */
#pragma once
#include "store/database.h"

#define DAMAGED_ENDING ".damaged"

/* Renames the closed file at @path, and removes its log. */
bool salvage_set_aside(const char *path);
/* Copies what can be read of that file into @database, which has taken its place. */
void salvage(struct database *database, uint64_t max_bytes);
