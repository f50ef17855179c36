#include "export/spool.h"

#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/log.h"
#include "check.h"

#define BLOCK (4 * KIB)

struct rig {
	struct spool_options options;
	struct tally tally;
	struct spool *spool;
	uint64_t start_ns;
	enum push_result failure;
};

static void restart(struct rig *rig)
{
	spool_free(rig->spool);
	rig->tally = TALLY_EMPTY;
	rig->spool = spool_new(&rig->options, &rig->tally);
}

static void rig_start(struct rig *rig, uint64_t disk_bytes)
{
	log_set_level(LOG_LEVEL_ERROR);
	*rig = (struct rig){ { "test", check_scratch_dir(), disk_bytes, 3 * BLOCK, HOUR },
			     .start_ns = clock_wall_ns() - 10 * MINUTE,
			     .failure = PUSH_FAILED };
	restart(rig);
}

static void rig_drop(struct rig *rig)
{
	spool_free(rig->spool);
}

/* Pushes are known by a letter, and later letters are newer. Each holds one sample. */
static struct push_key key_of(const struct rig *rig, char letter)
{
	return (struct push_key){ rig->start_ns + letter * SECOND, letter, 1 };
}

static void add(struct rig *rig, const char *letters)
{
	for (; *letters; letters++) {
		struct push push = { key_of(rig, *letters), "api" };
		buffer_format(&push.message, "%c and more", *letters);
		spool_add(rig->spool, &push, false);
	}
}

/* Makes up to @tries, of which those in @failing fail, and checks which pushes were tried. */
static void replay(struct rig *rig, size_t tries, const char *failing, const char *want)
{
	CLEANUP(buffer_drop) struct buffer tried = { 0 };
	buffer_truncate(&tried, 0);
	for (struct push push; tried.len < tries && spool_lend(rig->spool, &push);
	     push_drop(&push)) {
		assert_string_equal(push.service, "api");
		assert_string_equal(push.message.data + 1, " and more");
		buffer_append(&tried, push.message.data, 1);
		bool delivered = !strchr(failing, *push.message.data);
		if (delivered)
			spool_note_delivery(rig->spool);
		spool_settle(rig->spool, push.key, delivered ? PUSH_DELIVERED : rig->failure);
	}
	if (want)
		assert_string_equal(tried.data, want);
}

static char *path_of(const struct rig *rig, char letter)
{
	return must_format("%s/%s", rig->options.path, push_file_name(key_of(rig, letter)).text);
}

TEST(replays_newest_first_after_a_restart_and_only_once)
{
	CLEANUP(rig_drop) struct rig rig;
	rig_start(&rig, MIB);
	add(&rig, "badc");
	replay(&rig, 1, "", "d");
	restart(&rig);
	assert_int_equal(rig.tally.disk_bytes, 3 * BLOCK);
	replay(&rig, 9, "", "cba");
	restart(&rig);
	assert_true(spool_is_empty(rig.spool));
}

TEST(an_outage_of_any_length_loses_nothing)
{
	CLEANUP(rig_drop) struct rig rig;
	rig_start(&rig, MIB);
	add(&rig, "abc");
	replay(&rig, 999, "abc", NULL);
	replay(&rig, 9, "", "cba");
}

TEST(a_push_that_always_fails_steps_back_and_is_let_go)
{
	CLEANUP(rig_drop) struct rig rig;
	rig_start(&rig, MIB);
	add(&rig, "abcd");
	replay(&rig, 5, "d", "dcdba");
	for (int i = 0; i < 19; i++) {
		assert_false(spool_is_empty(rig.spool));
		spool_note_delivery(rig.spool);
		replay(&rig, 1, "d", "d");
	}
	assert_true(spool_is_empty(rig.spool));
	assert_int_equal(rig.tally.samples[FATE_REJECTED], 1);
}

TEST(throttling_does_not_count_against_a_push)
{
	CLEANUP(rig_drop) struct rig rig;
	rig_start(&rig, MIB);
	rig.failure = PUSH_THROTTLED;
	add(&rig, "a");
	for (int i = 0; i < 100; i++) {
		spool_note_delivery(rig.spool);
		replay(&rig, 1, "a", "a");
	}
	rig.failure = PUSH_FAILED;
	spool_note_delivery(rig.spool);
	replay(&rig, 2, "a", "aa");
}

TEST(lends_each_push_to_one_taker)
{
	CLEANUP(rig_drop) struct rig rig;
	rig_start(&rig, MIB);
	add(&rig, "ab");
	struct push lent[3] = { 0 };
	for (size_t i = 0; i < ARRAY_LEN(lent); i++) {
		assert_int_equal(spool_lend(rig.spool, &lent[i]), i < 2);
		push_drop(&lent[i]);
	}
	spool_settle(rig.spool, lent[1].key, PUSH_DELIVERED);
	spool_settle(rig.spool, lent[0].key, PUSH_UNANSWERED);
	replay(&rig, 9, "", "b");
}

