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
	char *url;
	bool tls;
	bool has_bundle;   /* The host's authorities are there as one file. */
	bool greets_twice; /* See submit(). */
};

_Static_assert(sizeof((struct http_response){ 0 }.error) >= CURL_ERROR_SIZE,
	       "libcurl writes there");

/* Wherever `http` and `call` are in scope. */
#define SET(option, value) http->curl.easy_setopt(call->easy, CURLOPT_##option, value)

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
	struct http_call *call = context;
	call->wanted_to_connect = true;
	(void)fcntl(fd, F_SETFD, FD_CLOEXEC);
	return call->reuse_only ? CURL_SOCKOPT_ERROR : CURL_SOCKOPT_OK;
}

static void set_tls(const struct http *http, const struct http_call *call)
{
	const struct endpoint *endpoint = http->endpoint;
	SET(SSLVERSION, (long)CURL_SSLVERSION_TLSv1_2);
	if (endpoint->ca_file)
		SET(CAINFO, endpoint->ca_file);
	/* With a folder of authorities as well, each connection would parse and hold all of them.
	 */
	if (endpoint->ca_file || http->has_bundle)
		SET(CAPATH, NULL);
	SET(SSLCERT, endpoint->cert_file);
	SET(SSLKEY, endpoint->key_file);
	/* Otherwise the TLS library asks on the terminal for an encrypted key's passphrase. */
	SET(KEYPASSWD, "");
	/* New connections read the files again and show their certificate, so these may rotate. */
	SET(SSL_SESSIONID_CACHE, 0L);
#if LIBCURL_VERSION_NUM >= 0x075700
	SET(CA_CACHE_TIMEOUT, 60L);
#endif
}

static void set_options(const struct http *http, struct http_call *call)
{
	SET(URL, http->url);
	SET(USERAGENT, "wick/" WICK_VERSION);
	SET(HTTPHEADER, call->headers);
	SET(POSTFIELDSIZE_LARGE, (curl_off_t)call->body->len);
	SET(POSTFIELDS, call->body->data);
	SET(NOSIGNAL, 1L);
	SET(TCP_KEEPALIVE, 1L);
	SET(FOLLOWLOCATION, 0L);
	SET(HTTPPROXYTUNNEL, (long)(http->endpoint->protocol == PROTOCOL_GRPC));
	SET(SUPPRESS_CONNECT_HEADERS, 1L);
	SET(TIMEOUT_MS, (long)(http->timeout_ns / MILLISECOND));
#if LIBCURL_VERSION_NUM >= 0x075700
	/* Giving up on a request must not wait for a name lookup that hangs. */
	SET(QUICK_EXIT, 1L);
#endif
	SET(PRIVATE, call);
	SET(ERRORBUFFER, call->response.error);
	SET(SOCKOPTFUNCTION, prepare_socket);
	SET(SOCKOPTDATA, call);
	SET(HEADERFUNCTION, keep_header);
	SET(HEADERDATA, &call->response.headers);
	SET(WRITEFUNCTION, keep_body);
	SET(WRITEDATA, &call->response.body);
	set_tls(http, call);
}

int http_new(const struct endpoint *endpoint, uint64_t timeout_ns, size_t max_calls,
	     struct http **ret)
{
	struct curl curl;
	int err = curl_open("push to a backend", &curl);
	if (err)
		return err;
	const curl_version_info_data *about = curl.version_info(CURLVERSION_NOW);
	bool grpc = endpoint->protocol == PROTOCOL_GRPC;
	if (grpc && !(about->features & CURL_VERSION_HTTP2))
		return log_failure(-ENOTSUP,
				   "gRPC needs HTTP/2, which this libcurl lacks; "
				   "give --%s-protocol grpc-web",
				   endpoint->backend->name);
	CURLM *multi = curl.multi_init();
	if (!multi)
		return log_failure(-ENOMEM,
				   "libcurl cannot start; check the limits on memory and files");
	/* A connection for each call under way, so that the end of one never takes others along. */
	curl.multi_setopt(multi, CURLMOPT_PIPELINING, (long)CURLPIPE_NOTHING);
	curl.multi_setopt(multi, CURLMOPT_MAXCONNECTS, (long)max_calls);

	struct http *http = NEW(struct http);
	*http = (struct http){ curl,
			       endpoint,
			       timeout_ns,
			       multi,
			       endpoint_request_url(endpoint),
			       endpoint_is_tls(endpoint) };
	http->has_bundle =
		about->age >= CURLVERSION_SEVENTH && about->cainfo && !access(about->cainfo, R_OK);
	http->greets_twice = grpc && !http->tls && about->version_num >> 8 == 0x0758;
	*ret = http;
	return 0;
}

