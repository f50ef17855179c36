#include <fcntl.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/log.h"
#include "check.h"
#include "history_fixture.h"
#include "store/scan.h"

#define STEP (20 * MINUTE)

static struct question between(uint64_t since_ns, uint64_t until_ns)
{
	return (struct question){ NULL, since_ns, until_ns };
}

/* Lets time pass with no leap of the clock. */
static void idle(struct store_writer *writer, uint64_t start_ns, uint64_t end_ns)
{
	keep(writer, window_of("faults", start_ns, end_ns - start_ns));
}

TEST(coarsening_keeps_every_stacks_count)
{
	const char *folder = check_scratch_dir();
	CLEANUP(store_writer_drop) struct store_writer *writer = store_writer_new(folder, ROOMY);
	uint64_t seed = 7;
	int64_t want[4][4] = { 0 }, second_minute = 0;
	const int nr_windows = 400;
	for (int i = 0; i < nr_windows; i++) {
		struct profile *window = window_of("cpu", EPOCH + i * WINDOW, WINDOW / 2);
		for (int j = 0; j < 3; j++) {
			unsigned bits = check_random(&seed);
			CLEANUP(memory_drop)
			char *stack = must_format("main;f%u;g%u", bits & 3, bits >> 2 & 3);
			CLEANUP(memory_drop)
			char *labels = must_format("service_name=api,pid=%d,trace_id=t%d", j, i);
			add_stack(window, stack, labels, 1 + (bits >> 4 & 255));
			want[bits & 3][bits >> 2 & 3] += 1 + (bits >> 4 & 255);
		}
		second_minute += i / 6 == 1 ? profile_total(window, 1) : 0;
		keep(writer, window);
	}
	const uint64_t ages[] = { 3 * HOUR, 6 * HOUR, 5 * DAY },
		       slices[] = { WINDOW, MINUTE, HOUR };
	for (int level = 0; level < NR_LEVELS; level++) {
		idle(writer, EPOCH + (level ? ages[level - 1] : nr_windows * WINDOW),
		     EPOCH + ages[level]);
		CLEANUP(store_merged_drop)
		struct store_merged merged = ask(folder, (struct question){ 0 });
		for (int i = 0; i < 16; i++) {
			CLEANUP(memory_drop)
			char *stack = must_format("main;f%d;g%d", i / 4, i % 4);
			assert_int_equal(value_of(merged.profile, stack, 1), want[i / 4][i % 4]);
		}
		assert_int_equal(merged.coverage.coarsest_ns, slices[level] - WINDOW / 2);
		assert_int_equal(merged.coverage.windows, nr_windows);
		assert_int_equal(merged.profile->duration_ns, nr_windows * WINDOW / 2);
		assert_int_equal(profile_location(merged.profile, 0)->address, level ? 0 : 0x1000);
		assert_int_equal(total_of(folder, (struct question){ .match = "pid=\"1\"" }) > 0,
				 level < 2);
		assert_int_equal(total_of(folder, between(EPOCH + MINUTE, EPOCH + 2 * MINUTE)) ==
					 second_minute,
				 level < 2);
		CLEANUP(store_merged_drop)
		struct store_merged trace =
			ask(folder, (struct question){ .match = "trace_id=\"t9\"" });
		assert_int_equal(profile_nr_samples(trace.profile), level ? 0 : 3);
		assert_int_equal(trace.coverage.dropped_label != NULL, level > 0);
	}
}

TEST(a_minute_has_its_last_windows_memory_in_use)
{
	const char *folder = check_scratch_dir();
	CLEANUP(store_writer_drop) struct store_writer *writer = store_writer_new(folder, ROOMY);
	for (int i = 0; i < 6; i++) {
		struct profile *window = window_of("heap", EPOCH + i * WINDOW, WINDOW);
		add_stack(window, i < 5 ? "freed" : "kept", "", 10);
		keep(writer, window);
	}
	idle(writer, EPOCH + MINUTE, EPOCH + 5 * HOUR);
	CLEANUP(store_merged_drop)
	struct store_merged merged = ask(folder, (struct question){ "heap" });
	assert_int_equal(merged.coverage.coarsest_ns, MINUTE);
	assert_true(value_of(merged.profile, "freed", 1) == 50 &&
		    value_of(merged.profile, "freed", 3) == 0);
	assert_int_equal(value_of(merged.profile, "kept", 3), 10);
}

/* Its names do not compress, and no other window has them. */
static struct profile *bulky_window(uint64_t start_ns, int nr_stacks, uint64_t *seed)
{
	struct profile *window = window_of("cpu", start_ns, WINDOW);
	for (int i = 0; i < nr_stacks; i++) {
		CLEANUP(memory_drop)
		char *stack = must_format("main;%llx", (unsigned long long)check_random(seed));
		add_stack(window, stack, "service_name=api", 1);
	}
	return window;
}

