#include "process/file_watches.h"

#include <linux/magic.h>
#include <string.h>
#include <sys/inotify.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include "base/vec.h"

/* Removal and unmounting, which free the inode's number, end a watch by themselves. */
#define CHANGES (IN_MODIFY | IN_ATTRIB | IN_CLOSE_WRITE | IN_ONESHOT)

struct file_watch {
	struct sighting sighting;
	uint64_t quiet_until_ns; /* Once it has ended. */
	int number;		 /* Zero once it has ended. Two names of one file share it. */
};

struct file_watches {
	int inotify_fd;		    /* Opened at first need, since a user may have only a few. */
	VEC(struct file_watch) all; /* Oldest first. */
	uint64_t read_ns, nr_endings;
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

static void stop_unless_shared(struct file_watches *watches, int number)
{
	VEC_EACH(watch, &watches->all)
		if (watch->number == number)
			return;
	if (number > 0 && !inotify_rm_watch(watches->inotify_fd, number))
		watches->nr_endings++;
}

static bool has_expired(const struct file_watch *watch, uint64_t time_ns)
{
	return time_ns > watch->sighting.time_ns + FILE_WATCH_LIFETIME;
}

struct watch_order file_watches_order(struct file_watches *watches, uint64_t now)
{
	while (watches->all.len && has_expired(watches->all.items, now))
		stop_unless_shared(watches, vec_shift(&watches->all).number);
	if (watches->inotify_fd < 0)
		watches->inotify_fd = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);
	return (struct watch_order){
		.inotify_fd = watches->inotify_fd,
		.nr_endings = watches->nr_endings,
		.is_wanted = watches->inotify_fd >= 0 && watches->all.len < MAX_FILE_WATCHES,
	};
}

/* Others change unseen, from another host or in shared memory, or repeat inodes in snapshots. */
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
	char self[32];
	(void)snprintf(self, sizeof(self), "/proc/self/fd/%d", path_fd);
	order->number = inotify_add_watch(order->inotify_fd, self, CHANGES);
	struct stat info;
	if (order->number <= 0 || fstat(path_fd, &info))
		return;
	struct file_stamp watched = file_stamp_of(&info);
	order->is_sound = info.st_nlink && memcmp(&watched, stamp, sizeof(watched)) == 0;
}

void file_watches_accept(struct file_watches *watches, const struct watch_order *order,
			 const struct sighting *sighting)
{
	/* A watch that ended while the order was out may have been this one. */
	if (order->is_sound && order->nr_endings == watches->nr_endings &&
	    watches->all.len < MAX_FILE_WATCHES)
		vec_push(&watches->all, { *sighting, 0, order->number });
	else
		stop_unless_shared(watches, order->number);
}

static void note_ending(struct file_watches *watches, const struct inotify_event *event)
{
	watches->nr_endings++;
	VEC_EACH(watch, &watches->all) {
		int number = watch->number;
		if (!number || (number != event->wd && !(event->mask & IN_Q_OVERFLOW)))
			continue;
		*watch = (struct file_watch){ watch->sighting, watches->read_ns };
		stop_unless_shared(watches, number);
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
		    time_ns < seen->time_ns || has_expired(watch, time_ns))
			continue;
		if (watch->number && time_ns > watches->read_ns)
			read_endings(watches);
		if (time_ns <= (watch->number ? watches->read_ns : watch->quiet_until_ns))
			return &seen->stamp;
	}
	return NULL;
}
