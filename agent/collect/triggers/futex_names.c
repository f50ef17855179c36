#include "collect/triggers/futex_names.h"

#include <string.h>

/* From the system call to the function that says what it is for. */
#define TELLING_FRAMES 6

static const char *const locking[] = {
	"lll_lock_",
	"pthread_mutex_",
	"pthread_rwlock_",
	"lock_contended",
	"read_contended",
	"write_contended",
	"lock_slow",
	"Mutex::wake",
	"RawMutex::",
	"RwLock::",
	"runtime.lock2",
	"take_gil",
	"PyEval_RestoreThread",
	"ObjectMonitor::enter",
	"ObjectMonitor::Enter",
	NULL,
};

static const char *const idling[] = {
	"pthread_cond_",
	"cond_signal",
	"Condvar",
	"condition_variable",
	"sem_wait",
	"sem_timedwait",
	"sem_clockwait",
	"sem_post",
	"pthread_exit",
	"pthread_join",
	"pthread_timedjoin",
	"join_ex",
	"barrier_wait",
	"Parker",
	"__atomic_wait",
	"__atomic_notify",
	"__platform_wait",
	"__platform_notify",
	NULL,
};

bool location_has_name_with(const struct profile *profile, uint32_t location,
			    const char *const *parts)
{
	const struct location *place = profile_location(profile, location);
	for (uint32_t line = 0; line < place->nr_lines; line++) {
		uint32_t name = profile_function(profile, place->lines[line].function)->name;
		for (const char *const *part = parts; *part; part++)
			if (strstr(profile_string(profile, name), *part))
				return true;
	}
	return false;
}

/* A lock's name wins, since conditions take locks and some locks park their waiters. */
bool futex_is_lock(const struct profile *profile, uint32_t stack, bool looks_like_lock)
{
	size_t len, nr_searched = 0;
	const uint32_t *locations = profile_stack(profile, stack, &len);
	for (size_t i = 0; i < len && nr_searched < TELLING_FRAMES; i++) {
		if (profile_is_kernel(profile, profile_location(profile, locations[i])))
			continue;
		nr_searched++;
		if (location_has_name_with(profile, locations[i], locking))
			return true;
		looks_like_lock =
			looks_like_lock && !location_has_name_with(profile, locations[i], idling);
	}
	return looks_like_lock;
}
