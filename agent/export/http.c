#include "export/http.h"

#include <fcntl.h>
#include <string.h>

#include "base/clock.h"
#include "base/curl.h"
#include "base/log.h"
#include "base/units.h"

#define MAX_KEPT_HEADERS (32 * KIB)
/* More than the longest secret, so that an echo of one near the start is whole and gets hidden. */
#define MAX_KEPT_BODY (96 * KIB)

struct http {
	struct curl curl;
	const struct endpoint *endpoint;
	uint64_t timeout_ns;
	CURLM *multi;
	CURL *easy;
	char error[CURL_ERROR_SIZE];
	bool greets_twice; /* See transfer_greeting_once(). */
	bool reuse_only, wanted_to_connect;
};

#define SET(http, option, value) (http)->curl.easy_setopt((http)->easy, CURLOPT_##option, value)

static size_t keep_header(char *bytes, size_t size, size_t len, void *context)
{
	struct buffer *headers = context;
	if (headers->len + len <= MAX_KEPT_HEADERS)
		buffer_append(headers, bytes, len);
	return len;
}

static size_t keep_body(char *bytes, size_t size, size_t len, void *context)
{
	struct buffer *body = context;
	buffer_append(body, bytes, MIN(len, MAX_KEPT_BODY - body->len));
	return len;
}

static int prepare_socket(void *context, curl_socket_t fd, curlsocktype purpose)
{
	struct http *http = context;
	http->wanted_to_connect = true;
	(void)fcntl(fd, F_SETFD, FD_CLOEXEC);
	return http->reuse_only ? CURL_SOCKOPT_ERROR : CURL_SOCKOPT_OK;
}

static void set_tls(struct http *http)
{
	const struct endpoint *endpoint = http->endpoint;
	SET(http, SSLVERSION, (long)CURL_SSLVERSION_TLSv1_2);
	if (endpoint->ca_file) {
		SET(http, CAINFO, endpoint->ca_file);
		SET(http, CAPATH, NULL);
	}
	SET(http, SSLCERT, endpoint->cert_file);
	SET(http, SSLKEY, endpoint->key_file);
	/* Otherwise the TLS library asks on the terminal for an encrypted key's passphrase. */
	SET(http, KEYPASSWD, "");
	/* Each new connection reads the files again and shows its certificate, so they may rotate.
	 */
	SET(http, SSL_SESSIONID_CACHE, 0L);
#if LIBCURL_VERSION_NUM >= 0x075700
	SET(http, CA_CACHE_TIMEOUT, 0L);
#endif
}

static void set_options(struct http *http)
{
	CLEANUP(memory_drop) char *url = endpoint_request_url(http->endpoint);
	SET(http, URL, url);
	SET(http, USERAGENT, "wick/" WICK_VERSION);
	SET(http, NOSIGNAL, 1L);
	SET(http, TCP_KEEPALIVE, 1L);
	SET(http, FOLLOWLOCATION, 0L);
	SET(http, SUPPRESS_CONNECT_HEADERS, 1L);
	SET(http, TIMEOUT_MS, (long)(http->timeout_ns / MILLISECOND));
	SET(http, ERRORBUFFER, http->error);
	SET(http, SOCKOPTFUNCTION, prepare_socket);
	SET(http, SOCKOPTDATA, http);
	SET(http, HEADERFUNCTION, keep_header);
	SET(http, WRITEFUNCTION, keep_body);
#if LIBCURL_VERSION_NUM >= 0x075700
	/* Giving up on a request must not wait for a name lookup that hangs. */
	SET(http, QUICK_EXIT, 1L);
#endif
	if (http->endpoint->protocol == PROTOCOL_GRPC) {
		bool tls = strncasecmp(url, "https", 5) == 0;
		SET(http, HTTP_VERSION,
		    (long)(tls ? CURL_HTTP_VERSION_2TLS : CURL_HTTP_VERSION_2_PRIOR_KNOWLEDGE));
		SET(http, HTTPPROXYTUNNEL, 1L);
		unsigned version = http->curl.version_info(CURLVERSION_NOW)->version_num;
		http->greets_twice = !tls && version >> 8 == 0x0758;
	} else {
		SET(http, HTTP_VERSION, (long)CURL_HTTP_VERSION_1_1);
	}
	set_tls(http);
}

int http_new(const struct endpoint *endpoint, uint64_t timeout_ns, struct http **ret)
{
	struct curl curl;
	int err = curl_open("push to a backend", &curl);
	if (err)
		return err;
	const char *name = endpoint->backend->name;
	if (endpoint->protocol == PROTOCOL_GRPC &&
	    !(curl.version_info(CURLVERSION_NOW)->features & CURL_VERSION_HTTP2))
		return log_failure(
			-ENOTSUP,
			"gRPC needs HTTP/2, which this libcurl lacks; give --%s-protocol grpc-web",
			name);
	struct http *http = NEW(struct http);
	*http = (struct http){ curl, endpoint, timeout_ns, curl.multi_init(), curl.easy_init() };
	if (!http->multi || !http->easy) {
		http_free(http);
		return log_failure(-ENOMEM,
				   "libcurl cannot start; check the limits on memory and files");
	}
	set_options(http);
	*ret = http;
	return 0;
}

