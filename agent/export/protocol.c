#include "export/protocol.h"

#include <ctype.h>
#include <endian.h>
#include <rpc.pb-c.h>
#include <string.h>

#include "base/base64.h"
#include "base/clock.h"
#include "base/cursor.h"
#include "base/gzip.h"
#include "base/text.h"

#define FRAME_HEADER 5
#define TRAILER_FRAME 0x80

enum {
	GRPC_OK = 0,
	GRPC_INVALID_ARGUMENT = 3,
	GRPC_ALREADY_EXISTS = 6,
	GRPC_RESOURCE_EXHAUSTED = 8,
};

static void add_line(struct buffer *headers, const char *name, const char *value)
{
	buffer_format(headers, "%s: %s%c", name, value, '\0');
}

const struct buffer *protocol_wrap(const struct endpoint *endpoint, const struct buffer *message,
				   struct buffer *headers, struct buffer *scratch)
{
	const struct backend *backend = endpoint->backend;
	if (endpoint->protocol == PROTOCOL_HTTP) {
		add_line(headers, "Content-Type", backend->content_type);
		if (backend->gzipped)
			add_line(headers, "Content-Encoding", "gzip");
		return message;
	}
	if (endpoint->protocol == PROTOCOL_GRPC) {
		add_line(headers, "Content-Type", "application/grpc");
		add_line(headers, "TE", "trailers");
	} else {
		add_line(headers, "Content-Type", "application/grpc-web+proto");
		add_line(headers, "X-Grpc-Web", "1");
	}
	/* Compression is optional in gRPC, and a server that lacks it refuses the call. */
	buffer_append(scratch, (char[FRAME_HEADER]){ 0 }, FRAME_HEADER);
	if (backend->gzipped)
		gzip_expand(message->data, message->len, UINT32_MAX, scratch);
	else
		buffer_append(scratch, message->data, message->len);
	uint32_t len = htobe32(scratch->len - FRAME_HEADER);
	memcpy(scratch->data + 1, &len, sizeof(len));
	return scratch;
}

/* The last value of the header @name among @lines, or NULL. The caller frees it. */
static char *find_header(const char *lines, const char *name)
{
	const char *value = NULL;
	size_t len = strlen(name);
	for (const char *line = lines; *line; line += strspn(line, "\r\n")) {
		if (strncasecmp(line, name, len) == 0 && line[len] == ':')
			value = line + len + 1 + strspn(line + len + 1, " \t");
		line += strcspn(line, "\r\n");
	}
	return value ? must_format("%.*s", (int)strcspn(value, "\r\n"), value) : NULL;
}

static void append_percent_decoded(struct buffer *out, const char *text)
{
	for (; *text; text++) {
		char byte = *text;
		if (byte == '%' && isxdigit((unsigned char)text[1]) &&
		    isxdigit((unsigned char)text[2])) {
			byte = (char)strtoul((char[]){ text[1], text[2], '\0' }, NULL, 16);
			text += 2;
		}
		buffer_append(out, &byte, 1);
	}
}

static uint64_t retry_delay_of(const Rpc__Any *detail)
{
	if (!text_ends_with(detail->type_url, "/google.rpc.RetryInfo"))
		return 0;
	Rpc__RetryInfo *info = rpc__retry_info__unpack(NULL, detail->value.len, detail->value.data);
	uint64_t delay = 0;
	if (info && info->retry_delay)
		delay = CLAMP(info->retry_delay->seconds, 0, INT32_MAX) * SECOND +
			MAX(info->retry_delay->nanos, 0);
	rpc__retry_info__free_unpacked(info, NULL);
	return delay;
}

/* Takes the delay from a google.rpc.Status, and its message too if @reason is given. */
static bool read_status(const struct buffer *bytes, struct buffer *reason, uint64_t *retry_after_ns)
{
	Rpc__Status *status = rpc__status__unpack(NULL, bytes->len, (const uint8_t *)bytes->data);
	if (!status)
		return false;
	if (reason)
		buffer_append_text(reason, status->message);
	for (size_t i = 0; i < status->n_details; i++) {
		uint64_t delay = retry_delay_of(status->details[i]);
		*retry_after_ns = MAX(*retry_after_ns, delay);
	}
	rpc__status__free_unpacked(status, NULL);
	return true;
}

static void judge_success(const struct backend *backend, const void *message, size_t len,
			  struct verdict *out)
{
	buffer_truncate(&out->reason, 0);
	bool refused = backend->refuses && backend->refuses(message, len, &out->reason);
	out->result = refused ? PUSH_REJECTED : PUSH_DELIVERED;
}

/*
 * A web server answers 400 to a missing client certificate or to plain HTTP on its TLS port: nginx
 * and Apache with a page, and Go's with a sentence. No backend has seen the profile then.
 */
static bool is_turned_away(const struct http_response *response)
{
	CLEANUP(memory_drop) char *type = find_header(response->headers.data, "content-type");
	return (type && strstr(type, "html")) ||
	       strstr(response->body.data, "HTTP request to an HTTPS server");
}

