/* The agent's side of the indexer child. */
#pragma once
#include "base/clock.h"
#include "binary/indexer/protocol.h"

#define INDEXER_WAIT_SECONDS (2 * INDEXER_CPU_SECONDS)
/* A child that has not ended by then cannot even be killed. */
#define INDEXER_PATIENCE ((INDEXER_WAIT_SECONDS + 10) * SECOND)

/*
 * Runs @program as the indexer and waits for it, so call it on a worker. Returns a descriptor of
 * what it wrote, which nobody else holds; or -errno with @problem filled in.
 */
int indexer_run(const char *program, const struct indexer_request *request,
		struct problem *problem);

/* Fills in @problem and returns @err. */
PRINTF_LIKE(3) int problem_set(struct problem *problem, int err, const char *format, ...);
