/*
 * Which code was at which address at which time, in one process. The kernel reports new executable
 * mappings but not their end, so a region stands until another takes its place.
 */
#pragma once
#include "base/vec.h"
#include "process/region.h"

#define MAX_REGIONS 131072
#define MAX_RETIRED_REGIONS 1024

struct layout;

struct retired_region {
	struct region *region;
	uint64_t until_ns;
};

/* All zeros is an empty one. */
struct address_space {
	struct layout *layout; /* Shared with forked children until one of them changes it. */
	VEC(struct retired_region) retired; /* Oldest first. */
	uint64_t replacements;
	size_t nr_listed; /* At the last pruning. */
};

/* Takes the reference to @region. */
void address_space_map(struct address_space *space, struct region *region);
/* As address_space_map(), for a region from a reading of /proc that may repeat what is known. */
void address_space_confirm(struct address_space *space, struct region *region);
/* Whether so many regions have piled up that most may be long gone. */
bool address_space_is_cluttered(const struct address_space *space);
/* Forgets the regions from before @read_ns that are not among the @listed ones, which ascend. */
void address_space_prune(struct address_space *space, const struct mapping_facts *listed,
			 size_t nr_listed, uint64_t read_ns);
void address_space_fork(const struct address_space *parent, struct address_space *child);
void address_space_forget(struct address_space *space, uint64_t before_ns);
void address_space_drop(struct address_space *space);

/*
 * The code at @address from @first_ns to @last_ns. -ENOENT if there was none, -ESTALE if it was not
 * the same throughout or is no longer known.
 */
int address_space_find(const struct address_space *space, uint64_t address, uint64_t first_ns,
		       uint64_t last_ns, struct region **ret);

/* The present regions, in ascending order. */
struct region *const *address_space_regions(const struct address_space *space, size_t *ret_len);
bool address_space_holds(const struct address_space *space, const struct region *region);
