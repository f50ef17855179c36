#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/cursor.h"
#include "base/file.h"
#include "base/gzip.h"
#include "base/hashmap.h"
#include "base/intern.h"
#include "base/pairs.h"
#include "base/root.h"
#include "base/text.h"
#include "base/units.h"
#include "base/workers.h"
#include "check.h"

static const struct unit_case {
	const char *name;
	int (*parse)(const char *, uint64_t *);
	uint64_t want;
	int err;
} unit_cases[] = {
	{ "500ms", parse_duration, 500 * MILLISECOND },
	{ "1.5s", parse_duration, 1500 * MILLISECOND },
	{ "1h30m", parse_duration, 90 * MINUTE },
	{ "10", parse_duration, .err = -EINVAL },
	{ "-1s", parse_duration, .err = -EINVAL },
	{ "1e3s", parse_duration, .err = -EINVAL },
	{ "1.2.3s", parse_duration, .err = -EINVAL },
	{ "99999999999h", parse_duration, .err = -ERANGE },
	{ "64MB", parse_size, 64000000 },
	{ "1.5 GiB", parse_size, 1536 * MIB },
	{ "4096", parse_size, 4096 },
	{ "1MB2", parse_size, .err = -EINVAL },
	{ "99", parse_count, 99 },
	{ "0x10", parse_count, .err = -EINVAL },
	{ "18446744073709551616", parse_count, .err = -ERANGE },
};

TEST_EACH(units, const struct unit_case *c, unit_cases)
{
	uint64_t got = 0;
	assert_int_equal(c->parse(c->name, &got), c->err);
	assert_int_equal(got, c->want);
}

static const struct leb_case {
	const char *name, *in;
	size_t len;
	bool is_signed, fails;
	int64_t want;
} leb_cases[] = {
	{ "carries into a second byte", "\x81\x02", 2, .want = 257 },
	{ "negative", "\x78", 1, .is_signed = true, .want = -8 },
	{ "ends in mid-number", "\x81", 1, .fails = true },
	{ "never ends", "\x81\x81\x81\x81\x81\x81\x81\x81\x81\x81\x01", 11, .fails = true },
};

TEST_EACH(leb128, const struct leb_case *c, leb_cases)
{
	struct cursor cursor = cursor_over(c->in, c->len);
	assert_int_equal(cursor_leb128(&cursor, c->is_signed), c->want);
	assert_int_equal(cursor.failed, c->fails);
}

static const struct text_case {
	const char *name, *in, *valid, *printable;
} text_cases[] = {
	{ "several scripts", "añ関🔥", "añ関🔥", "añ関🔥" },
	{ "an escape sequence", "\033[2J", "\033[2J", "\\x1b[2J" },
	{ "a cut character", "a\xe9\x96", "a\uFFFD\uFFFD", "a\\xe9\\x96" },
	{ "an overlong slash", "\xc0\xaf", "\uFFFD\uFFFD", "\\xc0\\xaf" },
	{ "a surrogate", "\xed\xa0\x80", "\uFFFD\uFFFD\uFFFD", "\\xed\\xa0\\x80" },
	{ "an 8-bit control", "\xc2\x9b", "\xc2\x9b", "\\xc2\\x9b" },
};

TEST_EACH(text, const struct text_case *c, text_cases)
{
	CLEANUP(buffer_drop) struct buffer valid = { 0 };
	text_append_valid(&valid, c->in, strlen(c->in));
	assert_string_equal(valid.data, c->valid);
	char printable[64];
	assert_string_equal(text_printable(printable, sizeof(printable), c->in), c->printable);
}

TEST(characters_are_encoded_up_to_the_edge_of_each_length)
{
	static const uint32_t codes[] = { 0x7f, 0x80, 0x7ff, 0x800, 0xffff, 0x10000, 0x10ffff };
	CLEANUP(buffer_drop) struct buffer text = { 0 };
	for (size_t i = 0; i < ARRAY_LEN(codes); i++)
		text_append_character(&text, codes[i]);
	assert_string_equal(text.data, "\x7f\xc2\x80\u07ff\u0800\uffff\U00010000\U0010ffff");
}

