#include "schedule/capture_route.h"

#include <sys/eventfd.h>

#include "base/clock.h"
#include "base/units.h"
#include "collect/totals.h"
#include "collect/trigger.h"
#include "profile/types.h"
#include "schedule/schedule.h"
#include "status/access.h"
#include "view/filter.h"
#include "view/view.h"

#define DEFAULT_SECONDS 30
#define MAX_SECONDS 600
#define MAX_CAPTURE_MEMORY (32 * MIB)
/* The last window may wait for files to be indexed. */
#define LONGEST_DELAY MINUTE

/* Unlike the page, this is not for other sites to link to: it can wake a type that is costly. */
static int check_site(const struct request *request, struct reply *reply)
{
	if (access_is_from_another_site(request))
		return reply_refuse(reply, REPLY_FORBIDDEN,
				    "another site may not start a capture; type the address in");
	return 0;
}

static int read_length(const struct request *request, struct reply *reply, uint64_t *ret_ns)
{
	const char *text = request_parameter(request, "seconds");
	uint64_t seconds = DEFAULT_SECONDS;
	if (text && (parse_count(text, &seconds) || !seconds || seconds > MAX_SECONDS))
		return reply_refuse(reply, REPLY_BAD_REQUEST,
				    "seconds: give a whole number from 1 to %d", MAX_SECONDS);
	*ret_ns = seconds * SECOND;
	return 0;
}

static int read_type(const struct request *request, struct reply *reply, uint32_t types,
		     enum profile_type *ret)
{
	const char *name = request_parameter(request, "type") ?: profile_types[PROFILE_CPU].name;
	CLEANUP(buffer_drop) struct buffer choices = { 0 };
	EACH_TYPE(type, types) {
		*ret = type;
		if (strcmp(profile_types[type].name, name) == 0)
			return 0;
		buffer_format(&choices, "%s%s", choices.len ? ", " : "", profile_types[type].name);
	}
	return reply_refuse(reply, REPLY_BAD_REQUEST,
			    "type: this agent takes only %s; add others to its --profile",
			    choices.data);
}

static int read_selector(const struct request *request, struct reply *reply, struct selector **ret)
{
	const char *text = request_parameter(request, "match");
	CLEANUP(buffer_drop) struct buffer problem = { 0 };
	if (text && selector_parse(text, ret, &problem))
		return reply_refuse(reply, REPLY_BAD_REQUEST, "match: %s", problem.data);
	return 0;
}

/* Frees the window's profile. */
static void add_window(struct totals *totals, enum profile_type type,
		       const struct captured_window *window, const struct selector *match)
{
	CLEANUP(profile_drop)
	struct profile *kept = filter_samples(window->profile, &(struct sample_filter){ match });
	profile_free(window->profile);
	struct window_report report = { .profile = kept };
	report.types[type] = (struct type_report){ kept, window->account };
	totals_add(totals, &report);
}

static int gather(struct schedule *schedule, struct capture *capture, const struct selector *match,
		  const struct request *request, struct reply *reply, struct totals *totals)
{
	uint64_t deadline_ns = clock_now_ns() + capture->length_ns + LONGEST_DELAY;
	for (bool is_complete = false; !is_complete;) {
		if (!request_wait(request, capture->event_fd, deadline_ns))
			return reply_refuse(reply, REPLY_UNAVAILABLE, "the agent is stopping");
		if (clock_now_ns() >= deadline_ns)
			return reply_refuse(reply, REPLY_UNAVAILABLE,
					    "the profile did not come in time; see /readyz");
		CLEANUP(vec_drop) struct captured_windows windows = { 0 };
		is_complete = schedule_take_windows(schedule, capture, &windows);
		VEC_EACH(window, &windows)
			add_window(totals, capture->type, window, match);
		if (totals->profile && profile_memory(totals->profile) > MAX_CAPTURE_MEMORY)
			return reply_refuse(
				reply, REPLY_TOO_LARGE,
				"the profile takes over %s; give fewer seconds, or a narrower match",
				format_size(MAX_CAPTURE_MEMORY).text);
	}
	return 0;
}

static void serve_capture(void *context, const struct request *request, struct reply *reply)
{
	struct schedule *schedule = context;
	struct capture capture = { 0 };
	CLEANUP(selector_drop) struct selector *match = NULL;
	if (check_site(request, reply) || read_length(request, reply, &capture.length_ns) ||
	    read_type(request, reply, schedule_types(schedule), &capture.type) ||
	    read_selector(request, reply, &match))
		return;
	CLEANUP(fd_drop) int event_fd = capture.event_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	if (event_fd < 0) {
		reply_refuse(reply, REPLY_FAILED,
			     "cannot wait (%m); raise the limit on open files");
		return;
	}
	CLEANUP(totals_drop) struct totals totals = { 0 };
	schedule_add_capture(schedule, &capture);
	int err = gather(schedule, &capture, match, request, reply, &totals);
	schedule_remove_capture(schedule, &capture);
	if (err)
		return;
	totals_annotate(&totals);
	if (match)
		profile_add_comment(totals.profile, "only samples that match %s",
				    request_parameter(request, "match"));
	view_pprof(totals.profile, &(struct view_options){ 0 }, &reply->body);
	reply->content_type = "application/octet-stream";
	(void)snprintf(reply->file_name, sizeof(reply->file_name), "%s.pb.gz",
		       profile_types[capture.type].name);
}

const struct route capture_routes[] = {
	{ "/debug/pprof/profile", serve_capture },
	{ 0 },
};