void http_free(struct http *http)
{
	if (!http)
		return;
	http->curl.multi_cleanup(http->multi);
	free(http->url);
	free(http);
}

static void describe_error(const struct http *http, CURLcode code, struct http_response *out)
{
	/* libcurl quotes a proxy's URL that it cannot parse, with its password. */
	bool quotable = *out->error && !strchr(out->error, '@');
	CLEANUP(memory_drop)
	char *text = must_strdup(quotable ? out->error : http->curl.easy_strerror(code));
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

static void finish(const struct http *http, struct http_call *call, CURLcode code)
{
	struct http_response *response = &call->response;
	curl_off_t uploaded = 0, seconds = 0;
	http->curl.easy_getinfo(call->easy, CURLINFO_SIZE_UPLOAD_T, &uploaded);
	http->curl.easy_getinfo(call->easy, CURLINFO_RESPONSE_CODE, &response->status);
	http->curl.easy_getinfo(call->easy, CURLINFO_RETRY_AFTER, &seconds);
	response->sent = (size_t)uploaded >= call->body->len;
	response->retry_after_ns = CLAMP(seconds, 0, INT32_MAX) * SECOND;
	/* A server that refuses may hang up before it has read the request, and is still believed.
	 */
	if (code && response->status < 300) {
		response->status = 0;
		describe_error(http, code, response);
	}
	http->curl.multi_remove_handle(http->multi, call->easy);
	http->curl.easy_cleanup(call->easy);
	http->curl.slist_free_all(call->headers);
	call->done = true;
}

/*
 * Told to speak HTTP/2 without TLS, libcurl 7.88 starts the protocol anew on a connection that it
 * reuses, which breaks it. So a call first goes @reuse_only, without being told, and only if it
 * finds no connection goes again on a new one.
 */
static void submit(const struct http *http, struct http_call *call, bool reuse_only)
{
	long version = CURL_HTTP_VERSION_1_1;
	if (http->endpoint->protocol == PROTOCOL_GRPC)
		version = http->tls || reuse_only ? CURL_HTTP_VERSION_2TLS
						  : CURL_HTTP_VERSION_2_PRIOR_KNOWLEDGE;
	call->reuse_only = reuse_only;
	SET(HTTP_VERSION, version);
	SET(FRESH_CONNECT, (long)(http->greets_twice && !reuse_only));
	if (http->curl.multi_add_handle(http->multi, call->easy))
		finish(http, call, CURLE_FAILED_INIT);
}

void http_start(struct http *http, struct http_call *call, const struct buffer *headers)
{
	call->headers = http->curl.slist_append(NULL, "Expect:");
	for (size_t at = 0; at < headers->len; at += strlen(headers->data + at) + 1)
		call->headers = http->curl.slist_append(call->headers, headers->data + at);
	buffer_truncate(&call->response.headers, 0);
	buffer_truncate(&call->response.body, 0);
	call->easy = http->curl.easy_init();
	set_options(http, call);
	submit(http, call, http->greets_twice);
}

/* True if any call has ended. */
static bool advance(const struct http *http)
{
	int count;
	bool ended = false;
	http->curl.multi_perform(http->multi, &count);
	for (const CURLMsg *message; (message = http->curl.multi_info_read(http->multi, &count));) {
		char *owner;
		http->curl.easy_getinfo(message->easy_handle, CURLINFO_PRIVATE, &owner);
		struct http_call *call = (void *)owner;
		if (call->reuse_only && call->wanted_to_connect) {
			http->curl.multi_remove_handle(http->multi, call->easy);
			submit(http, call, false);
		} else {
			finish(http, call, message->data.result);
		}
		ended = true;
	}
	return ended;
}

void http_run(struct http *http, int wake_fd, uint64_t until_ns)
{
	if (advance(http))
		return;
	struct curl_waitfd wake = { wake_fd, CURL_WAIT_POLLIN };
	http->curl.multi_poll(http->multi, &wake, 1, clock_ms_until(until_ns), NULL);
}

void http_abandon(struct http *http, struct http_call *call)
{
	if (!call->done)
		finish(http, call, CURLE_ABORTED_BY_CALLBACK);
}

void http_response_drop(struct http_response *response)
{
	buffer_drop(&response->headers);
	buffer_drop(&response->body);
}
