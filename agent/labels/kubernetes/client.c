#include "labels/kubernetes/client.h"

#include <ctype.h>
#include <fcntl.h>
#include <string.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/curl.h"
#include "base/file.h"
#include "base/log.h"
#include "base/text.h"

#define MAX_TOKEN_SIZE (64 * KIB)
#define CONNECT_SECONDS 15L
#define KEEPALIVE_IDLE_SECONDS 30L
#define KEEPALIVE_INTERVAL_SECONDS 5L
#define MAX_RETRY_AFTER_SECONDS 300
#define BOM "\xef\xbb\xbf"
#define BLANKS " \t\r\n"

struct api_client {
	struct curl curl;
	const struct cluster_access *access;
	int stop_fd;
	CURLM *multi;
};

struct transfer {
	struct api_client *client;
	const struct api_request *request;
	struct api_outcome *outcome;
	CURL *easy;
	struct curl_slist *headers;
	uint64_t heard_ns;
	int refusal; /* From on_bytes(). */
	char error[CURL_ERROR_SIZE];
};

#define SET(transfer, option, value) \
	(transfer)->client->curl.easy_setopt((transfer)->easy, CURLOPT_##option, value)
#define PROBLEM(transfer, err, ...)                                                         \
	((void)snprintf((transfer)->outcome->problem, sizeof((transfer)->outcome->problem), \
			__VA_ARGS__),                                                       \
	 (err))

int api_client_new(const struct cluster_access *access, int stop_fd, struct api_client **ret)
{
	struct curl curl;
	int err = curl_open("watch the Kubernetes API", &curl);
	if (err)
		return err;
	CURLM *multi = curl.multi_init();
	if (!multi)
		return log_failure(-ENOMEM,
				   "libcurl cannot start; check the limits on memory and files");
	*ret = NEW(struct api_client);
	**ret = (struct api_client){ curl, access, stop_fd, multi };
	return 0;
}

void api_client_free(struct api_client *client)
{
	if (client)
		client->curl.multi_cleanup(client->multi);
	free(client);
}

static void add_header(struct transfer *transfer, const char *header)
{
	transfer->headers = transfer->client->curl.slist_append(transfer->headers, header);
}

/* Read for each request, since the kubelet replaces the token before it expires. */
static int add_token(struct transfer *transfer, const char *path)
{
	CLEANUP(buffer_drop) struct buffer text = { 0 };
	CLEANUP(fd_drop) int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK);
	int err = fd < 0 ? -errno : file_read_fd(fd, MAX_TOKEN_SIZE, &text);
	if (err || !text.data)
		return PROBLEM(transfer, -EIO,
			       "cannot read the token file: %s; check --kubernetes-token-file",
			       strerror(-err));
	const char *token = text.data + (text_starts_with(text.data, BOM) ? strlen(BOM) : 0);
	token += strspn(token, BLANKS);
	int len = 0;
	while (isgraph((unsigned char)token[len]))
		len++;
	if (!len || token[len + strspn(token + len, BLANKS)])
		return PROBLEM(
			transfer, -EIO,
			"the token file does not hold one token; check --kubernetes-token-file");
	CLEANUP(memory_drop) char *header = must_format("Authorization: Bearer %.*s", len, token);
	add_header(transfer, header);
	return 0;
}

static size_t take_header(char *line, size_t size, size_t len, void *context)
{
	struct transfer *transfer = context;
	transfer->heard_ns = clock_now_ns();
	if (len > strlen("\r\n"))
		return len;
	long *status = &transfer->outcome->status;
	transfer->client->curl.easy_getinfo(transfer->easy, CURLINFO_RESPONSE_CODE, status);
	if (*status == 200 && transfer->request->on_accepted)
		transfer->request->on_accepted(transfer->request->context);
	return len;
}

static size_t take_body(char *bytes, size_t size, size_t len, void *context)
{
	struct transfer *transfer = context;
	transfer->heard_ns = clock_now_ns();
	if (transfer->outcome->status != 200)
		return 0;
	transfer->refusal = transfer->request->on_bytes(transfer->request->context, bytes, len);
	return transfer->refusal ? 0 : len;
}

static void set_connection(struct transfer *transfer)
{
	const char *ca_file = transfer->client->access->ca_file;
	if (ca_file) {
		SET(transfer, CAINFO, ca_file);
		SET(transfer, CAPATH, NULL);
	}
	SET(transfer, SSLVERSION, (long)CURL_SSLVERSION_TLSv1_2);
	/* A proxy in the environment is there for backends, outside the cluster. */
	SET(transfer, PROXY, "");
	SET(transfer, CONNECTTIMEOUT, CONNECT_SECONDS);
	SET(transfer, TCP_KEEPALIVE, 1L);
	SET(transfer, TCP_KEEPIDLE, KEEPALIVE_IDLE_SECONDS);
	SET(transfer, TCP_KEEPINTVL, KEEPALIVE_INTERVAL_SECONDS);
	/* A new connection reads the CA file again, and may reach a healthier server. */
	SET(transfer, FORBID_REUSE, 1L);
#if LIBCURL_VERSION_NUM >= 0x075700
	SET(transfer, CA_CACHE_TIMEOUT, 0L);
	SET(transfer, QUICK_EXIT, 1L);
#endif
}