TEST(hashmap_agrees_with_an_array)
{
	CLEANUP(hashmap_drop) struct hashmap map = HASHMAP_OF(uint32_t);
	void *model[512] = { 0 };
	uint64_t seed = 1;
	for (int step = 0; step < 50000; step++) {
		uint32_t key = check_random(&seed) % ARRAY_LEN(model);
		void *value = check_random(&seed) % 2 ? (void *)&model[step % 512] : NULL;
		void *old = value ? hashmap_put(&map, &key, value) : hashmap_remove(&map, &key);
		assert_ptr_equal(old, model[key]);
		model[key] = value;
		assert_ptr_equal(hashmap_get(&map, &key), value);
	}
}

TEST(a_pass_over_a_hashmap_may_remove_the_entry_at_hand)
{
	uint64_t seed = 1;
	for (int round = 0; round < 2000; round++) {
		CLEANUP(hashmap_drop) struct hashmap map = HASHMAP_OF(uint64_t);
		struct item {
			uint64_t key, nr_visits;
		} items[48] = { 0 }, *item;
		size_t len = check_random(&seed) % (ARRAY_LEN(items) + 1);
		for (size_t i = 0; i < len; i++) {
			items[i].key = check_random(&seed);
			hashmap_put(&map, &items[i].key, &items[i]);
		}
		HASHMAP_EACH(item, &map) {
			item->nr_visits++;
			if (item->key % 2)
				hashmap_remove(&map, &item->key);
		}
		for (item = items; item < items + len; item++) {
			assert_int_equal(item->nr_visits, 1);
			assert_ptr_equal(hashmap_get(&map, &item->key),
					 item->key % 2 ? NULL : item);
		}
	}
}

TEST(intern_numbers_each_string_once)
{
	CLEANUP(intern_drop) struct intern table = { 0 };
	for (uint32_t i = 0; i < 2000; i++) {
		CLEANUP(memory_drop) char *text = must_format("%u", i % 1000);
		assert_int_equal(intern_add(&table, text, strlen(text)), i % 1000);
		assert_string_equal(intern_bytes(&table, i % 1000), text);
	}
}

TEST(a_batch_is_numbered_like_its_keys_one_by_one)
{
	CLEANUP(intern_drop) struct intern batched = { 0 }, single = { 0 };
	unsigned short seed[3] = { 1 };
	for (int round = 0; round < 500; round++) {
		char bytes[INTERN_BATCH * 12];
		size_t lens[INTERN_BATCH] = { 0 }, count = nrand48(seed) % (INTERN_BATCH + 1);
		uint32_t ids[INTERN_BATCH];
		for (size_t i = 0; i < sizeof(bytes); i++)
			bytes[i] = (char)(nrand48(seed) % 2);
		for (size_t i = 0; i < count; i++)
			lens[i] = nrand48(seed) % 13;
		intern_add_batch(&batched, bytes, lens, count, ids);
		for (size_t i = 0, at = 0; i < count; at += lens[i++])
			assert_int_equal(ids[i], intern_add(&single, bytes + at, lens[i]));
	}
}

TEST(pairs_keep_their_numbers_when_their_slots_are_forgotten)
{
	CLEANUP(pairs_drop) struct pairs pairs = { 0 };
	for (int round = 0; round < 2; round++) {
		for (uint32_t i = 0; i < 100000; i++)
			assert_int_equal(pairs_add(&pairs, i % 300, i / 300), i);
		pairs_forget_slots(&pairs);
	}
}

TEST(gzip_gives_back_inputs_of_every_size)
{
	CLEANUP(buffer_drop) struct buffer text = { 0 };
	for (int64_t number = 0; text.len < MIB; number++)
		buffer_append_number(&text, number * number - 500);
	assert_memory_equal(text.data, "-500-499-496", 12);
	for (size_t len = 0; len < text.len; len = 2 * len + 1) {
		CLEANUP(buffer_drop) struct buffer packed = { 0 }, plain = { 0 };
		gzip_compress(text.data, len, &packed);
		assert_int_equal(gzip_expand(packed.data, packed.len, MIB, &plain), 0);
		assert_int_equal(plain.len, len);
		assert_memory_equal(plain.data, text.data, len);
	}
}

