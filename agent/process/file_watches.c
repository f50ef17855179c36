#include "process/file_watches.h"

#include <limits.h>
#include <linux/magic.h>
#include <string.h>
#include <sys/inotify.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include "base/file.h"
#include "base/vec.h"

/* Removal and unmounting, which free the inode's number, end a watch by themselves. */
#define CHANGES (IN_MODIFY | IN_ATTRIB | IN_CLOSE_WRITE | IN_ONESHOT)

struct file_watch {
	struct sighting sighting;
	uint64_t from_ns;
	uint64_t quiet_until_ns; /* Once it has ended. */
	int number;		 /* Zero once it has ended. Two names of one file share it. */
};

struct file_watches {
	int inotify_fd;		    /* Opened at first need, since a user may have only a few. */
	VEC(struct file_watch) all; /* Oldest first. */
	uint64_t read_ns;
	int highest_ended; /* Numbers only grow, so a higher one is still good. */
};

struct file_watches *file_watches_new(void)
{
	struct file_watches *watches = NEW(struct file_watches);
	watches->inotify_fd = -1;
	return watches;
}

void file_watches_free(struct file_watches *watches)
{
	if (!watches)
		return;
	fd_drop(&watches->inotify_fd);
	vec_free(&watches->all);
	free(watches);
}

static bool is_held(const struct file_watches *watches, int number)
{
	VEC_EACH(watch, &watches->all)
		if (watch->number == number)
			return true;
	return false;
}

static void stop_unless_held(struct file_watches *watches, int number)
{
	if (number <= 0 || is_held(watches, number))
		return;
	inotify_rm_watch(watches->inotify_fd, number);
	watches->highest_ended = MAX(watches->highest_ended, number);
}

static bool has_expired(const struct file_watch *watch, uint64_t time_ns)
{
	return time_ns > watch->from_ns + FILE_WATCH_LIFETIME;
}

struct watch_order file_watches_order(struct file_watches *watches, uint64_t now)
{
	while (watches->all.len && has_expired(watches->all.items, now))
		stop_unless_held(watches, vec_shift(&watches->all).number);
	if (watches->inotify_fd < 0)
		watches->inotify_fd = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);
	return (struct watch_order){
		.inotify_fd = watches->inotify_fd,
		.is_wanted = watches->inotify_fd >= 0 && watches->all.len < MAX_FILE_WATCHES,
	};
}

/*
 * Of those that keep true times (see cache/foreign.c). The others are written through shared
 * mappings, or repeat inode numbers in snapshots.
 */
static bool reports_changes(int path_fd)
{
	struct statfs info;
	return !fstatfs(path_fd, &info) &&
	       (info.f_type == EXT4_SUPER_MAGIC || info.f_type == XFS_SUPER_MAGIC ||
		info.f_type == OVERLAYFS_SUPER_MAGIC);
}

void watch_order_fill(struct watch_order *order, int path_fd, const struct file_stamp *stamp)
{
	if (!order->is_wanted || !reports_changes(path_fd))
		return;
	order->number = inotify_add_watch(order->inotify_fd, fd_path(path_fd).text, CHANGES);
	struct stat info;
	if (order->number <= 0 || fstat(path_fd, &info))
		return;
	struct file_stamp watched = file_stamp_of(&info);
	if (info.st_nlink && memcmp(&watched, stamp, sizeof(watched)) == 0)
		order->sound_from_ns = clock_now_ns();
}

void file_watches_accept(struct file_watches *watches, const struct watch_order *order,
			 const struct sighting *sighting)
{
	/* It may have ended while the order was out. */
	bool is_live = order->number > watches->highest_ended || is_held(watches, order->number);
	if (order->sound_from_ns && is_live && watches->all.len < MAX_FILE_WATCHES)
		vec_push(&watches->all, { *sighting, order->sound_from_ns, 0, order->number });
	else
		stop_unless_held(watches, order->number);
}

static void note_ending(struct file_watches *watches, const struct inotify_event *event)
{
	bool ends_all = event->mask & IN_Q_OVERFLOW;
	watches->highest_ended = ends_all ? INT_MAX : MAX(watches->highest_ended, event->wd);
	VEC_EACH(watch, &watches->all) {
		int number = watch->number;
		if (!number || (number != event->wd && !ends_all))
			continue;
		watch->number = 0;
		watch->quiet_until_ns = watches->read_ns;
		stop_unless_held(watches, number);
	}
}

static void read_endings(struct file_watches *watches)
{
	uint64_t now = clock_now_ns();
	struct inotify_event event; /* A file's events carry no name. */
	while (read(watches->inotify_fd, &event, sizeof(event)) == sizeof(event))
		note_ending(watches, &event);
	if (errno == EAGAIN)
		watches->read_ns = now;
}

const struct file_stamp *file_watches_vouch(struct file_watches *watches, uint64_t file_key,
					    uint32_t mount_ns, uint64_t time_ns)
{
	VEC_EACH(watch, &watches->all) {
		const struct sighting *seen = &watch->sighting;
		if (seen->file_key != file_key || seen->mount_ns != mount_ns ||
		    time_ns < watch->from_ns || has_expired(watch, time_ns))
			continue;
		if (watch->number && time_ns > watches->read_ns)
			read_endings(watches);
		if (time_ns <= (watch->number ? watches->read_ns : watch->quiet_until_ns))
			return &seen->stamp;
	}
	return NULL;
}