/* A wrong address or wrong credentials are not the profile's fault, so it is kept for later. */
static void judge_http_error(const struct http_response *response, bool is_protobuf,
			     struct verdict *out)
{
	long status = response->status;
	out->too_large = status == 413;
	if ((status == 400 && !is_turned_away(response)) || status == 413 || status == 422)
		out->result = PUSH_REJECTED;
	else
		out->result = status == 429 ? PUSH_THROTTLED : PUSH_FAILED;

	buffer_format(&out->reason, "HTTP %ld", status);
	if (status / 100 == 3) {
		buffer_append_text(&out->reason,
				   ", a redirect, which is never followed; give the final URL");
		return;
	}
	if (status == 401 || status == 403)
		buffer_append_text(&out->reason, " (check the credentials and the tenant)");
	if (status == 404 || status == 405 || status == 415)
		buffer_append_text(&out->reason, " (check the URL and the protocol)");
	if (response->body.len)
		buffer_append_text(&out->reason, ": ");
	if (!is_protobuf || !read_status(&response->body, &out->reason, &out->retry_after_ns))
		buffer_append_text(&out->reason, response->body.data);
}

static void judge_stranger(const struct http_response *response, struct verdict *out)
{
	out->result = PUSH_FAILED;
	buffer_format(&out->reason,
		      "HTTP %ld from something that does not speak the protocol; check the URL",
		      response->status);
}

static void judge_grpc_error(long code, const char *lines, struct verdict *out)
{
	CLEANUP(memory_drop) char *message = find_header(lines, "grpc-message");
	CLEANUP(memory_drop) char *details = find_header(lines, "grpc-status-details-bin");
	buffer_format(&out->reason, "gRPC status %ld%s", code, message ? ": " : "");
	append_percent_decoded(&out->reason, message ? message : "");
	if (details) {
		CLEANUP(buffer_drop) struct buffer status = { 0 };
		base64_decode(details, &status);
		read_status(&status, NULL, &out->retry_after_ns);
	}
	out->too_large = code == GRPC_RESOURCE_EXHAUSTED && strstr(out->reason.data, "larger than");
	if (code == GRPC_INVALID_ARGUMENT || code == GRPC_ALREADY_EXISTS || out->too_large)
		out->result = PUSH_REJECTED;
	else
		out->result = code == GRPC_RESOURCE_EXHAUSTED ? PUSH_THROTTLED : PUSH_FAILED;
}

/* The status is in the headers, in HTTP/2 trailers, or for gRPC-web in the body's last frame. */
static void judge_grpc(const struct backend *backend, const struct http_response *response,
		       struct verdict *out)
{
	CLEANUP(buffer_drop) struct buffer lines = { 0 };
	buffer_append_text(&lines, response->headers.data);
	struct cursor body = cursor_over(response->body.data, response->body.len), message = { 0 };
	while (cursor_left(&body)) {
		uint8_t flags = cursor_u8(&body);
		struct cursor frame = cursor_slice(&body, be32toh(cursor_u32(&body)));
		if (flags & TRAILER_FRAME)
			buffer_append(&lines, frame.data, frame.len);
		else
			message = frame;
	}
	CLEANUP(memory_drop) char *status = find_header(lines.data, "grpc-status");
	if (!status || !isdigit((unsigned char)*status)) {
		judge_stranger(response, out);
		return;
	}
	long code = strtol(status, NULL, 10);
	if (code == GRPC_OK)
		judge_success(backend, message.data, message.len, out);
	else
		judge_grpc_error(code, lines.data, out);
}

/* Over OTLP, Pyroscope gives its real verdict only in words, under whatever status. */
static void heed_wording(struct verdict *verdict)
{
	if (strstr(verdict->reason.data, ": resource_exhausted: "))
		verdict->result = PUSH_THROTTLED;
	else if (strstr(verdict->reason.data, ": invalid_argument: "))
		verdict->result = PUSH_REJECTED;
}

void protocol_judge(const struct endpoint *endpoint, const struct http_response *response,
		    struct verdict *out)
{
	if (!response->status) {
		out->result = response->sent ? PUSH_UNANSWERED : PUSH_FAILED;
		buffer_append_text(&out->reason, response->error);
		return;
	}
	out->retry_after_ns = response->retry_after_ns;
	CLEANUP(memory_drop) char *type = find_header(response->headers.data, "content-type");
	bool is_protobuf = type && strstr(type, "proto");
	if (response->status / 100 != 2)
		judge_http_error(response, is_protobuf, out);
	else if (endpoint->protocol != PROTOCOL_HTTP)
		judge_grpc(endpoint->backend, response, out);
	else if (is_protobuf || (!response->body.len && !(type && strstr(type, "html"))))
		judge_success(endpoint->backend, response->body.data, response->body.len, out);
	else
		judge_stranger(response, out);
	heed_wording(out);
}

void verdict_drop(struct verdict *verdict)
{
	buffer_drop(&verdict->reason);
}