TEST(a_stack_that_comes_again_is_not_stored_again)
{
	CLEANUP(store_writer_drop)
	struct store_writer *writer = store_writer_new(check_scratch_dir(), ROOMY);
	int64_t sizes[2];
	for (int i = 0; i < 2; i++) {
		CLEANUP(profile_drop)
		struct profile *window = bulky_window(EPOCH + i * WINDOW, 1000, &(uint64_t){ 1 });
		sizes[i] = store_write(writer, &(struct store_window){ window },
				       &(struct buffer){ 0 });
	}
	assert_in_range(sizes[1], 1, sizes[0] / 20);
}

static const struct size_case {
	const char *name;
	uint64_t bytes;
	int nr_stacks;
} sizes[] = { { "the least", 16 * KIB, 30 },
	      { "small pages", 200 * KIB, 300 },
	      { "large pages", MIB, 1500 } };

TEST_EACH(the_size_is_kept_and_the_newest_stay, const struct size_case *c, sizes)
{
	const char *folder = check_scratch_dir();
	CLEANUP(store_writer_drop)
	struct store_writer *writer =
		store_writer_new(folder, (struct store_limits){ c->bytes, DAY });
	uint64_t seed = 3;
	for (int i = 0; i < 90; i++) {
		keep(writer, bulky_window(EPOCH + i * WINDOW, c->nr_stacks, &seed));
		assert_in_range(store_disk_bytes(writer), i < 80 ? 1 : c->bytes / 2, c->bytes);
	}
	CLEANUP(store_merged_drop) struct store_merged merged = ask(folder, (struct question){ 0 });
	assert_int_equal(merged.coverage.end_ns, EPOCH + 90 * WINDOW);
	assert_in_range(merged.coverage.windows, 5, 89);
	assert_int_equal(merged.coverage.profiled_ns,
			 merged.coverage.end_ns - merged.coverage.start_ns);
	assert_int_equal(profile_total(merged.profile, 0), merged.coverage.windows * c->nr_stacks);
}

TEST(a_lower_size_takes_effect_at_once_and_a_window_too_large_erases_nothing)
{
	const char *folder = check_scratch_dir();
	CLEANUP(store_writer_drop)
	struct store_writer *writer = store_writer_new(folder, (struct store_limits){ MIB, DAY });
	uint64_t seed = 3;
	for (int i = 0; i < 40; i++)
		keep(writer, bulky_window(EPOCH + i * WINDOW, 1000, &seed));
	CLEANUP(buffer_drop) struct buffer problem = { 0 };
	store_writer_set_limits(writer, (struct store_limits){ 256 * KIB, DAY });
	while (store_tidy(writer, &problem) > 0)
		continue;
	assert_in_range(store_disk_bytes(writer), 1, 256 * KIB);
	int64_t before = total_of(folder, (struct question){ 0 });
	assert_true(before > 0);
	CLEANUP(profile_drop)
	struct profile *huge = bulky_window(EPOCH + 40 * WINDOW, 25000, &seed);
	assert_int_equal(store_write(writer, &(struct store_window){ huge }, &problem), -EFBIG);
	assert_non_null(strstr(problem.data, "raise --history-size"));
	assert_int_equal(total_of(folder, (struct question){ 0 }), before);
}

TEST(what_is_too_old_goes)
{
	const char *folder = check_scratch_dir();
	CLEANUP(store_writer_drop)
	struct store_writer *writer =
		store_writer_new(folder, (struct store_limits){ MIB, 8 * MINUTE });
	for (int i = 0; i < 120; i++)
		keep_one(writer, EPOCH + i * WINDOW, "main", 1);
	assert_in_range(total_of(folder, (struct question){ 0 }), 8 * 6, 9 * 6);
}

TEST(a_clock_that_is_briefly_years_ahead_erases_nothing)
{
	const char *folder = check_scratch_dir();
	CLEANUP(store_writer_drop) struct store_writer *writer = store_writer_new(folder, ROOMY);
	keep_one(writer, EPOCH, "before", 1);
	for (int i = 0; i < 12; i++)
		keep_one(writer, EPOCH + 3650 * DAY + i * WINDOW, "ahead", 1);
	/* It is still wrong when the agent starts again. */
	store_writer_free(writer);
	writer = store_writer_new(folder, ROOMY);
	keep_one(writer, EPOCH + 3650 * DAY + 3 * MINUTE, "ahead", 1);
	keep_one(writer, EPOCH + 4 * MINUTE, "after", 1);
	CLEANUP(store_merged_drop)
	struct store_merged merged = ask(folder, between(0, EPOCH + DAY));
	assert_true(value_of(merged.profile, "before", 1) == 1 &&
		    value_of(merged.profile, "after", 1) == 1);
	assert_int_equal(profile_location(merged.profile, 0)->address, 0x1000);
}

TEST(after_a_long_pause_old_history_goes_once_the_clock_has_held)
{
	const char *folder = check_scratch_dir();
	CLEANUP(store_writer_drop) struct store_writer *writer = store_writer_new(folder, ROOMY);
	keep_one(writer, EPOCH, "old", 1);
	store_writer_free(writer);
	writer = store_writer_new(folder, ROOMY);
	for (uint64_t passed = 0; passed < 70 * MINUTE; passed += 5 * MINUTE) {
		keep_one(writer, EPOCH + 60 * DAY + passed, "new", 1);
		assert_int_equal(total_of(folder, between(0, EPOCH + DAY)), passed < HOUR);
	}
}

