#include "binary/errand.h"

#include "base/hash.h"

#define LARGE_FILE_SIZE (8 * MIB)
#define WATCHDOG_PERIOD SECOND

struct closing {
	struct job job;
	int fd;
};

static uint64_t lane_of(enum lane_kind kind, const struct file_stamp *stamp, uint32_t mount_ns)
{
	const uint64_t parts[] = { kind, stamp->device, stamp->size > LARGE_FILE_SIZE,
				   kind == LANE_NAMES ? mount_ns : 0 };
	return hash_bytes(parts, sizeof(parts));
}

static bool lane_is_stuck(const struct library *library, uint64_t lane, uint64_t now)
{
	VEC_EACH(errand, &library->errands) {
		uint64_t due_ns = (*errand)->due_ns;
		if ((*errand)->job.lane == lane && due_ns && due_ns < now)
			return true;
	}
	return false;
}

static void set_watchdog(struct library *library)
{
	library->watched_ns = clock_now_ns();
	loop_set_timer(library->loop, &library->watchdog, library->watched_ns + WATCHDOG_PERIOD);
}

static void watch_errands(void *context)
{
	struct library *library = context;
	uint64_t now = clock_now_ns();
	/* If we were stopped or starved, so were the workers, and their time starts over. */
	if (now - library->watched_ns > 2 * WATCHDOG_PERIOD)
		library->resumed_ns = now;
	if (now - library->resumed_ns < FILESYSTEM_PATIENCE) {
		set_watchdog(library);
		return;
	}
	bool gave_up = false, is_waiting = false;
	for (size_t i = 0; i < library->errands.len; i++) {
		struct errand *errand = library->errands.items[i];
		if (!errand->given_up && lane_is_stuck(library, errand->job.lane, now)) {
			errand->given_up = gave_up = true;
			errand->type->give_up(errand);
		}
		is_waiting |= !errand->given_up;
	}
	if (is_waiting)
		set_watchdog(library);
	if (gave_up)
		library->on_progress.fire(library->on_progress.context);
}

int errands_init(struct library *library)
{
	const struct workers_options options = {
		.name = "wick-names",
		.max_threads = 16,
		.max_queued = 2 * MAX_ERRANDS,
		.stall_ns = 20 * MILLISECOND,
		.hang_ns = UINT64_MAX, /* A stuck lane still takes descriptors to close. */
	};
	library->watchdog = (struct watch){ watch_errands, library };
	return workers_new(library->loop, &options, &library->workers);
}

void errands_drop(struct library *library)
{
	loop_cancel_timer(library->loop, &library->watchdog);
	workers_free(library->workers);
	vec_free(&library->errands);
}

static void run_errand(struct job *job)
{
	struct errand *errand = (struct errand *)job;
	pulse_expect(&errand->due_ns, FILESYSTEM_PATIENCE);
	errand->type->run(errand);
	errand->due_ns = 0;
}

static void errand_free(struct errand *errand)
{
	errand->type->drop(errand);
	binary_release(errand->binary);
	cache_release(errand->cache);
	free(errand);
}

static void end_errand(struct job *job, bool cancelled)
{
	struct errand *errand = (struct errand *)job;
	struct library *library = errand->binary->library;
	for (size_t i = 0; i < library->errands.len; i++)
		if (library->errands.items[i] == errand)
			library->errands.items[i] = library->errands.items[--library->errands.len];
	if (!cancelled)
		errand->type->finish(errand);
	errand_free(errand);
	if (!library->errands.len)
		loop_cancel_timer(library->loop, &library->watchdog);
	if (!cancelled)
		library->on_progress.fire(library->on_progress.context);
}

bool errand_start(struct errand *errand, const struct errand_type *type, struct binary *binary,
		  enum lane_kind lane)
{
	struct library *library = binary->library;
	errand->job = (struct job){ run_errand, end_errand,
				    lane_of(lane, &binary->stamp, binary->origin.mount_ns) };
	errand->type = type;
	errand->binary = binary_share(binary);
	errand->cache = cache_share(library->cache);
	if (library->errands.len >= MAX_ERRANDS || workers_submit(library->workers, &errand->job)) {
		errand_free(errand);
		return false;
	}
	vec_push(&library->errands, errand);
	if (!library->watchdog.due_ns)
		set_watchdog(library);
	return true;
}

static void run_closing(struct job *job)
{
	close(((struct closing *)job)->fd);
}

static void end_closing(struct job *job, bool cancelled)
{
	free(job);
}

void errand_close(struct library *library, int fd, const struct file_stamp *stamp)
{
	struct closing *closing = NEW(struct closing);
	*closing =
		(struct closing){ { run_closing, end_closing, lane_of(LANE_FILES, stamp, 0) }, fd };
	/* With the queue full of files that cannot be closed, one more stays open. */
	if (workers_submit(library->workers, &closing->job))
		free(closing);
}
