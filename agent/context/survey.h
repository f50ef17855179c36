/* One look at what a process publishes. It can block for good, so it is for worker threads. */
#pragma once
#include "bpf/context/layout.h"
#include "context/process_context.h"

struct survey {
	/* Given. Its objects are searched only if their hash is not the one from the last time. */
	pid_t pid;
	uint64_t objects_hash;
	struct tls_place tls;

	bool has_context;  /* Or there is none, or it could not be read just now. */
	bool is_unsettled; /* Something was half done, so another look will find more. */
	struct process_context context;
	int err;
};

void survey_run(struct survey *survey);
