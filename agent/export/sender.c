/*
 * A window is encoded once, so every try of a push carries the same bytes. Fresh pushes get their
 * first try on time even during an outage, unless the server asked for a pause. A failure moves all
 * that are due to the spool, which is replayed with a backoff whenever nothing fresh is due.
 */
#include "export/sender.h"

#include <inttypes.h>
#include <string.h>

#include "base/clock.h"
#include "base/gzip.h"
#include "base/hash.h"
#include "base/log.h"
#include "base/text.h"
#include "base/units.h"
#include "export/protocol.h"
#include "export/spool.h"

#define NEVER UINT64_MAX
#define FIRST_BACKOFF (500 * MILLISECOND)
#define MAX_BACKOFF (30 * SECOND)
#define MAX_RETRY_AFTER HOUR
#define REMINDER (5 * MINUTE)
#define MIN_PART_BYTES (16 * KIB)
#define MAX_REASON 300

struct fresh {
	struct push push;
	uint64_t due_ns;
};

struct sender {
	const struct export_options *options;
	const struct endpoint *endpoint;
	const char *name;
	char *spool_path;
	struct http *http;
	struct outlet *outlet;
	struct tally *tally;
	struct spool *spool;

	struct part_limits limits;
	const char *type_name;	 /* Of the parts being encoded. */
	VEC(struct fresh) fresh; /* Oldest first. */
	uint64_t delay_ns;	 /* This agent's place in the interval. */
	uint64_t failures;	 /* In a row, of the kinds that are tried again. */
	/* On clock_now_ns(): no replay before the first, and no push at all before the second. */
	uint64_t replay_ns, resume_ns;
	uint64_t deadline_ns, complained_ns;
	bool given_up; /* A push failed during shutdown. */
};

uint64_t sender_backoff_ns(uint64_t failures, uint64_t random)
{
	uint64_t full = MIN(FIRST_BACKOFF << (CLAMP(failures, 1, 16) - 1), MAX_BACKOFF);
	return full - random % (full / 2);
}

static struct push take_fresh(struct sender *sender)
{
	struct push oldest = vec_shift(&sender->fresh).push;
	sender->tally->fresh_bytes -= oldest.message.len;
	return oldest;
}

static void spool_oldest(struct sender *sender)
{
	struct push push = take_fresh(sender);
	spool_add(sender->spool, &push, false);
}

static void spool_all_due(struct sender *sender, uint64_t by_ns)
{
	while (sender->fresh.len && sender->fresh.items[0].due_ns <= by_ns)
		spool_oldest(sender);
}

static void take_part(void *context, const struct part *part)
{
	struct sender *sender = context;
	const struct backend *backend = sender->endpoint->backend;
	struct push push = { { part->profile->time_ns, random_u64(),
			       MIN(part->samples, UINT32_MAX) } };
	text_printable(push.service, sizeof(push.service), part->service);
	backend->encode(part, sender->type_name, &push.message);
	if (backend->gzipped) {
		CLEANUP(buffer_drop) struct buffer plain = push.message;
		push.message = (struct buffer){ 0 };
		gzip_compress(plain.data, plain.len, &push.message);
	}
	buffer_shrink(&push.message);

	vec_push(&sender->fresh, { push, clock_now_ns() + sender->delay_ns });
	sender->tally->fresh_bytes += push.message.len;
	while (sender->tally->fresh_bytes > sender->options->queue_bytes)
		spool_oldest(sender);
}

static void take_window(void *context, const struct profile *window)
{
	struct sender *sender = context;
	for (const struct sent_type *sent = sender->endpoint->backend->types; sent->type; sent++) {
		int type = profile_find_type(window, sent->type);
		sender->type_name = sent->name;
		if (type >= 0)
			split_into_series(window, &sender->options->labels, type, sender->limits,
					  take_part, sender);
	}
}

/* Also runs while a push is under way, so that windows do not pile up behind a slow server. */
static uint64_t attend(void *context)
{
	struct sender *sender = context;
	sender->deadline_ns = outlet_drain(sender->outlet, take_window, sender);
	return sender->deadline_ns;
}

