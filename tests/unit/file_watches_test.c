#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "base/alloc.h"
#include "base/cleanup.h"
#include "check.h"
#include "process/file_watches.h"

#define MOUNT_NS 7

struct fixture {
	struct file_watches *watches;
	char *path;
};

static void write_file(const char *path)
{
	CLEANUP(fd_drop) int fd = open(path, O_WRONLY | O_CREAT, 0600);
	assert_int_equal(write(fd, "code", 4), 4);
}

static struct fixture fixture_start(void)
{
	char *path = must_format("%s/program", check_scratch_dir());
	write_file(path);
	return (struct fixture){ file_watches_new(), path };
}

static void fixture_drop(struct fixture *fixture)
{
	file_watches_free(fixture->watches);
	free(fixture->path);
}

static struct sighting sight(int path_fd, uint64_t key)
{
	struct stat info;
	assert_int_equal(fstat(path_fd, &info), 0);
	return (struct sighting){ key, MOUNT_NS, file_stamp_of(&info) };
}

static struct watch_order place_order(const struct fixture *fixture, uint64_t key,
				      struct sighting *ret)
{
	CLEANUP(fd_drop) int path_fd = open(fixture->path, O_PATH);
	*ret = sight(path_fd, key);
	struct watch_order order = file_watches_order(fixture->watches, clock_now_ns());
	watch_order_fill(&order, path_fd, &ret->stamp);
	if (order.is_wanted && !order.number) {
		print_message("/tmp is on a kind of filesystem that is not watched\n");
		skip();
	}
	return order;
}

static struct sighting watch(const struct fixture *fixture, uint64_t key)
{
	struct sighting sighting;
	struct watch_order order = place_order(fixture, key, &sighting);
	file_watches_accept(fixture->watches, &order, &sighting);
	return sighting;
}

static const struct file_stamp *vouch_now(const struct fixture *fixture, uint64_t key)
{
	return file_watches_vouch(fixture->watches, key, MOUNT_NS, clock_now_ns());
}

TEST(a_watch_vouches_for_one_file_in_one_namespace_from_its_look_on)
{
	CLEANUP(fixture_drop) struct fixture fixture = fixture_start();
	uint64_t before_ns = clock_now_ns();
	struct sighting seen = watch(&fixture, 1);
	assert_int_equal(close(open(fixture.path, O_RDONLY)), 0);
	assert_memory_equal(vouch_now(&fixture, 1), &seen.stamp, sizeof(seen.stamp));
	assert_null(vouch_now(&fixture, 2));
	assert_null(file_watches_vouch(fixture.watches, 1, MOUNT_NS + 1, clock_now_ns()));
	assert_null(file_watches_vouch(fixture.watches, 1, MOUNT_NS, before_ns));
}

static void remove_file(const char *path)
{
	assert_int_equal(unlink(path), 0);
}

static void empty_file(const char *path)
{
	assert_int_equal(truncate(path, 0), 0);
}

static void rename_over(const char *path)
{
	CLEANUP(memory_drop) char *other = must_format("%s.new", path);
	write_file(other);
	assert_int_equal(rename(other, path), 0);
}

static void write_through_mapping(const char *path)
{
	CLEANUP(fd_drop) int fd = open(path, O_RDWR);
	char *bytes = mmap(NULL, 4, PROT_WRITE, MAP_SHARED, fd, 0);
	assert_ptr_not_equal(bytes, MAP_FAILED);
	*bytes = 'm';
	munmap(bytes, 4);
}

static const struct change {
	const char *name;
	void (*make)(const char *path);
} changes[] = {
	{ "written", write_file },	     { "removed", remove_file },
	{ "emptied", empty_file },	     { "renamed over", rename_over },
	{ "mapped", write_through_mapping },
};

TEST_EACH(a_change_ends_the_watch_under_every_name, const struct change *change, changes)
{
	CLEANUP(fixture_drop) struct fixture fixture = fixture_start();
	watch(&fixture, 1);
	watch(&fixture, 2);
	uint64_t before_ns = clock_now_ns();
	assert_non_null(vouch_now(&fixture, 1));
	change->make(fixture.path);
	assert_null(vouch_now(&fixture, 1));
	assert_null(vouch_now(&fixture, 2));
	assert_non_null(file_watches_vouch(fixture.watches, 1, MOUNT_NS, before_ns));
}

TEST(a_change_between_the_look_and_the_watch_is_noticed)
{
	CLEANUP(fixture_drop) struct fixture fixture = fixture_start();
	CLEANUP(fd_drop) int path_fd = open(fixture.path, O_PATH);
	struct sighting seen = sight(path_fd, 1);
	struct watch_order order = file_watches_order(fixture.watches, clock_now_ns());
	empty_file(fixture.path);
	watch_order_fill(&order, path_fd, &seen.stamp);
	file_watches_accept(fixture.watches, &order, &seen);
	assert_null(vouch_now(&fixture, 1));
}

TEST(a_watch_that_ended_on_its_way_back_is_not_believed)
{
	CLEANUP(fixture_drop) struct fixture fixture = fixture_start();
	watch(&fixture, 1);
	struct sighting seen;
	struct watch_order order = place_order(&fixture, 2, &seen);
	write_file(fixture.path);
	assert_null(vouch_now(&fixture, 1));
	file_watches_accept(fixture.watches, &order, &seen);
	assert_null(vouch_now(&fixture, 2));
}

TEST(watches_are_bounded_and_expire)
{
	CLEANUP(fixture_drop) struct fixture fixture = fixture_start();
	for (uint64_t key = 0; key <= MAX_FILE_WATCHES; key++)
		watch(&fixture, key);
	assert_non_null(vouch_now(&fixture, MAX_FILE_WATCHES - 1));
	assert_null(vouch_now(&fixture, MAX_FILE_WATCHES));
	uint64_t later_ns = clock_now_ns() + FILE_WATCH_LIFETIME;
	assert_true(file_watches_order(fixture.watches, later_ns).is_wanted);
	assert_null(vouch_now(&fixture, 0));
}
