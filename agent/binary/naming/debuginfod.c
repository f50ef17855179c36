#include "binary/naming/debuginfod.h"

#include <elf.h>
#include <fcntl.h>

#include "base/curl.h"
#include "base/hash.h"
#include "base/log.h"
#include "base/text.h"
#include "binary/cache/folder.h"
#include "binary/naming/naming.h"

#define MAX_AT_ONCE 4
#define MAX_QUEUED 256
#define ABSENCE_LIFETIME (6 * HOUR)
#define REST_AFTER_FAILURE (5 * MINUTE)
#define CONNECT_SECONDS 10L
#define STALL_SECONDS 90L /* A server may first have to unpack a package. */
#define TRANSFER_SECONDS 1800L

struct debuginfod {
	struct curl curl;
	bool has_curl;
	char *urls;
	struct workers *workers;
	VEC(struct download *) downloads;
	uint64_t resting_until_ns;
};

enum outcome {
	OUTCOME_ABSENT,
	OUTCOME_FETCHED,
	OUTCOME_FAILED,
};

struct download {
	struct job job;
	struct binary *binary;
	struct cache *cache;
	struct curl curl;
	char *urls;
	struct build_id id;
	atomic_bool is_called_off;
	enum outcome outcome;
	char error[CURL_ERROR_SIZE];
	/* Of the request at hand. */
	struct draft draft;
	uint64_t size;
};

/* A fetched file does not depend on the build of wick, so it outlives upgrades. */
static struct entry_name fetched_name(const struct cache *cache, const char *build_id)
{
	return folder_name(folder_key(cache, build_id, strlen(build_id)), "debug");
}

int debuginfod_open_fetched(struct cache *cache, const char *build_id)
{
	return openat(cache->dir_fd, fetched_name(cache, build_id).text, O_RDONLY | O_CLOEXEC);
}

static size_t keep_bytes(char *bytes, size_t one, size_t len, void *context)
{
	struct download *download = context;
	download->size += len;
	if (download->size > download->cache->max_bytes / 2)
		return 0;
	return file_write_all(download->draft.fd, bytes, len) ? 0 : len;
}

static int check_called_off(void *context, curl_off_t to_get, curl_off_t got, curl_off_t to_send,
			    curl_off_t sent)
{
	return ((struct download *)context)->is_called_off;
}

static CURLcode get(struct download *download, const char *url, long *ret_status)
{
	const struct curl *curl = &download->curl;
	CURL *easy = curl->easy_init();
	if (!easy)
		return CURLE_FAILED_INIT;
	curl->easy_setopt(easy, CURLOPT_URL, url);
	curl->easy_setopt(easy, CURLOPT_USERAGENT, "wick/" WICK_VERSION);
	curl->easy_setopt(easy, CURLOPT_NOSIGNAL, 1L);
	curl->easy_setopt(easy, CURLOPT_FAILONERROR, 1L);
	curl->easy_setopt(easy, CURLOPT_FOLLOWLOCATION, 1L);
	curl->easy_setopt(easy, CURLOPT_MAXREDIRS, 5L);
	curl->easy_setopt(easy, CURLOPT_ACCEPT_ENCODING, "");
	curl->easy_setopt(easy, CURLOPT_CONNECTTIMEOUT, CONNECT_SECONDS);
	curl->easy_setopt(easy, CURLOPT_LOW_SPEED_LIMIT, 1000L);
	curl->easy_setopt(easy, CURLOPT_LOW_SPEED_TIME, STALL_SECONDS);
	curl->easy_setopt(easy, CURLOPT_TIMEOUT, TRANSFER_SECONDS);
	curl->easy_setopt(easy, CURLOPT_WRITEFUNCTION, keep_bytes);
	curl->easy_setopt(easy, CURLOPT_WRITEDATA, download);
	curl->easy_setopt(easy, CURLOPT_XFERINFOFUNCTION, check_called_off);
	curl->easy_setopt(easy, CURLOPT_XFERINFODATA, download);
	curl->easy_setopt(easy, CURLOPT_NOPROGRESS, 0L);
	CURLcode code = curl->easy_perform(easy);
	curl->easy_getinfo(easy, CURLINFO_RESPONSE_CODE, ret_status);
	curl->easy_cleanup(easy);
	return code;
}

/* The reason never quotes the URL, which may hold a password. */
static enum outcome fail(struct download *download, const char *reason)
{
	(void)snprintf(download->error, sizeof(download->error), "%s", reason);
	return OUTCOME_FAILED;
}

static enum outcome ask_server(struct download *download, const char *server, int len)
{
	struct cache *cache = download->cache;
	CLEANUP(memory_drop)
	char *url = must_format("%.*s/buildid/%s/debuginfo", len - (server[len - 1] == '/'), server,
				download->id.hex);
	int err = draft_open(cache->dir_fd, 0600, &download->draft);
	if (err)
		return fail(download, strerror(-err));
	download->size = 0;
	long status = 0;
	CURLcode code = get(download, url, &status);
	if (status == 404 || status == 410)
		return OUTCOME_ABSENT;
	if (download->size > cache->max_bytes / 2) {
		fail(download, "it would fill over half of the cache; give a larger --cache-size");
		return OUTCOME_ABSENT;
	}
	if (code)
		return fail(download, download->curl.easy_strerror(code));
	char magic[SELFMAG];
	if (status != 200 || pread(download->draft.fd, magic, SELFMAG, 0) != SELFMAG ||
	    memcmp(magic, ELFMAG, SELFMAG) != 0)
		return fail(download, "the answer is not an ELF file");
	folder_make_room(cache, download->size);
	err = fsync(download->draft.fd)
		      ? -errno
		      : draft_publish(&download->draft, fetched_name(cache, download->id.hex).text);
	return err ? fail(download, strerror(-err)) : OUTCOME_FETCHED;
}

