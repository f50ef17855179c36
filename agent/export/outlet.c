#include "export/outlet.h"

#include <inttypes.h>
#include <poll.h>
#include <string.h>
#include <sys/eventfd.h>

#include "base/clock.h"
#include "base/give_back.h"
#include "base/log.h"
#include "base/thread.h"
#include "export/split.h"

/* However large they are: the last windows of a run come close together. */
#define MIN_WINDOWS 3
/* As when every sample has a request's id. What such a window took is not kept for the next. */
#define LARGE_WINDOW (2 * MIB)
/* Its dozen tables grow in steps, and each step below this size leaves a hole in the heap. */
#define LARGE_TABLE (64 * KIB)
/* After its deadline a thread may still have to write its spool. */
#define GRACE (10 * SECOND)

struct outlet {
	struct outlet_options options;
	struct tally tally;
	pthread_t thread;
	int wake_fd;
	void *_Atomic successor;
	_Atomic bool ended;

	pthread_mutex_t lock;
	VEC(struct profile *) windows; /* Oldest first. */
	uint64_t deadline_ns;
};

static void *run(void *context)
{
	struct outlet *outlet = context;
	outlet->options.run(outlet, outlet->options.context);
	outlet->ended = true;
	return NULL;
}

static void destroy(struct outlet *outlet)
{
	outlet->options.free(outlet->options.context);
	if (outlet->successor)
		outlet->options.free(outlet->successor);
	fd_drop(&outlet->wake_fd);
	vec_free(&outlet->windows);
	free(outlet);
}

int outlet_start(const struct outlet_options *options, struct outlet **ret)
{
	struct outlet *outlet = NEW(struct outlet);
	*outlet = (struct outlet){ *options, TALLY_EMPTY, .lock = PTHREAD_MUTEX_INITIALIZER,
				   .deadline_ns = UINT64_MAX };
	outlet->wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	int err = outlet->wake_fd < 0 ? -errno
				      : thread_start(options->name, run, outlet, &outlet->thread);
	if (err) {
		destroy(outlet);
		return log_failure(err,
				   "cannot start a thread: %s; raise the limits on tasks and files",
				   strerror(-err));
	}
	*ret = outlet;
	return 0;
}

void outlet_renew(struct outlet *outlet, const struct outlet_options *successor)
{
	memcpy(outlet->options.description, successor->description, sizeof(successor->description));
	outlet->successor = successor->context;
	eventfd_write(outlet->wake_fd, 1);
}

void *outlet_successor(const struct outlet *outlet)
{
	return outlet->successor;
}

void outlet_note_adoption(struct outlet *outlet)
{
	outlet->options.free(outlet->successor);
	outlet->successor = NULL;
}

bool outlet_has_ended(const struct outlet *outlet)
{
	return outlet->ended;
}

/* With the lock held. */
static struct profile *pop(struct outlet *outlet)
{
	if (!outlet->windows.len)
		return NULL;
	struct profile *oldest = vec_shift(&outlet->windows);
	outlet->tally.window_bytes -= profile_memory(oldest);
	return oldest;
}

void outlet_offer(struct outlet *outlet, struct profile *window)
{
	uint64_t lost = 0;
	pthread_mutex_lock(&outlet->lock);
	vec_push(&outlet->windows, profile_share(window));
	outlet->tally.window_bytes += profile_memory(window);
	while (outlet->windows.len > MIN_WINDOWS &&
	       outlet->tally.window_bytes > outlet->options.queue_bytes) {
		CLEANUP(profile_drop) struct profile *oldest = pop(outlet);
		lost += split_count_samples(oldest);
	}
	pthread_mutex_unlock(&outlet->lock);
	eventfd_write(outlet->wake_fd, 1);
	outlet->tally.samples[FATE_QUEUE_FULL] += lost;
	if (lost) {
		static const char stuck[] =
			"its thread does not keep up; check the disk under --data-dir";
		tally_note(&outlet->tally, &outlet->tally.delivery, stuck);
		log_warning("%s: dropped %" PRIu64 " samples: %s", outlet->options.name, lost,
			    stuck);
	}
}

void outlet_close(struct outlet *outlet, uint64_t deadline_ns)
{
	pthread_mutex_lock(&outlet->lock);
	outlet->deadline_ns = deadline_ns;
	pthread_mutex_unlock(&outlet->lock);
	eventfd_write(outlet->wake_fd, 1);
}

void outlet_free(struct outlet *outlet)
{
	if (!outlet)
		return;
	uint64_t now = clock_now_ns();
	uint64_t until = clock_wall_ns() + MAX(outlet->deadline_ns, now) - now + GRACE;
	struct timespec limit = { (time_t)(until / SECOND), (long)(until % SECOND) };
	if (pthread_timedjoin_np(outlet->thread, NULL, &limit) == 0) {
		destroy(outlet);
		return;
	}
	/* The thread still uses the settings, which the caller is about to free. */
	log_error(
		"%s: its thread is stuck, so the last profiles are lost; check the disk under --data-dir",
		outlet->options.name);
	_exit(EXIT_FAILURE);
}

const char *outlet_name(const struct outlet *outlet)
{
	return outlet->options.name;
}

const char *outlet_description(const struct outlet *outlet)
{
	return outlet->options.description;
}

struct tally *outlet_tally(struct outlet *outlet)
{
	return &outlet->tally;
}

uint64_t outlet_drain(struct outlet *outlet,
		      void (*take)(void *context, const struct profile *window), void *context)
{
	eventfd_read(outlet->wake_fd, &(eventfd_t){ 0 });
	for (;;) {
		pthread_mutex_lock(&outlet->lock);
		CLEANUP(profile_drop) struct profile *window = pop(outlet);
		uint64_t deadline = outlet->deadline_ns;
		pthread_mutex_unlock(&outlet->lock);
		if (!window)
			return deadline;
		bool is_large = profile_memory(window) > LARGE_WINDOW;
		if (is_large)
			give_back_large_blocks(LARGE_TABLE);
		take(context, window);
		profile_free(MOVE(window));
		if (is_large)
			give_back_free_pages();
	}
}

int outlet_wake_fd(const struct outlet *outlet)
{
	return outlet->wake_fd;
}

void outlet_wait(const struct outlet *outlet)
{
	poll(&(struct pollfd){ outlet->wake_fd, POLLIN }, 1, -1);
}
