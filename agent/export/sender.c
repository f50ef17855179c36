/*
 * A window is encoded once, so every try of a push carries the same bytes. Fresh pushes get their
 * first try on time even during an outage, unless the server asked for a pause. A failure moves all
 * that are due to the spool, which is replayed with a backoff whenever nothing fresh is due.
 *
 * Pyroscope holds each request for up to half a second, so several go at once. Their number starts
 * at one, grows with each answer and is one again after a failure.
 */
#include "export/sender.h"

#include <inttypes.h>
#include <string.h>

#include "base/clock.h"
#include "base/hash.h"
#include "base/log.h"
#include "base/units.h"
#include "export/flight.h"
#include "export/request.h"
#include "export/spool.h"

#define NEVER UINT64_MAX
#define FIRST_BACKOFF (500 * MILLISECOND)
#define MAX_BACKOFF (30 * SECOND)
#define MAX_RETRY_AFTER HOUR
#define REMINDER (5 * MINUTE)
#define MIN_PART_BYTES (16 * KIB)
/* A server that answers sooner than this is served over a single connection. */
#define STAGGER (20 * MILLISECOND)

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
	const struct sent_type *sent_type; /* Of the parts being encoded. */
	VEC(struct fresh) fresh;	   /* Oldest first. */
	uint64_t delay_ns;		   /* This agent's place in the interval. */
	VEC(struct flight *) flights;	   /* Oldest first. */
	size_t max_flights;
	uint64_t failures; /* In a row, of the kinds that are tried again. */
	/* On clock_now_ns(): no replay before the first, and no push at all before the second. */
	uint64_t replay_ns, resume_ns;
	uint64_t deadline_ns, failed_ns, complained_ns;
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

static void rename_types(struct profile *profile, const struct sent_type *sent)
{
	if (sent->sent_as)
		profile->types[0].type = profile_add_string(profile, sent->sent_as);
	if (sent->period_type)
		profile_set_period(profile, sent->period_type, sent->period_unit,
				   *sent->period_type ? profile->period : 0);
	if (sent->is_instant)
		profile->duration_ns = 0;
}

static void take_part(void *context, const struct part *part)
{
	struct sender *sender = context;
	rename_types(part->profile, sender->sent_type);
	struct push push = request_make(sender->endpoint->backend, part, sender->sent_type->name);
	vec_push(&sender->fresh, { push, clock_now_ns() + sender->delay_ns });
	sender->tally->fresh_bytes += push.message.len;
	while (sender->tally->fresh_bytes > sender->options->queue_bytes)
		spool_oldest(sender);
}

static void take_window(void *context, const struct profile *window)
{
	struct sender *sender = context;
	for (unsigned type = 0; type < window->nr_types; type++) {
		sender->sent_type = backend_sent_type(sender->endpoint->backend,
						      profile_sample_type(window, type));
		if (sender->sent_type)
			split_into_series(window, &sender->options->labels, type, sender->limits,
					  take_part, sender);
	}
}

static void note_delivery(struct sender *sender, const struct flight *flight)
{
	const struct push *push = &flight->push;
	log_debug("%s: delivered %" PRIu32 " samples of %s", sender->name, push->key.samples,
		  push->service);
	tally_delivery(sender->tally, push->key.samples, flight->call.body->len);
	spool_note_delivery(sender->spool);
	/* A push that set out before the last failure does not show that the trouble is over. */
	if (flight->started_ns < sender->failed_ns)
		return;
	tally_note(sender->tally, &sender->tally->delivery, NULL);
	if (sender->failures >= FAILURES_OF_AN_OUTAGE)
		log_info("%s: delivering again", sender->name);
	sender->failures = 0;
	sender->replay_ns = 0;
}

