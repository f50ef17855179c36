/* POSTs to one URL over a connection that is kept. After http_new(), one thread uses it. */
#pragma once
#include "export/endpoint.h"

struct http;

struct http_request {
	const struct buffer *headers; /* Lines, each ended by a NUL. */
	const struct buffer *body;
	/*
	 * Called before each wait, and so whenever @wake_fd is readable. Returns the time on
	 * clock_now_ns() at which to give up.
	 */
	uint64_t (*attend)(void *context);
	void *context;
	int wake_fd;
};

struct http_response {
	long status;	 /* Zero if no whole answer came. */
	char error[256]; /* Why not. */
	bool sent;	 /* The whole body went out. */
	uint64_t retry_after_ns;
	struct buffer headers; /* Lines as they came, trailers too. */
	struct buffer body;    /* Its first few kilobytes. */
};

/* On failure it has logged the cause and the remedy. @endpoint is borrowed. */
int http_new(const struct endpoint *endpoint, uint64_t timeout_ns, struct http **ret);
void http_free(struct http *http);

void http_post(struct http *http, const struct http_request *request, struct http_response *out);
void http_response_drop(struct http_response *response);
