/* What a route is asked, and what it answers. */
#pragma once
#include <stdbool.h>
#include <stdint.h>

#include "base/buffer.h"

enum reply_status {
	REPLY_OK = 200,
	REPLY_BAD_REQUEST = 400,
	REPLY_UNAUTHORIZED = 401,
	REPLY_FORBIDDEN = 403,
	REPLY_NOT_FOUND = 404,
	REPLY_WRONG_METHOD = 405,
	REPLY_TOO_LARGE = 422,
	REPLY_FAILED = 500,
	REPLY_UNAVAILABLE = 503,
};

struct reply {
	enum reply_status status; /* At first REPLY_OK. */
	const char *content_type; /* At first plain text. */
	char file_name[64];	  /* If set, a browser saves the body under this name. */
	struct buffer body;
};

/* Replaces the reply with a line of plain text. Returns -EINVAL. */
PRINTF_LIKE(3)
int reply_refuse(struct reply *reply, enum reply_status status, const char *format, ...);

struct request;

/* Decoded. Both give NULL for what is absent or empty. */
const char *request_parameter(const struct request *request, const char *name);
const char *request_header(const struct request *request, const char *name);

/*
 * Waits until @fd can be read (-1 for none) or clock_now_ns() reaches @until_ns. Returns false, at
 * once, if the client has gone or the agent is stopping.
 */
bool request_wait(const struct request *request, int fd, uint64_t until_ns);

static inline bool request_is_abandoned(const struct request *request)
{
	return !request_wait(request, -1, 0);
}
