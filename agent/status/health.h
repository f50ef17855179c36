/* Judges each stage on a sample's way. */
#pragma once
#include "status/status.h"

enum stage_state {
	STAGE_OK,
	STAGE_DEGRADED,
	STAGE_FAILING,
};

struct stage {
	char name[32];
	enum stage_state state;
	char detail[512];
};

struct health {
	bool live;  /* False only for what a restart may cure. */
	bool ready; /* No stage is failing. */
	VEC(struct stage) stages;
};

struct health health_judge(struct status *status, uint64_t now_ns);
void health_drop(struct health *health);

/* Appends a line for each stage. */
void health_describe(const struct health *health, struct buffer *out);