TEST(drops_the_oldest_when_full_but_not_one_under_way)
{
	CLEANUP(rig_drop) struct rig rig;
	rig_start(&rig, 4 * BLOCK);
	add(&rig, "a");
	CLEANUP(push_drop) struct push lent = { 0 };
	assert_true(spool_lend(rig.spool, &lent));
	add(&rig, "bcde");
	spool_settle(rig.spool, lent.key, PUSH_FAILED);
	assert_int_equal(rig.tally.samples[FATE_SPOOL_FULL], 2);
	replay(&rig, 9, "", "eda");
}

TEST(obeys_tighter_caps_after_a_restart)
{
	CLEANUP(rig_drop) struct rig rig;
	rig_start(&rig, MIB);
	add(&rig, "ABabcd");
	rig.options.max_age_ns = 10 * MINUTE - 'Q' * SECOND;
	rig.options.disk_bytes = 3 * BLOCK + KIB;
	restart(&rig);
	assert_int_equal(rig.tally.samples[FATE_EXPIRED], 2);
	assert_int_equal(rig.tally.samples[FATE_SPOOL_FULL], 1);
	replay(&rig, 9, "", "dcb");
}

TEST(any_damage_costs_only_its_own_push)
{
	CLEANUP(rig_drop) struct rig rig;
	rig_start(&rig, MIB);
	CLEANUP(memory_drop) char *path = path_of(&rig, 'b');
	const off_t size = 90;
	for (off_t at = 0; at < 2 * size; at++) {
		add(&rig, "abc");
		CLEANUP(fd_drop) int fd = open(path, O_RDWR | O_CLOEXEC);
		assert_int_equal(lseek(fd, 0, SEEK_END), size);
		if (at < size)
			assert_int_equal(pwrite(fd, "\xa5\x5a\xc3", 3, at), 3);
		else
			assert_int_equal(ftruncate(fd, at - size), 0);
		restart(&rig);
		replay(&rig, 9, "", "ca");
		assert_int_equal(rig.tally.samples[FATE_DAMAGED], 1);
		assert_int_equal(access(path, F_OK), -1);
	}
}

TEST(clears_drafts_and_leaves_other_files)
{
	CLEANUP(rig_drop) struct rig rig;
	rig_start(&rig, MIB);
	CLEANUP(fd_drop) int dir = open(rig.options.path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	static const char *const names[] = { DRAFT_PREFIX "1", "notes",
					     "0000000000000000001-00000001-1.v2" };
	for (size_t i = 0; i < ARRAY_LEN(names); i++)
		assert_int_equal(file_replace(dir, names[i], 0600, "x", 1), 0);
	restart(&rig);
	assert_true(spool_is_empty(rig.spool));
	for (size_t i = 0; i < ARRAY_LEN(names); i++)
		assert_int_equal(faccessat(dir, names[i], F_OK, 0), i ? 0 : -1);
}

TEST(waits_in_memory_while_the_disk_takes_nothing)
{
	CLEANUP(rig_drop) struct rig rig;
	rig_start(&rig, MIB);
	struct rlimit before;
	getrlimit(RLIMIT_FSIZE, &before);
	(void)signal(SIGXFSZ, SIG_IGN);
	setrlimit(RLIMIT_FSIZE, &(struct rlimit){ 85, before.rlim_max });
	add(&rig, "abcde");
	setrlimit(RLIMIT_FSIZE, &before);
	assert_int_equal(rig.tally.disk_files, 0);
	assert_int_equal(rig.tally.samples[FATE_QUEUE_FULL], 2);
	assert_non_null(strstr(rig.tally.spool.problem, "File too large"));
	replay(&rig, 1, "", "e");

	add(&rig, "f");
	assert_int_equal(rig.tally.spool.failures, 0);
	restart(&rig);
	replay(&rig, 9, "", "fdc");
}

TEST(a_file_that_ends_in_its_header_is_damaged)
{
	CLEANUP(fd_drop) int dir = open(check_scratch_dir(), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	CLEANUP(push_drop) struct push push = { .service = "api" };
	buffer_append(&push.message, "", 0);
	assert_int_equal(push_save(dir, &push), 0);
	CLEANUP(fd_drop) int fd = openat(dir, push_file_name(push.key).text, O_WRONLY | O_CLOEXEC);
	for (off_t size = (off_t)push_file_size(&push); size--;) {
		CLEANUP(push_drop) struct push loaded = { 0 };
		assert_int_equal(ftruncate(fd, size), 0);
		assert_int_equal(push_load(dir, push.key, &loaded), -EBADMSG);
	}
}

TEST(reads_version_1)
{
	CLEANUP(fd_drop) int dir = open(check_scratch_dir(), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	static const char name[] = "1700000000000000000-0000002a-7.v1";
	char file[85] = "wickpsh1"
			"\xe6\x34\xe5\x9d\x64\xab\xeb\x33"
			"api";
	memcpy(file + 80, (char[]){ 'h', 'e', 'l', 'l', 'o' }, 5);
	assert_int_equal(file_replace(dir, name, 0600, file, sizeof(file)), 0);
	struct push_key key;
	CLEANUP(push_drop) struct push push = { 0 };
	assert_true(push_parse_file_name(name, &key));
	assert_int_equal(push_load(dir, key, &push), 0);
	assert_int_equal(push.key.time_ns, 1700000000 * SECOND);
	assert_int_equal(push.key.samples, 7);
	assert_string_equal(push.service, "api");
	assert_string_equal(push.message.data, "hello");
}