/* True if the halves of @push now wait in the spool. */
static bool make_smaller(struct sender *sender, const struct push *push)
{
	uint64_t smaller = MAX(push->message.len / 2, MIN_PART_BYTES);
	if (smaller < sender->limits.bytes) {
		sender->limits.bytes = smaller;
		log_warning(
			"%s: profiles are now split at %s; raise the server's limit, or set --%s-max-size",
			sender->name, format_size(smaller).text, sender->name);
	}
	struct push halves[2];
	if (!request_halve(sender->endpoint->backend, push, halves))
		return false;
	for (size_t i = 0; i < ARRAY_LEN(halves); i++)
		spool_add(sender->spool, &halves[i], false);
	sender->replay_ns = 0;
	return true;
}

static void note_rejection(struct sender *sender, const struct push *push,
			   const struct verdict *verdict)
{
	if (verdict->too_large && make_smaller(sender, push))
		return;
	sender->tally->samples[FATE_REJECTED] += push->key.samples;
	tally_note(sender->tally, &sender->tally->delivery, verdict->reason.data);
	log_warning("%s rejected %" PRIu32 " samples of %s: %s", sender->name, push->key.samples,
		    push->service, verdict->reason.data);
}

static void log_outage(struct sender *sender, const struct verdict *verdict, uint64_t now)
{
	/* A large window runs into a server's rate limit as a matter of course. */
	uint64_t first = verdict->result == PUSH_THROTTLED ? FAILURES_OF_AN_OUTAGE : 1;
	bool worth_a_line = sender->failures == first ||
			    (sender->failures > first && now - sender->complained_ns > REMINDER);
	if (worth_a_line)
		sender->complained_ns = now;
	log_write(worth_a_line ? LOG_LEVEL_WARNING : LOG_LEVEL_DEBUG,
		  "%s: cannot push to %s: %s; the profiles are kept for another try", sender->name,
		  sender->endpoint->url, verdict->reason.data);
}

static void note_failure(struct sender *sender, const struct flight *flight,
			 const struct verdict *verdict)
{
	uint64_t now = clock_now_ns();
	sender->resume_ns =
		MAX(sender->resume_ns, now + MIN(verdict->retry_after_ns, MAX_RETRY_AFTER));
	sender->given_up |= sender->deadline_ns != NEVER && verdict->result != PUSH_THROTTLED;
	sender->max_flights = 1;
	/* Pushes that were under way together fail as one. */
	if (flight->started_ns >= sender->failed_ns) {
		sender->failed_ns = now;
		sender->failures++;
		tally_note(sender->tally, &sender->tally->delivery, verdict->reason.data);
		log_outage(sender, verdict, now);
	}
	sender->replay_ns = sender->resume_ns + sender_backoff_ns(sender->failures, random_u64());
}

static void land(struct sender *sender, struct flight *flight)
{
	const struct verdict *verdict = flight_judge(flight);
	bool done = push_is_done(verdict->result);
	if (verdict->result == PUSH_DELIVERED)
		note_delivery(sender, flight);
	else if (verdict->result == PUSH_REJECTED)
		note_rejection(sender, &flight->push, verdict);
	else
		note_failure(sender, flight, verdict);
	sender->tally->pushes[verdict->result]++;
	if (done && flight->started_ns >= sender->failed_ns)
		sender->max_flights = MIN(sender->max_flights + 1, sender->options->max_pushes);

	if (flight->from_spool)
		spool_settle(sender->spool, flight->push.key, verdict->result);
	else if (!done)
		spool_add(sender->spool, &flight->push, true);
	if (!done && !flight->from_spool)
		spool_all_due(sender, clock_now_ns());
	flight_free(flight);
}

static void land_finished(struct sender *sender)
{
	size_t kept = 0;
	VEC_EACH(flight, &sender->flights) {
		if ((*flight)->call.done)
			land(sender, *flight);
		else
			sender->flights.items[kept++] = *flight;
	}
	sender->flights.len = kept;
}

static void take_off(struct sender *sender, bool from_spool)
{
	struct push push;
	if (!from_spool) {
		push = take_fresh(sender);
	} else if (!spool_lend(sender->spool, &push)) {
		sender->replay_ns = clock_now_ns() + FIRST_BACKOFF;
		return;
	}
	struct flight *flight = flight_start(sender->http, sender->endpoint, push);
	flight->from_spool = from_spool;
	vec_push(&sender->flights, flight);
}

