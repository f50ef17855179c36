/* GET requests to the API server, whose answers are taken as they arrive. They block. */
#pragma once
#include <stdbool.h>
#include <stddef.h>

#include "base/cleanup.h"
#include "labels/kubernetes/options.h"

struct api_client;

struct api_request {
	const char *target; /* The path and the query. */
	uint64_t limit_ns;
	/* Both are called only for status 200. Any result but 0 ends the request. */
	void (*on_accepted)(void *context);
	int (*on_bytes)(void *context, const char *bytes, size_t len);
	void *context;
};

struct api_outcome {
	long status; /* Zero without an answer. */
	uint64_t retry_after_ns;
	char problem[320]; /* Its cause and remedy. It never quotes the server. */
};

/* Borrows @access. Requests end once @stop_fd is readable. A failure is logged. */
int api_client_new(const struct cluster_access *access, int stop_fd, struct api_client **ret);
void api_client_free(struct api_client *client);

/*
 * 0 once a whole answer with status 200 has been taken. Otherwise what on_bytes() returned,
 * -ECANCELED when told to stop, -ETIMEDOUT after silence or at the limit, or -EIO.
 */
int api_get(struct api_client *client, const struct api_request *request, struct api_outcome *ret);