static void set_request(struct transfer *transfer)
{
	CLEANUP(memory_drop)
	char *url = must_format("%s%s", transfer->client->access->url, transfer->request->target);
	add_header(transfer, "Accept: application/json");
	SET(transfer, URL, url);
	SET(transfer, HTTPHEADER, transfer->headers);
	SET(transfer, HTTP_VERSION, (long)CURL_HTTP_VERSION_1_1);
	SET(transfer, USERAGENT, "wick/" WICK_VERSION);
	SET(transfer, FOLLOWLOCATION, 0L);
	SET(transfer, NOSIGNAL, 1L);
	SET(transfer, ERRORBUFFER, transfer->error);
	SET(transfer, HEADERFUNCTION, take_header);
	SET(transfer, HEADERDATA, transfer);
	SET(transfer, WRITEFUNCTION, take_body);
	SET(transfer, WRITEDATA, transfer);
}

static const char *remedy_for_status(long status)
{
	if (status == 401)
		return "the token is missing or was refused, so check --kubernetes-token-file";
	if (status == 403)
		return "bind wick's service account to a ClusterRole that may list and watch pods";
	if (status == 429 || status >= 500)
		return "the server is busy or not ready";
	return status < 400 ? "redirects are not followed, so check --kubernetes-url"
			    : "check --kubernetes-url";
}

static int conclude(struct transfer *transfer, CURLcode code)
{
	struct api_outcome *outcome = transfer->outcome;
	const struct curl *curl = &transfer->client->curl;
	if (outcome->status && outcome->status != 200) {
		curl_off_t seconds = 0;
		curl->easy_getinfo(transfer->easy, CURLINFO_RETRY_AFTER, &seconds);
		outcome->retry_after_ns = CLAMP(seconds, 0, MAX_RETRY_AFTER_SECONDS) * SECOND;
		return PROBLEM(transfer, -EIO, "status %ld; %s", outcome->status,
			       remedy_for_status(outcome->status));
	}
	if (transfer->refusal || !code)
		return transfer->refusal;
	bool distrusted =
		code == CURLE_PEER_FAILED_VERIFICATION || code == CURLE_SSL_CACERT_BADFILE;
	return PROBLEM(transfer, -EIO, "%s%s",
		       *transfer->error ? transfer->error : curl->easy_strerror(code),
		       distrusted ? "; check --kubernetes-ca-file" : "");
}

static int perform(struct transfer *transfer)
{
	const struct api_client *client = transfer->client;
	uint64_t silence_ns = client->access->silence_ns;
	transfer->heard_ns = clock_now_ns();
	uint64_t limit_ns = transfer->heard_ns + transfer->request->limit_ns;
	for (int count; !client->curl.multi_perform(client->multi, &count);) {
		const CURLMsg *message = client->curl.multi_info_read(client->multi, &count);
		if (message)
			return conclude(transfer, message->data.result);
		uint64_t now = clock_now_ns(),
			 until = MIN(transfer->heard_ns + silence_ns, limit_ns);
		if (now >= until)
			return PROBLEM(transfer, -ETIMEDOUT, "no whole answer in time");
		struct curl_waitfd stop = { client->stop_fd, CURL_WAIT_POLLIN };
		if (client->curl.multi_poll(client->multi, &stop, 1,
					    (int)howmany(until - now, MILLISECOND), NULL))
			break;
		if (stop.revents)
			return -ECANCELED;
	}
	return conclude(transfer, CURLE_FAILED_INIT);
}

static void transfer_drop(struct transfer *transfer)
{
	const struct api_client *client = transfer->client;
	client->curl.multi_remove_handle(client->multi, transfer->easy);
	client->curl.easy_cleanup(transfer->easy);
	client->curl.slist_free_all(transfer->headers);
}

int api_get(struct api_client *client, const struct api_request *request, struct api_outcome *ret)
{
	*ret = (struct api_outcome){ 0 };
	CLEANUP(transfer_drop)
	struct transfer transfer = { client, request, ret, client->curl.easy_init() };
	const char *token_file = client->access->token_file;
	int err = token_file ? add_token(&transfer, token_file) : 0;
	if (err)
		return err;
	set_connection(&transfer);
	set_request(&transfer);
	if (client->curl.multi_add_handle(client->multi, transfer.easy))
		return conclude(&transfer, CURLE_FAILED_INIT);
	return perform(&transfer);
}
