/* The boxes of a flame graph. */
#pragma once
#include "profile/noise.h"

enum box_kind {
	BOX_NATIVE,
	BOX_KERNEL,
	BOX_RUNTIME,
	BOX_GROUP
};

struct flame_box {
	const char *name; /* Borrowed from the profile. */
	enum box_kind kind;
	uint32_t depth; /* The box of the whole profile has zero. */
	int64_t start;	/* From the left, in the profile's unit. */
	struct mass mass;
};

struct flame {
	VEC(struct flame_box) boxes; /* The first is the whole profile. Siblings go by name. */
	uint32_t nr_levels;
};

/* Leaves out boxes below @least_share of the whole. With @by_process, each process is a root. */
struct flame flame_of(const struct profile *profile, double least_share, bool by_process);
void flame_drop(struct flame *flame);