/* When the next push may start, or NEVER. */
static uint64_t next_start(const struct sender *sender, uint64_t fresh_ns, uint64_t now)
{
	size_t count = sender->flights.len;
	if (count >= sender->max_flights || sender->given_up ||
	    (count && outlet_successor(sender->outlet)))
		return NEVER;
	uint64_t start = MIN(fresh_ns, spool_is_empty(sender->spool) ? NEVER : sender->replay_ns);
	start = MAX(MAX(start, now), sender->resume_ns);
	if (count)
		start = MAX(start, sender->flights.items[count - 1]->started_ns + STAGGER);
	/* A push that is cut off may count twice, so none starts in the second half of a shutdown.
	 */
	return start < sender->deadline_ns - sender->options->shutdown_timeout_ns / 2 ? start
										      : NEVER;
}

/* New labels hold at once; the rest waits for the pushes under way, which use the old endpoint. */
static void adopt_successor(struct sender *sender)
{
	struct sender *successor = outlet_successor(sender->outlet);
	if (!successor)
		return;
	sender->options = successor->options;
	if (sender->flights.len)
		return;
	/* What the server has said of its limits still holds, if it is the same server. */
	bool moved = strcmp(sender->endpoint->url, successor->endpoint->url) != 0;
	if (moved || sender->endpoint->max_part_bytes != successor->endpoint->max_part_bytes)
		sender->limits = successor->limits;
	if (moved)
		sender->failures = sender->resume_ns = 0;
	sender->replay_ns = MIN(sender->replay_ns, clock_now_ns() + successor->delay_ns);
	sender->limits.ids = successor->limits.ids;
	sender->endpoint = successor->endpoint;
	sender->delay_ns = successor->delay_ns;
	sender->max_flights = 1;
	http_free(sender->http);
	sender->http = MOVE(successor->http);
	outlet_note_adoption(sender->outlet);
}

/* Starts one push, or waits. False when it is time to stop. */
static bool step(struct sender *sender)
{
	adopt_successor(sender);
	sender->deadline_ns = outlet_drain(sender->outlet, take_window, sender);
	bool closing = sender->deadline_ns != NEVER;
	land_finished(sender);
	adopt_successor(sender); /* The drain may have swallowed the news of it. */
	spool_expire(sender->spool);
	uint64_t now = clock_now_ns(), fresh_ns = NEVER;
	if (now < sender->resume_ns)
		spool_all_due(sender, sender->resume_ns);
	if (sender->fresh.len)
		fresh_ns = closing ? now : sender->fresh.items[0].due_ns;

	uint64_t start_ns = next_start(sender, fresh_ns, now);
	if (now >= sender->deadline_ns || (closing && start_ns == NEVER && !sender->flights.len))
		return false;
	if (start_ns <= now)
		take_off(sender, fresh_ns > now);
	else
		http_run(sender->http, outlet_wake_fd(sender->outlet),
			 MIN(start_ns, sender->deadline_ns));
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
	VEC_EACH(flight, &sender->flights)
		http_abandon(sender->http, &(*flight)->call);
	land_finished(sender);
	spool_all_due(sender, NEVER);
	spool_free(sender->spool);
}

static void sender_free(void *context)
{
	struct sender *sender = context;
	http_free(sender->http);
	vec_free(&sender->fresh);
	vec_free(&sender->flights);
	free(sender->spool_path);
	free(sender);
}

int sender_prepare(const struct export_options *options, const struct endpoint *endpoint,
		   struct outlet_options *ret)
{
	struct http *http;
	int err = http_new(endpoint, options->push_timeout_ns, options->max_pushes, &http);
	if (err)
		return err;
	const struct backend *backend = endpoint->backend;
	struct sender *sender = NEW(struct sender);
	*sender = (struct sender){ options,	 endpoint,	   backend->name,
				   .http = http, .max_flights = 1, .limits = backend->limits };
	if (endpoint->has_ids)
		sender->limits.ids = endpoint->ids;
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
	*ret = outlet;
	return 0;
}
