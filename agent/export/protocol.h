/* How a message travels over plain HTTP, gRPC and gRPC-web, and what the answer means. */
#pragma once
#include "export/http.h"
#include "export/tally.h"

struct verdict {
	enum push_result result;
	bool too_large;
	uint64_t retry_after_ns;
	struct buffer reason; /* Foreign text, which may quote a secret. Empty once delivered. */
};

/*
 * Appends the protocol's header lines, each ended by a NUL. Returns the body: @message itself, or
 * @scratch. @message is compressed if the backend says so.
 */
const struct buffer *protocol_wrap(const struct endpoint *endpoint, const struct buffer *message,
				   struct buffer *headers, struct buffer *scratch);

void protocol_judge(const struct endpoint *endpoint, const struct http_response *response,
		    struct verdict *out);
void verdict_drop(struct verdict *verdict);