/* Makes a server's words one short line with no secrets. */
static void tidy_reason(struct buffer *reason, const struct credentials *credentials)
{
	credentials_hide(credentials, reason->data);
	size_t len = 0;
	for (const char *at = reason->data; *at && len < MAX_REASON; at++) {
		bool blank = strchr(" \t\r\n", *at);
		if (!blank || (len && at[1] && !strchr(" \t\r\n", at[1])))
			reason->data[len++] = (char)(blank ? ' ' : *at);
	}
	buffer_truncate(reason, len);
}

static void post(struct sender *sender, const struct push *push, struct verdict *verdict)
{
	CLEANUP(credentials_drop) struct credentials credentials = { 0 };
	verdict->result = PUSH_FAILED;
	if (credentials_read(sender->endpoint, &credentials, &verdict->reason))
		return;
	CLEANUP(buffer_drop) struct buffer scratch = { 0 };
	struct http_request request = {
		.body = protocol_wrap(sender->endpoint, &push->message, &credentials.headers,
				      &scratch),
		.headers = &credentials.headers,
		.attend = attend,
		.context = sender,
		.wake_fd = outlet_wake_fd(sender->outlet),
	};
	CLEANUP(http_response_drop) struct http_response response = { 0 };
	http_post(sender->http, &request, &response);
	protocol_judge(sender->endpoint, &response, verdict);
	tidy_reason(&verdict->reason, &credentials);
	if (verdict->result == PUSH_DELIVERED)
		tally_delivery(sender->tally, push->key.samples, request.body->len);
}

static void note_delivery(struct sender *sender, const struct push *push)
{
	log_debug("%s: delivered %" PRIu32 " samples of %s", sender->name, push->key.samples,
		  push->service);
	if (sender->failures >= FAILURES_OF_AN_OUTAGE)
		log_info("%s: delivering again", sender->name);
	sender->failures = 0;
	sender->replay_ns = 0;
	spool_note_delivery(sender->spool);
}

static void note_rejection(struct sender *sender, const struct push *push,
			   const struct verdict *verdict)
{
	sender->tally->samples[FATE_REJECTED] += push->key.samples;
	log_warning("%s rejected %" PRIu32 " samples of %s: %s", sender->name, push->key.samples,
		    push->service, verdict->reason.data);
	uint64_t smaller = MAX(push->message.len / 2, MIN_PART_BYTES);
	if (verdict->too_large && smaller < sender->limits.bytes) {
		sender->limits.bytes = smaller;
		log_warning(
			"%s: profiles are now split at %s; raise the server's limit, or set --%s-max-size",
			sender->name, format_size(smaller).text, sender->name);
	}
}

static void note_failure(struct sender *sender, const struct verdict *verdict)
{
	uint64_t now = clock_now_ns(), pause = MIN(verdict->retry_after_ns, MAX_RETRY_AFTER);
	uint64_t backoff = sender_backoff_ns(++sender->failures, random_u64());
	sender->resume_ns = now + pause;
	sender->replay_ns = now + pause + backoff;
	bool throttled = verdict->result == PUSH_THROTTLED;
	sender->given_up = sender->deadline_ns != NEVER && !throttled;

	/* A large window runs into a server's rate limit as a matter of course. */
	uint64_t first_worth_a_line = throttled ? FAILURES_OF_AN_OUTAGE : 1;
	bool worth_a_line =
		sender->failures == first_worth_a_line ||
		(sender->failures > first_worth_a_line && now - sender->complained_ns > REMINDER);
	if (worth_a_line)
		sender->complained_ns = now;
	log_write(worth_a_line ? LOG_LEVEL_WARNING : LOG_LEVEL_DEBUG,
		  "%s: cannot push to %s: %s; the profiles are kept for another try", sender->name,
		  sender->endpoint->url, verdict->reason.data);
}

