#include "export/protocol.h"

#include <string.h>

#include "base/base64.h"
#include "base/clock.h"
#include "check.h"
#include "export/sender.h"

#define BYTES(literal) literal, sizeof(literal) - 1
#define PROTO "Content-Type: application/proto\r\n"
#define EMPTY_FRAME "\0\0\0\0\0"
#define PYROSCOPE &pyroscope_backend, PROTOCOL_HTTP
#define PARCA &parca_backend, PROTOCOL_GRPC
#define PARCA_WEB &parca_backend, PROTOCOL_GRPC_WEB
#define OTLP &otlp_backend, PROTOCOL_HTTP

static const struct answer_case {
	const char *name;
	const struct backend *backend;
	enum protocol protocol;
	long status;
	const char *headers, *body;
	size_t body_len;
	enum push_result result;
	const char *reason;
	bool too_large;
	uint64_t retry_after_ns;
} answers[] = {
	{ "accepted", PYROSCOPE, 200, PROTO, BYTES(""), PUSH_DELIVERED, "" },
	{ "a login page", PYROSCOPE, 200, "content-type: text/html\r\n", BYTES("<html>"),
	  PUSH_FAILED, "check the URL" },
	{ "invalid", PYROSCOPE, 400, "", BYTES("too old"), PUSH_REJECTED, "HTTP 400: too old" },
	{ "an expired client certificate", PYROSCOPE, 400, "Content-Type: text/html\r\n",
	  BYTES("<h1>The SSL certificate error</h1>"), PUSH_FAILED, "certificate" },
	{ "plain HTTP to a TLS port", PYROSCOPE, 400, "",
	  BYTES("Client sent an HTTP request to an HTTPS server.\n"), PUSH_FAILED, "HTTPS" },
	{ "too large", PYROSCOPE, 413, "", BYTES(""), PUSH_REJECTED, "HTTP 413", true },
	{ "throttled", PYROSCOPE, 429, "", BYTES(""), PUSH_THROTTLED, "HTTP 429" },
	{ "a stale token", PYROSCOPE, 401, "", BYTES(""), PUSH_FAILED, "credentials" },
	{ "a redirect", PYROSCOPE, 307, "", BYTES(""), PUSH_FAILED, "never followed" },
	{ "gRPC accepted", PARCA, 200, "\r\ngrpc-status: 0\r\n", BYTES(EMPTY_FRAME), PUSH_DELIVERED,
	  "" },
	{ "gRPC without a status", PARCA, 200, "", BYTES(EMPTY_FRAME), PUSH_FAILED,
	  "check the URL" },
	{ "gRPC with an empty status", PARCA, 200, "grpc-status:\r\n", BYTES(""), PUSH_FAILED,
	  "check the URL" },
	{ "gRPC invalid", PARCA, 200, "Grpc-Status: 3\r\ngrpc-message: 100%25 caf%C3%A9 %\r\n",
	  BYTES(""), PUSH_REJECTED, "gRPC status 3: 100% caf\xc3\xa9 %" },
	{ "gRPC unavailable", PARCA, 200, "grpc-status: 14\r\n", BYTES(""), PUSH_FAILED,
	  "status 14" },
	{ "gRPC too large", PARCA, 200,
	  "grpc-status: 8\r\ngrpc-message: received message larger than max\r\n", BYTES(""),
	  PUSH_REJECTED, "larger", true },
	{ "gRPC with RetryInfo", PARCA, 200,
	  "grpc-status: 8\r\ngrpc-status-details-bin: "
	  "CAgaMAoodHlwZS5nb29nbGVhcGlzLmNvbS9nb29nbGUucnBjLlJldHJ5SW5mbxIECgIIBw\r\n",
	  BYTES(""), PUSH_THROTTLED, "status 8", false, 7 * SECOND },
	{ "gRPC-web accepted", PARCA_WEB, 200, "",
	  BYTES(EMPTY_FRAME "\x80\0\0\0\x0fgrpc-status:0\r\n"), PUSH_DELIVERED, "" },
	{ "gRPC-web invalid", PARCA_WEB, 200, "", BYTES("\x80\0\0\0\x0egrpc-status: 3"),
	  PUSH_REJECTED, "status 3" },
	{ "gRPC-web cut short", PARCA_WEB, 200, "", BYTES("\x80\0\0\0\x7fgrpc-status: 0"),
	  PUSH_FAILED, "check the URL" },
	{ "OTLP refused in a 200", OTLP, 200, PROTO, BYTES("\n\x06\x08\x01\x12\x02no"),
	  PUSH_REJECTED, "no" },
	{ "OTLP with a mere warning", OTLP, 200, PROTO, BYTES("\n\x04\x12\x02hm"), PUSH_DELIVERED,
	  "" },
	{ "OTLP with a Status", OTLP, 400, PROTO, BYTES("\x08\x03\x12\x05wrong"), PUSH_REJECTED,
	  "HTTP 400: wrong" },
	{ "Pyroscope's rate limit in a 500", OTLP, 500, "",
	  BYTES("with index 0 failed: resource_exhausted: push rate limit"), PUSH_THROTTLED,
	  "rate limit" },
};

