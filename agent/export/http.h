/* POSTs to one URL over connections that are kept. After http_new(), one thread uses it. */
#pragma once
#include "export/endpoint.h"

struct http;

struct http_response {
	long status;	 /* Zero if no answer came. */
	char error[256]; /* Why not. */
	bool sent;	 /* The whole body went out. */
	uint64_t retry_after_ns;
	struct buffer headers; /* Lines as they came, trailers too. */
	struct buffer body;    /* Its start. */
};

/* One request. Its owner keeps it in place until it is done. */
struct http_call {
	const struct buffer *body;
	bool done;
	struct http_response response;

	/* The rest is the client's own. */
	void *easy, *headers;
	bool reuse_only, wanted_to_connect;
};

/* On failure it has logged the cause and the remedy. @endpoint is borrowed. */
int http_new(const struct endpoint *endpoint, uint64_t timeout_ns, size_t max_calls,
	     struct http **ret);
/* Every call must be done. */
void http_free(struct http *http);

/* @headers are lines, each ended by a NUL. The call may be done at once, if it cannot start. */
void http_start(struct http *http, struct http_call *call, const struct buffer *headers);
/* Works on the calls. Returns when one is done, when @wake_fd is readable, or by @until_ns. */
void http_run(struct http *http, int wake_fd, uint64_t until_ns);
/* Ends a call without its answer, at shutdown. */
void http_abandon(struct http *http, struct http_call *call);

void http_response_drop(struct http_response *response);