/* True if the push is done with, for better or worse. */
static bool try_push(struct sender *sender, const struct push *push)
{
	CLEANUP(verdict_drop) struct verdict verdict = { 0 };
	post(sender, push, &verdict);
	bool delivered = verdict.result == PUSH_DELIVERED;
	sender->tally->pushes[verdict.result]++;
	tally_note(sender->tally, &sender->tally->delivery, delivered ? NULL : verdict.reason.data);
	if (delivered)
		note_delivery(sender, push);
	else if (verdict.result == PUSH_REJECTED)
		note_rejection(sender, push, &verdict);
	else
		note_failure(sender, &verdict);
	return delivered || verdict.result == PUSH_REJECTED;
}

static void push_fresh(struct sender *sender)
{
	if (clock_now_ns() < sender->resume_ns) {
		spool_oldest(sender);
		return;
	}
	CLEANUP(push_drop) struct push push = take_fresh(sender);
	if (try_push(sender, &push))
		return;
	spool_add(sender->spool, &push, true);
	spool_all_due(sender, clock_now_ns());
}

static void push_spooled(struct sender *sender)
{
	CLEANUP(push_drop) struct push push = { 0 };
	if (spool_lend(sender->spool, &push))
		spool_settle(sender->spool, try_push(sender, &push));
	else
		sender->replay_ns = clock_now_ns() + FIRST_BACKOFF;
}

/* Does one push or one wait. False when it is time to stop. */
static bool step(struct sender *sender)
{
	bool closing = attend(sender) != NEVER;
	spool_expire(sender->spool);
	uint64_t now = clock_now_ns(), fresh_ns = NEVER;
	if (sender->fresh.len)
		fresh_ns = closing ? now : sender->fresh.items[0].due_ns;
	uint64_t next_ns = MIN(fresh_ns, spool_is_empty(sender->spool) ? NEVER : sender->replay_ns);

	/* A push that is cut off may count twice, so none starts in the second half of a shutdown.
	 */
	uint64_t last_start_ns = sender->deadline_ns - sender->options->shutdown_timeout_ns / 2;
	if (closing && (sender->given_up || MAX(next_ns, now) >= last_start_ns))
		return false;
	if (next_ns > now)
		outlet_wait(sender->outlet, next_ns);
	else if (fresh_ns <= now)
		push_fresh(sender);
	else
		push_spooled(sender);
	return true;
}

static void run(struct outlet *outlet, void *context)
{
	struct sender *sender = context;
	const struct export_options *options = sender->options;
	struct spool_options spool = { sender->name, sender->spool_path, options->spool_bytes,
				       options->queue_bytes, options->spool_age_ns };
	if (!spool.max_age_ns)
		spool.max_age_ns = sender->endpoint->backend->max_age_ns;
	sender->outlet = outlet;
	sender->tally = outlet_tally(outlet);
	sender->spool = spool_new(&spool, sender->tally);
	sender->replay_ns = clock_now_ns() + sender->delay_ns;
	while (step(sender))
		continue;
	spool_all_due(sender, NEVER);
	spool_free(sender->spool);
}

static void sender_free(void *context)
{
	struct sender *sender = context;
	http_free(sender->http);
	vec_free(&sender->fresh);
	free(sender->spool_path);
	free(sender);
}

int sender_start(const struct export_options *options, const struct endpoint *endpoint,
		 struct outlet **ret)
{
	struct http *http;
	int err = http_new(endpoint, options->push_timeout_ns, &http);
	if (err)
		return err;
	const struct backend *backend = endpoint->backend;
	struct sender *sender = NEW(struct sender);
	*sender = (struct sender){ options, endpoint, backend->name, .http = http,
				   .limits = backend->limits };
	if (endpoint->max_part_bytes)
		sender->limits.bytes = endpoint->max_part_bytes;
	if (options->data_dir && options->spool_bytes)
		sender->spool_path = must_format("%s/spool/%s", options->data_dir, backend->name);
	if (options->spread_ns)
		sender->delay_ns = random_u64() % options->spread_ns;
	struct outlet_options outlet = { backend->name, options->queue_bytes, run, sender_free,
					 sender };
	(void)snprintf(outlet.description, sizeof(outlet.description),
		       "pushing to %s at %s (%s, %s after each window)", backend->name,
		       endpoint->url, protocol_names[endpoint->protocol],
		       format_duration(sender->delay_ns).text);
	return outlet_start(&outlet, ret);
}
