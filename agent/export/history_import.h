/* Moves the pprof files of DATA_DIR/profiles, where wick once kept its history, into the store. */
#pragma once
#include "store/writer.h"

struct history_import;

/* NULL if there is no such folder. */
struct history_import *history_import_new(const char *data_dir);
void history_import_free(struct history_import *import);

/*
 * Imports and removes some of the files, the oldest first. Returns 1 if there are more, 0 at the
 * end, or -errno with a @problem, after which it may be called again.
 */
int history_import_step(struct history_import *import, struct store_writer *writer,
			struct buffer *problem);
