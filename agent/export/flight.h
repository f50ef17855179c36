/* One try at one push: from the credentials to the verdict. */
#pragma once
#include "export/protocol.h"
#include "export/push.h"

struct flight {
	struct push push;
	bool from_spool;
	uint64_t started_ns;
	struct http_call call;

	const struct endpoint *endpoint;
	struct credentials credentials;
	struct buffer scratch;
	struct verdict verdict;
};

/* Takes @push's message. */
struct flight *flight_start(struct http *http, const struct endpoint *endpoint, struct push push);
/* Once its call is done. The reason is one short line that holds no secret. */
const struct verdict *flight_judge(struct flight *flight);
void flight_free(struct flight *flight);
