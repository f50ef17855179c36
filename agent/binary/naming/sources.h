/*
 * Finds the files that a binary's lines can be read from: itself, its debug file, and the file that
 * dwz split off. For a worker. Nothing is kept open, since that would keep filesystems busy.
 */
#pragma once
#include "binary/cache/foreign.h"
#include "binary/elf/note.h"

#define NR_SOURCES (INPUT_ALT_FILE + 1)

struct build_id {
	char hex[2 * MAX_BUILD_ID_LEN + 1];
};

struct search {
	struct cache *cache;
	pulse *due_ns;
	struct file_origin origin;
	const struct index *index; /* The binary's. */
	/* What was found the last time, which spares hashing it again. The first is always known.
	 */
	struct foreign_file known[NR_SOURCES];

	struct foreign_file files[NR_SOURCES]; /* By enum indexer_input. */
	struct cached_index *debug;	       /* The debug file's index. */
	struct build_id missing;	       /* Of a file that a server might have. */
	bool lacks_alt_file;
	int own_root, its_root;
	char *debug_path;
};

/* Fills in the second half of @search, but leaves the binary itself closed. */
void search_for_debug_files(struct search *search);
/* Opens the binary, or any file with the same bytes. */
bool search_for_binary(struct search *search);
void search_drop(struct search *search);