void http_free(struct http *http)
{
	if (!http)
		return;
	http->curl.easy_cleanup(http->easy);
	http->curl.multi_cleanup(http->multi);
	free(http);
}

static CURLcode await_answer(struct http *http, const struct http_request *request)
{
	for (;;) {
		int count;
		if (http->curl.multi_perform(http->multi, &count))
			return CURLE_FAILED_INIT;
		const CURLMsg *message = http->curl.multi_info_read(http->multi, &count);
		if (message)
			return message->data.result;
		uint64_t until = request->attend(request->context), now = clock_now_ns();
		if (now >= until)
			return CURLE_ABORTED_BY_CALLBACK;
		struct curl_waitfd wake = { request->wake_fd, CURL_WAIT_POLLIN };
		int wait_ms = (int)howmany(MIN(until - now, http->timeout_ns), MILLISECOND);
		if (http->curl.multi_poll(http->multi, &wake, 1, wait_ms, NULL))
			return CURLE_FAILED_INIT;
	}
}

static void describe_error(const struct http *http, CURLcode code, struct http_response *out)
{
	/* libcurl quotes a proxy's URL that it cannot parse, with its password. */
	const char *text = *http->error && !strchr(http->error, '@')
				   ? http->error
				   : http->curl.easy_strerror(code);
	if (code == CURLE_OPERATION_TIMEDOUT)
		(void)snprintf(out->error, sizeof(out->error), "no answer within %s",
			       format_duration(http->timeout_ns).text);
	else if (code == CURLE_ABORTED_BY_CALLBACK)
		(void)snprintf(out->error, sizeof(out->error), "no answer before shutdown");
	else if (code == CURLE_PEER_FAILED_VERIFICATION)
		(void)snprintf(out->error, sizeof(out->error),
			       "%.160s; check the host's name, or give --%s-ca-file", text,
			       http->endpoint->backend->name);
	else
		(void)snprintf(out->error, sizeof(out->error), "%s", text);
}

static void read_outcome(const struct http *http, CURLcode code, size_t body_len,
			 struct http_response *out)
{
	curl_off_t uploaded = 0, seconds = 0;
	http->curl.easy_getinfo(http->easy, CURLINFO_SIZE_UPLOAD_T, &uploaded);
	out->sent = (size_t)uploaded >= body_len;
	if (code) {
		describe_error(http, code, out);
		return;
	}
	http->curl.easy_getinfo(http->easy, CURLINFO_RESPONSE_CODE, &out->status);
	http->curl.easy_getinfo(http->easy, CURLINFO_RETRY_AFTER, &seconds);
	out->retry_after_ns = CLAMP(seconds, 0, INT32_MAX) * SECOND;
}

static void transfer(struct http *http, const struct http_request *request,
		     struct http_response *out)
{
	*http->error = '\0';
	CURLcode code = CURLE_FAILED_INIT;
	if (!http->curl.multi_add_handle(http->multi, http->easy))
		code = await_answer(http, request);
	read_outcome(http, code, request->body->len, out);
	http->curl.multi_remove_handle(http->multi, http->easy);
}

/*
 * Told to speak HTTP/2 without TLS, libcurl 7.88 starts the protocol anew on a connection that it
 * reuses, which breaks it. So it is told that only once it has shown that it has none to reuse.
 */
static void transfer_greeting_once(struct http *http, const struct http_request *request,
				   struct http_response *out)
{
	http->reuse_only = true;
	http->wanted_to_connect = false;
	SET(http, HTTP_VERSION, (long)CURL_HTTP_VERSION_2TLS);
	transfer(http, request, out);
	http->reuse_only = false;
	if (!http->wanted_to_connect)
		return;
	SET(http, HTTP_VERSION, (long)CURL_HTTP_VERSION_2_PRIOR_KNOWLEDGE);
	transfer(http, request, out);
}

void http_post(struct http *http, const struct http_request *request, struct http_response *out)
{
	struct curl_slist *headers = http->curl.slist_append(NULL, "Expect:");
	const struct buffer *lines = request->headers;
	for (size_t at = 0; at < lines->len; at += strlen(lines->data + at) + 1)
		headers = http->curl.slist_append(headers, lines->data + at);
	buffer_truncate(&out->headers, 0);
	buffer_truncate(&out->body, 0);
	SET(http, HTTPHEADER, headers);
	SET(http, POSTFIELDSIZE_LARGE, (curl_off_t)request->body->len);
	SET(http, POSTFIELDS, request->body->data);
	SET(http, HEADERDATA, &out->headers);
	SET(http, WRITEDATA, &out->body);

	(http->greets_twice ? transfer_greeting_once : transfer)(http, request, out);
	http->curl.slist_free_all(headers);
}

void http_response_drop(struct http_response *response)
{
	buffer_drop(&response->headers);
	buffer_drop(&response->body);
}
