#include "schedule/schedule.h"

#include <pthread.h>
#include <sys/eventfd.h>

#include "base/clock.h"
#include "base/units.h"
#include "collect/trigger.h"

/* The wall clock may be set. */
#define LONGEST_SLEEP MINUTE
/* Each start ends a window, which costs a drain, a push to each backend and a write. */
#define BETWEEN_STARTS (500 * MILLISECOND)

struct schedule {
	struct loop *loop;
	const struct duty_cycles *cycles;
	uint32_t types, paused;
	uint64_t offset, next_start_ns;
	struct collector *collector;
	int wake_fd;
	struct watch on_wake, timer;

	pthread_mutex_t lock; /* For the captures, and all that is in them. */
	VEC(struct capture *) captures;
};

struct plan {
	uint32_t paused;
	uint64_t next_ns;
	bool cuts_window;
};

static void plan_captures(struct schedule *schedule, uint64_t now, struct plan *plan)
{
	bool may_start = now >= schedule->next_start_ns;
	pthread_mutex_lock(&schedule->lock);
	VEC_EACH(each, &schedule->captures) {
		struct capture *capture = *each;
		if (capture->end_ns)
			continue;
		if (!capture->start_ns && !may_start) {
			plan->next_ns = MIN(plan->next_ns, schedule->next_start_ns);
			continue;
		}
		if (!capture->start_ns) {
			capture->start_ns = now;
			schedule->next_start_ns = now + BETWEEN_STARTS;
		}
		uint64_t due_ns = capture->start_ns + capture->length_ns;
		plan->cuts_window |= capture->start_ns == now || due_ns <= now;
		if (due_ns <= now) {
			capture->end_ns = now;
			continue;
		}
		plan->paused &= ~TYPE_BIT(capture->type);
		plan->next_ns = MIN(plan->next_ns, due_ns);
	}
	pthread_mutex_unlock(&schedule->lock);
}

static void review(void *context)
{
	struct schedule *schedule = context;
	eventfd_t count;
	eventfd_read(schedule->wake_fd, &count);
	if (!schedule->collector)
		return;
	uint64_t wall_ns = clock_wall_ns(), now = clock_now_ns(), lasts_ns;
	struct plan plan = { duty_resting(schedule->cycles, schedule->types, schedule->offset,
					  wall_ns, &lasts_ns) };
	plan.next_ns = lasts_ns == UINT64_MAX ? UINT64_MAX : now + lasts_ns;
	plan_captures(schedule, now, &plan);
	if (plan.cuts_window || plan.paused != schedule->paused)
		collector_cut_window(schedule->collector, now, plan.paused);
	schedule->paused = plan.paused;
	collector_expect_cut(schedule->collector, plan.next_ns);
	if (plan.next_ns != UINT64_MAX)
		loop_set_timer(schedule->loop, &schedule->timer,
			       MIN(plan.next_ns, now + LONGEST_SLEEP));
}

int schedule_new(struct loop *loop, const struct duty_cycles *cycles, uint32_t types,
		 const char *host_name, struct schedule **ret)
{
	CLEANUP(schedule_drop) struct schedule *schedule = NEW(struct schedule);
	*schedule = (struct schedule){
		.loop = loop,
		.cycles = cycles,
		.types = types,
		.offset = duty_offset_for(host_name),
		.wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK),
		.on_wake = { review, schedule },
		.timer = { review, schedule },
		.lock = PTHREAD_MUTEX_INITIALIZER,
	};
	int err = schedule->wake_fd < 0 ? -errno
					: loop_watch(loop, schedule->wake_fd, &schedule->on_wake);
	if (err)
		return err;
	uint64_t lasts_ns;
	schedule->paused =
		duty_resting(cycles, types, schedule->offset, clock_wall_ns(), &lasts_ns);
	*ret = MOVE(schedule);
	return 0;
}

void schedule_free(struct schedule *schedule)
{
	if (!schedule)
		return;
	loop_cancel_timer(schedule->loop, &schedule->timer);
	loop_unwatch(schedule->loop, schedule->wake_fd);
	fd_drop(&schedule->wake_fd);
	vec_free(&schedule->captures);
	free(schedule);
}

uint32_t schedule_paused(const struct schedule *schedule)
{
	return schedule->paused;
}

uint32_t schedule_types(const struct schedule *schedule)
{
	return schedule->types;
}

void schedule_drive(struct schedule *schedule, struct collector *collector)
{
	schedule->collector = collector;
	review(schedule);
}

void schedule_deliver(struct schedule *schedule, const struct window_report *report)
{
	EACH_TYPE(type, schedule->types) {
		struct duty_cycle cycle = duty_cycle_of(schedule->cycles, type);
		if (cycle.every_ns)
			profile_add_comment(report->types[type].profile,
					    "duty cycle: %s in every %s; values are not scaled up",
					    format_duration(cycle.on_ns).text,
					    format_duration(cycle.every_ns).text);
	}
	pthread_mutex_lock(&schedule->lock);
	VEC_EACH(each, &schedule->captures) {
		struct capture *capture = *each;
		if (!capture->start_ns || report->end_ns <= capture->start_ns ||
		    capture->is_complete)
			continue;
		const struct type_report *part = &report->types[capture->type];
		vec_push(&capture->windows, { profile_share(part->profile), part->account });
		capture->is_complete = capture->end_ns && report->end_ns >= capture->end_ns;
		eventfd_write(capture->event_fd, 1);
	}
	pthread_mutex_unlock(&schedule->lock);
}

void schedule_add_capture(struct schedule *schedule, struct capture *capture)
{
	pthread_mutex_lock(&schedule->lock);
	vec_push(&schedule->captures, capture);
	pthread_mutex_unlock(&schedule->lock);
	eventfd_write(schedule->wake_fd, 1);
}

void schedule_remove_capture(struct schedule *schedule, struct capture *capture)
{
	pthread_mutex_lock(&schedule->lock);
	for (size_t i = schedule->captures.len; i--;)
		if (schedule->captures.items[i] == capture)
			schedule->captures.items[i] =
				schedule->captures.items[--schedule->captures.len];
	pthread_mutex_unlock(&schedule->lock);
	VEC_EACH(window, &capture->windows)
		profile_free(window->profile);
	vec_free(&capture->windows);
	eventfd_write(schedule->wake_fd, 1);
}

bool schedule_take_windows(struct schedule *schedule, struct capture *capture,
			   struct captured_windows *out)
{
	pthread_mutex_lock(&schedule->lock);
	eventfd_t count;
	eventfd_read(capture->event_fd, &count);
	*out = capture->windows;
	capture->windows = (struct captured_windows){ 0 };
	bool is_complete = capture->is_complete;
	pthread_mutex_unlock(&schedule->lock);
	return is_complete;
}
