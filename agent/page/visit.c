#include "page/visit.h"

#include "base/clock.h"
#include "base/moment.h"
#include "base/units.h"
#include "view/json.h"

int visit_open(struct visit *visit, const struct page *page, pthread_mutex_t *turn)
{
	pthread_mutex_lock(turn);
	visit->turn = turn;
	if (request_is_abandoned(visit->request))
		return reply_refuse(visit->reply, REPLY_UNAVAILABLE, "the request was given up");
	if (!page->data_dir) {
		buffer_append_text(&visit->problem, "the agent cannot write to its --data-dir");
		return visit_check(visit, -ENOENT);
	}
	return visit_check(visit, store_open(page->data_dir, &visit->store, &visit->problem));
}

void visit_drop(struct visit *visit)
{
	store_free(visit->store);
	buffer_drop(&visit->problem);
	if (visit->turn)
		pthread_mutex_unlock(visit->turn);
}

int visit_check(struct visit *visit, int err)
{
	enum reply_status status = err == -ENOENT   ? REPLY_NOT_FOUND
				   : err == -E2BIG  ? REPLY_TOO_LARGE
				   : err == -EINVAL ? REPLY_BAD_REQUEST
						    : REPLY_FAILED;
	if (err)
		reply_refuse(visit->reply, status, "%s",
			     visit->problem.len ? visit->problem.data : strerror(-err));
	return err;
}

int visit_count(struct visit *visit, const char *name, uint32_t most, uint32_t *ret)
{
	const char *text = request_parameter(visit->request, name);
	uint64_t count = *ret;
	if (text && (parse_count(text, &count) || !count || count > most))
		return reply_refuse(visit->reply, REPLY_BAD_REQUEST,
				    "%s: give a number from 1 to %u", name, most);
	*ret = count;
	return 0;
}

/* A bare time of day is the first after @after_ns, or if that is 0, the last. */
static int read_moment(struct visit *visit, const char *name, uint64_t after_ns,
		       struct moment *moment)
{
	const char *text = request_parameter(visit->request, name);
	if (text && parse_moment(text, clock_wall_ns(), after_ns, moment))
		return reply_refuse(visit->reply, REPLY_BAD_REQUEST,
				    "%s: \"%.64s\" is not a time; give one like " MOMENT_EXAMPLES,
				    name, text);
	return 0;
}

int visit_selector(struct visit *visit, const char *name, struct selector **ret)
{
	const char *text = request_parameter(visit->request, name);
	if (text && selector_parse(text, ret, &visit->problem))
		return reply_refuse(visit->reply, REPLY_BAD_REQUEST, "%s: %s", name,
				    visit->problem.data);
	return 0;
}

int visit_range(struct visit *visit, const char *since, const char *until,
		struct store_query *query)
{
	struct moment start = { query->since_ns, true }, end = { query->until_ns };
	if (read_moment(visit, since, 0, &start) ||
	    read_moment(visit, until, start.is_relative ? 0 : start.ns, &end))
		return -EINVAL;
	query->since_ns = start.ns;
	query->until_ns = end.ns;
	if (query->since_ns >= query->until_ns)
		return reply_refuse(visit->reply, REPLY_BAD_REQUEST, "%s must come before %s",
				    since, until);
	return 0;
}

static bool is_abandoned(void *visit)
{
	return request_is_abandoned(((struct visit *)visit)->request);
}

int visit_query(struct visit *visit, struct store_query *ret)
{
	*ret = (struct store_query){ .type = request_parameter(visit->request, "type") ?: "cpu",
				     .is_cancelled = is_abandoned,
				     .context = visit };
	struct moment end = { clock_wall_ns() };
	if (read_moment(visit, "until", 0, &end))
		return -EINVAL;
	ret->until_ns = end.ns;
	ret->since_ns = ret->until_ns - MIN(ret->until_ns, HOUR);
	return visit_range(visit, "since", "until", ret);
}

void visit_answer(struct visit *visit, json_t *answer)
{
	visit->reply->content_type = "application/json";
	append_json(&visit->reply->body, answer, JSON_COMPACT | JSON_REAL_PRECISION(6));
}
