/*
 * A file that someone else may change at any moment, known by a hash of all its bytes. What is
 * cached under that hash serves every container, so it must come from those very bytes.
 * Everything here may block, and returns 0, or -errno with @problem filled in.
 */
#pragma once
#include "binary/cache/digest.h"

#define MAX_FILE_SIZE (8 * GIB)

struct foreign_file {
	int fd;
	struct file_stamp stamp;
	struct cache_key id;
	bool has_lasting_stamp; /* Its filesystem never gives one stamp to two contents. */
	bool is_copy;		/* `fd` is now a copy of our own. */
};

#define FOREIGN_NONE ((struct foreign_file){ .fd = -1 })

/* Fills in the rest of a file whose `fd` is set. If it already has the right stamp, `id` stays. */
int foreign_identify(struct cache *cache, struct foreign_file *file, pulse *due_ns,
		     struct problem *problem);

/* Call the first before a child reads the file, and the second before keeping what it made. */
int foreign_pin(struct cache *cache, struct foreign_file *file, pulse *due_ns,
		struct problem *problem);
int foreign_check(struct cache *cache, const struct foreign_file *file, pulse *due_ns,
		  struct problem *problem);

/* The index that @request makes of the file, from the cache if it is there; or NULL. */
struct cached_index *foreign_index(struct cache *cache, struct foreign_file *file,
				   struct indexer_request request, pulse *due_ns,
				   struct problem *problem);

void foreign_file_drop(struct foreign_file *file);
