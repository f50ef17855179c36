#include "export/flight.h"

#include <string.h>

#include "base/clock.h"

#define BLANKS " \t\r\n"
#define GAP " ... "
/* What is kept of each end of a long reason. Pyroscope lists labels first and the cause last. */
#define REASON_END 180

struct flight *flight_start(struct http *http, const struct endpoint *endpoint, struct push push)
{
	struct flight *flight = NEW(struct flight);
	*flight = (struct flight){ push, .started_ns = clock_now_ns(), .endpoint = endpoint };
	struct buffer *headers = &flight->credentials.headers;
	if (credentials_read(endpoint, &flight->credentials, &flight->verdict.reason)) {
		flight->verdict.result = PUSH_FAILED;
		flight->call.done = true;
		return flight;
	}
	flight->call.body =
		protocol_wrap(endpoint, &flight->push.message, headers, &flight->scratch);
	http_start(http, &flight->call, headers);
	return flight;
}

static void make_one_short_line(struct buffer *text)
{
	size_t len = 0;
	for (const char *at = text->data; *at; at++) {
		bool blank = strchr(BLANKS, *at);
		if (!blank || (len && !strchr(BLANKS, at[1])))
			text->data[len++] = (char)(blank ? ' ' : *at);
	}
	buffer_truncate(text, len);
	if (len <= 2 * REASON_END + strlen(GAP))
		return;
	CLEANUP(memory_drop) char *end = must_strdup(text->data + len - REASON_END);
	buffer_truncate(text, REASON_END);
	buffer_format(text, GAP "%s", end);
}

const struct verdict *flight_judge(struct flight *flight)
{
	struct verdict *verdict = &flight->verdict;
	if (flight->call.body)
		protocol_judge(flight->endpoint, &flight->call.response, verdict);
	credentials_hide(&flight->credentials, verdict->reason.data);
	make_one_short_line(&verdict->reason);
	return verdict;
}

void flight_free(struct flight *flight)
{
	if (!flight)
		return;
	push_drop(&flight->push);
	http_response_drop(&flight->call.response);
	credentials_drop(&flight->credentials);
	buffer_drop(&flight->scratch);
	verdict_drop(&flight->verdict);
	free(flight);
}