TEST(after_the_clock_is_set_back_the_future_gives_way_first)
{
	const char *folder = check_scratch_dir();
	CLEANUP(store_writer_drop)
	struct store_writer *writer =
		store_writer_new(folder, (struct store_limits){ 128 * KIB, 30 * DAY });
	uint64_t seed = 5;
	for (int i = 0; i < 80; i++)
		keep(writer, bulky_window(EPOCH + (i < 30 ? DAY : 0) + i * WINDOW, 300, &seed));
	assert_int_equal(total_of(folder, between(EPOCH + DAY, 0)), 0);
	assert_true(total_of(folder, between(0, EPOCH + DAY)) >= 10 * 300);
}

TEST(a_time_that_came_twice_keeps_both_windows)
{
	const char *folder = check_scratch_dir();
	CLEANUP(store_writer_drop) struct store_writer *writer = store_writer_new(folder, ROOMY);
	for (int i = 0; i < 24; i++)
		keep_one(writer, EPOCH + i % 12 * WINDOW, "main", 1);
	idle(writer, EPOCH + 2 * MINUTE, EPOCH + 5 * HOUR);
	CLEANUP(store_merged_drop)
	struct store_merged merged = ask(folder, between(EPOCH, EPOCH + MINUTE));
	assert_true(profile_total(merged.profile, 0) == 12 &&
		    merged.profile->duration_ns == 2 * MINUTE);
}

TEST(a_reader_sees_one_moment_and_holds_up_no_writer)
{
	const char *folder = check_scratch_dir();
	CLEANUP(store_writer_drop)
	struct store_writer *writer =
		store_writer_new(folder, (struct store_limits){ 64 * KIB, DAY });
	keep_one(writer, EPOCH, "first", 1);
	CLEANUP(store_drop) struct store *store = open_history(folder);
	struct scan scan;
	scan_begin(&scan, store, &(struct store_query){ "cpu" });
	uint64_t seed = 1;
	for (int i = 1; i < 30; i++)
		keep(writer, bulky_window(EPOCH + i * WINDOW, 300, &seed));
	assert_int_equal(
		database_number(&store->database, "SELECT max(start_ns) FROM slices", NULL), EPOCH);
	assert_int_equal(scan_end(&scan, 0, &(struct buffer){ 0 }), 0);
	keep_one(writer, EPOCH + 30 * WINDOW, "last", 1);
	assert_in_range(store_disk_bytes(writer), 1, 64 * KIB);
}

/* Whichever byte is hit, a reader gets an error or no more than was written, and the writer goes
 * on. */
TEST(damage_anywhere_invents_nothing_and_stops_no_writing)
{
	const char *folder = check_scratch_dir();
	const struct store_limits limits = { 512 * KIB, 30 * DAY };
	struct store_writer *writer = store_writer_new(folder, limits);
	uint64_t seed = 11;
	for (int i = 0; i < 12; i++)
		keep(writer, bulky_window(EPOCH + i * STEP / 2, 20, &seed));
	store_writer_free(writer);
	CLEANUP(memory_drop) char *path = must_format("%s/" HISTORY_FILE, folder);
	CLEANUP(buffer_drop) struct buffer sound = { 0 };
	assert_int_equal(file_read(path, MIB, &sound), 0);
	int nr_noticed = 0;
	log_set_level(LOG_LEVEL_ERROR);
	for (int round = 0; round < 150; round++) {
		/* Every other time, in the head of a page. */
		size_t at = check_random(&seed) % sound.len;
		at = round % 2 ? at : at / 512 * 512 + at % 16;
		CLEANUP(memory_drop) char *bytes = must_copy(sound.data, sound.len);
		bytes[at] = (char)(bytes[at] ^ (1 + check_random(&seed) % 255));
		int fd = open(path, O_WRONLY | O_TRUNC | O_CREAT, 0640);
		assert_int_equal(file_write_all(fd, bytes, sound.len), 0);
		close(fd);

		CLEANUP(buffer_drop) struct buffer problem = { 0 };
		CLEANUP(store_merged_drop) struct store_merged merged = { 0 };
		struct store *store = NULL;
		int err = store_open(folder, &store, &problem);
		if (!err)
			err = store_merge(store, &(struct store_query){ "cpu" },
					  &(struct store_shape){ 0 }, &merged, &problem);
		store_free(store);
		assert_true(err ? problem.len > 0 : profile_total(merged.profile, 0) <= 12LL * 20);
		nr_noticed += err || merged.coverage.damaged_slices;
		if (err == -EPROTO)
			continue;

		writer = store_writer_new(folder, limits);
		idle(writer, EPOCH + 6 * STEP, EPOCH + 6 * HOUR);
		keep_one(writer, EPOCH + 6 * HOUR, "later", 1000);
		assert_true(total_of(folder, between(EPOCH + 6 * HOUR, 0)) >= 1000);
		store_writer_free(writer);
	}
	assert_true(nr_noticed > 30);
}