static void judge(const struct answer_case *c, size_t body_len, struct verdict *verdict)
{
	CLEANUP(http_response_drop) struct http_response response = { c->status };
	buffer_append_text(&response.headers, c->headers);
	buffer_append(&response.body, c->body, body_len);
	protocol_judge(&(struct endpoint){ c->backend, .protocol = c->protocol }, &response,
		       verdict);
}

TEST_EACH(answer, const struct answer_case *c, answers)
{
	CLEANUP(verdict_drop) struct verdict verdict = { 0 };
	judge(c, c->body_len, &verdict);
	assert_int_equal(verdict.result, c->result);
	assert_non_null(strstr(verdict.reason.data, c->reason));
	assert_int_equal(verdict.too_large, c->too_large);
	assert_int_equal(verdict.retry_after_ns, c->retry_after_ns);

	for (size_t len = 0; len < c->body_len && c->status != 200; len++) {
		CLEANUP(verdict_drop) struct verdict cut = { 0 };
		judge(c, len, &cut);
		assert_int_not_equal(cut.result, PUSH_DELIVERED);
	}
}

static const struct url_case {
	const char *name, *want;
} urls[] = {
	{ "http://a", "http://a/v1development/profiles" },
	{ "HTTPS://[::1]:4318//", "HTTPS://[::1]:4318/v1development/profiles" },
	{ "http://a_b.c:1/prefix/", "http://a_b.c:1/prefix/v1development/profiles" },
	{ "http://a/v1development/profiles", "http://a/v1development/profiles" },
	{ "a:4040" },
	{ "ftp://a" },
	{ "http://" },
	{ "http:///a" },
	{ "http://a:" },
	{ "http://a:0" },
	{ "http://a:65536" },
	{ "http://a:80x" },
	{ "http://a b" },
	{ "http://[::1" },
	{ "http://u:p@a" },
	{ "http://a?token=1" },
	{ "http://a/b c" },
};

TEST_EACH(url, const struct url_case *c, urls)
{
	assert_int_equal(endpoint_url_problem(c->name) == NULL, c->want != NULL);
	if (!c->want)
		return;
	CLEANUP(memory_drop)
	char *got = endpoint_request_url(&(struct endpoint){ &otlp_backend, c->name });
	assert_string_equal(got, c->want);
}

TEST(backoff_doubles_up_to_a_limit_with_jitter)
{
	static const uint64_t longest_ms[] = { 500, 1000, 2000, 4000, 8000, 16000, 30000 };
	uint64_t seed = 1;
	for (size_t failures = 1; failures < 100; failures++) {
		uint64_t full = longest_ms[MIN(failures, ARRAY_LEN(longest_ms)) - 1] * MILLISECOND;
		uint64_t least = UINT64_MAX, most = 0;
		for (int i = 0; i < 200; i++) {
			uint64_t pause = sender_backoff_ns(failures, check_random(&seed));
			least = MIN(least, pause);
			most = MAX(most, pause);
		}
		assert_in_range(least, full / 2, full * 6 / 10);
		assert_in_range(most, full * 9 / 10, full);
	}
}

static const struct base64_case {
	const char *name, *encoded;
} base64_cases[] = { { "a", "YQ==" }, { "ab", "YWI=" }, { "ab?>>>", "YWI/Pj4+" } };

TEST_EACH(base64, const struct base64_case *c, base64_cases)
{
	CLEANUP(buffer_drop) struct buffer encoded = { 0 };
	CLEANUP(buffer_drop) struct buffer decoded = { 0 };
	base64_encode(c->name, strlen(c->name), &encoded);
	base64_decode(c->encoded, &decoded);
	assert_string_equal(encoded.data, c->encoded);
	assert_string_equal(decoded.data, c->name);
}

TEST(a_secret_is_hidden_though_it_holds_a_shorter_one)
{
	CLEANUP(credentials_drop) struct credentials credentials = { 0 };
	buffer_append(&credentials.secrets, BYTES("7\0key-172\0"));
	char text[] = "tenant 7 has no key-172";
	credentials_hide(&credentials, text);
	assert_string_equal(text, "tenant * has no *******");
}