static void run_download(struct job *job)
{
	struct download *download = (struct download *)job;
	struct cache *cache = download->cache;
	CLEANUP(memory_drop)
	char *question = must_format("%s %s", download->id.hex, download->urls);
	struct entry_name absence =
		folder_name(folder_key(cache, question, strlen(question)), "absent");
	struct stat info;
	if (!fstatat(cache->dir_fd, fetched_name(cache, download->id.hex).text, &info, 0))
		download->outcome = OUTCOME_FETCHED;
	if (download->outcome == OUTCOME_FETCHED || download->is_called_off ||
	    (!fstatat(cache->dir_fd, absence.text, &info, 0) &&
	     info.st_mtime * SECOND + ABSENCE_LIFETIME > clock_wall_ns()))
		return;
	for (const char *url = download->urls; *(url += strspn(url, " "));) {
		size_t len = strcspn(url, " ");
		enum outcome outcome = ask_server(download, url, (int)len);
		draft_drop(&download->draft);
		if (outcome != OUTCOME_ABSENT)
			download->outcome = outcome;
		if (outcome == OUTCOME_FETCHED)
			return;
		url += len;
	}
	if (download->outcome == OUTCOME_ABSENT && folder_make_room(cache, 0))
		(void)file_replace(cache->dir_fd, absence.text, 0600, NULL, 0);
}

static void download_free(struct download *download)
{
	binary_release(download->binary);
	cache_release(download->cache);
	free(download->urls);
	free(download);
}

static void call_off_downloads(struct debuginfod *debuginfod)
{
	VEC_EACH(download, &debuginfod->downloads)
		(*download)->is_called_off = true;
}

static void end_download(struct job *job, bool cancelled)
{
	struct download *download = (struct download *)job;
	struct binary *binary = download->binary;
	struct debuginfod *debuginfod = binary->library->debuginfod;
	for (size_t i = 0; i < debuginfod->downloads.len; i++)
		if (debuginfod->downloads.items[i] == download)
			debuginfod->downloads.items[i] =
				debuginfod->downloads.items[--debuginfod->downloads.len];
	binary->naming->is_downloading = false;
	if (!cancelled && download->outcome == OUTCOME_FETCHED) {
		log_info("fetched a debug file for %s", binary->origin.path);
		naming_search_again(binary);
	} else if (*download->error && !download->is_called_off) {
		log_warning("debuginfod gave no debug file for %s: %s", binary->origin.path,
			    download->error);
	} else if (!download->is_called_off) {
		log_debug("debuginfod does not have a debug file for %s", binary->origin.path);
	}
	/* A server that is down is left alone for a while, also by what is queued. */
	if (download->outcome == OUTCOME_FAILED && !download->is_called_off) {
		debuginfod->resting_until_ns = clock_now_ns() + REST_AFTER_FAILURE;
		call_off_downloads(debuginfod);
	}
	download_free(download);
}

bool debuginfod_fetch(struct binary *binary, const struct build_id *id)
{
	struct debuginfod *debuginfod = binary->library->debuginfod;
	if (!debuginfod || debuginfod->resting_until_ns > clock_now_ns())
		return false;
	/* libcurl takes megabytes, so it waits until a file is missing. */
	if (!debuginfod->has_curl && curl_open("ask debuginfod", &debuginfod->curl)) {
		debuginfod->resting_until_ns = UINT64_MAX;
		return false;
	}
	debuginfod->has_curl = true;
	struct download *download = NEW(struct download);
	*download = (struct download){
		.job = { run_download, end_download, hash_bytes(id->hex, strlen(id->hex)) },
		.binary = binary_share(binary),
		.cache = cache_share(binary->library->cache),
		.curl = debuginfod->curl,
		.urls = must_strdup(debuginfod->urls),
		.id = *id,
		.draft = DRAFT_NONE,
	};
	if (workers_submit(debuginfod->workers, &download->job)) {
		download_free(download);
		return false;
	}
	vec_push(&debuginfod->downloads, download);
	return true;
}

struct debuginfod *debuginfod_new(struct library *library, const char *urls)
{
	/* The variable may also hold settings for other clients, such as "ima:enforcing". */
	CLEANUP(buffer_drop) struct buffer servers = { 0 };
	for (const char *url = urls; url && *(url += strspn(url, " \t\r\n"));) {
		size_t len = strcspn(url, " \t\r\n");
		if (text_starts_with(url, "http://") || text_starts_with(url, "https://"))
			buffer_format(&servers, "%.*s ", (int)len, url);
		url += len;
	}
	if (!servers.len)
		return NULL;
	if (library->cache->dir_fd < 0) {
		log_warning(
			"debuginfod is not used, since it needs a --cache-dir that can be written");
		return NULL;
	}
	const struct workers_options options = { "wick-debuginfod", MAX_AT_ONCE, MAX_QUEUED,
						 SECOND / 4, UINT64_MAX };
	struct workers *workers;
	if (workers_new(library->loop, &options, &workers))
		return NULL;
	struct debuginfod *debuginfod = NEW(struct debuginfod);
	debuginfod->urls = MOVE(servers.data);
	debuginfod->workers = workers;
	return debuginfod;
}

void debuginfod_free(struct debuginfod *debuginfod)
{
	if (!debuginfod)
		return;
	call_off_downloads(debuginfod);
	workers_free(debuginfod->workers);
	vec_free(&debuginfod->downloads);
	free(debuginfod->urls);
	free(debuginfod);
}