TEST(gzip_joins_the_pieces_that_it_was_offered)
{
	for (size_t len = KIB; len <= 4 * MIB; len *= 4) {
		CLEANUP(buffer_drop) struct buffer text = { 0 }, offered = { 0 };
		CLEANUP(buffer_drop) struct buffer packed = { 0 }, plain = { 0 };
		struct gzip_writer *writer = gzip_writer_new(&packed);
		for (int64_t number = 0; text.len < len; number++) {
			buffer_append_number(&text, number * number);
			buffer_append_number(&offered, number * number);
			gzip_writer_offer(writer, &offered);
		}
		assert_int_equal(offered.len < text.len, len >= MIB);
		gzip_writer_finish(writer, offered.data, offered.len);
		assert_int_equal(gzip_expand(packed.data, packed.len, 5 * MIB, &plain), 0);
		assert_int_equal(plain.len, text.len);
		assert_memory_equal(plain.data, text.data, text.len);
	}
}

TEST(gzip_tells_cut_damaged_and_oversized_apart)
{
	static const char zeros[300000];
	CLEANUP(buffer_drop) struct buffer packed = { 0 };
	CLEANUP(buffer_drop) struct buffer plain = { 0 };
	gzip_compress(zeros, sizeof(zeros), &packed);
	assert_int_equal(gzip_expand(packed.data, packed.len, sizeof(zeros), &plain), 0);
	assert_int_equal(plain.len, sizeof(zeros));
	assert_int_equal(gzip_expand(packed.data, packed.len, 1000, &plain), -EFBIG);
	assert_int_equal(gzip_expand(packed.data, packed.len - 9, MIB, &plain), -ENODATA);
	packed.data[packed.len - 6] ^= 1;
	assert_int_equal(gzip_expand(packed.data, packed.len, MIB, &plain), -EBADMSG);
}

TEST(paths_stay_inside_a_root)
{
	CLEANUP(fd_drop) int root = open(check_scratch_dir(), O_PATH);
	assert_int_equal(file_replace(root, "inside", 0600, "old", 3), 0);
	assert_int_equal(file_replace(root, "inside", 0600, "new", 3), 0);
	assert_int_equal(symlinkat("/etc/passwd", root, "outward"), 0);
	assert_int_equal(symlinkat("../../../inside", root, "upward"), 0);
	assert_int_equal(mkfifoat(root, "pipe", 0600), 0);

	assert_int_equal(root_open_file(root, "/outward"), -ENOENT);
	assert_int_equal(root_open_file(root, "/pipe"), -ENOEXEC);
	CLEANUP(fd_drop) int fd = root_open_file(root, "/upward");
	CLEANUP(buffer_drop) struct buffer text = { 0 };
	assert_int_equal(file_read_fd(fd, 16, &text), 0);
	assert_string_equal(text.data, "new");
}

struct waiting_job {
	struct job job;
	int fd;
	bool finished;
};

static void wait_for_byte(struct job *job)
{
	char byte;
	while (read(CONTAINER_OF(job, struct waiting_job, job)->fd, &byte, 1) < 0 && errno == EINTR)
		;
}

static void mark_finished(struct job *job, bool cancelled)
{
	CONTAINER_OF(job, struct waiting_job, job)->finished = true;
}

TEST(a_hung_lane_holds_up_no_other)
{
	CLEANUP(loop_drop) struct loop *loop = NULL;
	assert_int_equal(loop_new(&loop), 0);
	struct workers *pool;
	struct workers_options options = { "test", 2, 8, MILLISECOND, MILLISECOND };
	assert_int_equal(workers_new(loop, &options, &pool), 0);
	int gate[2];
	assert_int_equal(pipe(gate), 0);
	struct waiting_job hung = { { wait_for_byte, mark_finished, 1 }, gate[0] };
	struct waiting_job behind = { { wait_for_byte, mark_finished, 1 }, -1 };
	struct waiting_job beside = { { wait_for_byte, mark_finished, 2 }, -1 };
	struct waiting_job late = behind;
	assert_int_equal(workers_submit(pool, &hung.job), 0);
	assert_int_equal(workers_submit(pool, &behind.job), 0);
	assert_int_equal(workers_submit(pool, &beside.job), 0);

	while (!beside.finished)
		loop_run_once(loop);
	assert_false(hung.finished || behind.finished);
	assert_int_equal(workers_submit(pool, &late.job), -ETIMEDOUT);

	close(gate[1]);
	while (!behind.finished)
		loop_run_once(loop);
	assert_true(hung.finished);
	workers_free(pool);
	close(gate[0]);
}
