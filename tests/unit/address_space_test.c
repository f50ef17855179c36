#include "process/address_space.h"

#include "check.h"
#include "process/procfs.h"

#define PAGE 4096ULL
#define NR_PAGES 48
#define NR_STEPS 300

struct page_owner {
	uint64_t inode, offset;
};

static struct region *file_region(struct hashmap *files, uint64_t inode, uint64_t first_page,
				  uint64_t nr_pages, uint64_t time_ns)
{
	struct mapping_facts facts = { first_page * PAGE, (first_page + nr_pages) * PAGE,
				       .inode = inode, .path = "/lib/plugin.so" };
	return region_new(files, &facts, time_ns, time_ns);
}

static bool is_same_owner(struct page_owner a, struct page_owner b)
{
	return a.inode == b.inode && a.offset == b.offset;
}

TEST(any_span_agrees_with_a_page_by_page_history)
{
	static struct page_owner history[NR_STEPS + 1][NR_PAGES];
	CLEANUP(hashmap_drop) struct hashmap files = CODE_FILE_REGISTRY;
	CLEANUP(address_space_drop) struct address_space space = { 0 };
	uint64_t seed = 7;
	for (uint64_t time = 1; time <= NR_STEPS; time++) {
		uint64_t first = check_random(&seed) % NR_PAGES,
			 inode = 1 + check_random(&seed) % 3;
		uint64_t count = 1 + check_random(&seed) % MIN(6, NR_PAGES - first);
		address_space_map(&space, file_region(&files, inode, first, count, time));
		for (uint64_t page = 0; page < NR_PAGES; page++)
			history[time][page] =
				page - first < count
					? (struct page_owner){ inode, (page - first) * PAGE }
					: history[time - 1][page];
	}

	unsigned nr_found = 0, nr_refused = 0;
	for (int query = 0; query < 20000; query++) {
		uint64_t page = check_random(&seed) % NR_PAGES,
			 first = check_random(&seed) % NR_STEPS;
		uint64_t last = MIN(first + check_random(&seed) % 20, NR_STEPS);
		struct page_owner want = history[first][page];
		bool is_steady = want.inode;
		for (uint64_t time = first; time <= last; time++)
			is_steady &= is_same_owner(history[time][page], want);
		struct region *region;
		int err = address_space_find(&space, page * PAGE, first, last, &region);
		assert_int_equal(err == 0, is_steady);
		if (!err)
			assert_true(is_same_owner(
				want,
				(struct page_owner){ region->file->inode,
						     region_file_offset(region, page * PAGE) }));
		nr_found += !err;
		nr_refused += err != 0;
	}
	assert_true(nr_found > 5000 && nr_refused > 5000);
}

static uint64_t inode_at(const struct address_space *space, uint64_t page, uint64_t time_ns)
{
	struct region *region;
	return address_space_find(space, page * PAGE, time_ns, time_ns, &region)
		       ? 0
		       : region->file->inode;
}

TEST(regions_stay_in_order_wherever_the_list_grows)
{
	enum {
		COUNT = 3001
	};
	/* Each step visits every page: upwards, downwards, in two places in turn, and all over. */
	static const uint64_t steps[] = { 1, COUNT - 1, COUNT / 2, 1237 };
	for (size_t i = 0; i < ARRAY_LEN(steps); i++) {
		CLEANUP(hashmap_drop) struct hashmap files = CODE_FILE_REGISTRY;
		CLEANUP(address_space_drop) struct address_space space = { 0 };
		for (uint64_t n = 1; n <= COUNT; n++)
			address_space_map(&space,
					  file_region(&files, 1, n * steps[i] % COUNT, 1, n));
		size_t len;
		struct region *const *regions = address_space_regions(&space, &len);
		assert_int_equal(len, COUNT);
		for (size_t page = 0; page < len; page++)
			assert_int_equal(regions[page]->start, page * PAGE);
	}
}

TEST(parent_and_child_go_their_own_ways)
{
	CLEANUP(hashmap_drop) struct hashmap files = CODE_FILE_REGISTRY;
	CLEANUP(address_space_drop) struct address_space parent = { 0 };
	CLEANUP(address_space_drop) struct address_space child = { 0 };
	address_space_map(&parent, file_region(&files, 1, 10, 2, 5));
	address_space_fork(&parent, &child);
	address_space_map(&parent, file_region(&files, 2, 10, 1, 6));
	address_space_map(&child, file_region(&files, 3, 11, 1, 7));
	assert_int_equal(inode_at(&parent, 10, 8), 2);
	assert_int_equal(inode_at(&parent, 11, 8), 1);
	assert_int_equal(inode_at(&child, 10, 8), 1);
	assert_int_equal(inode_at(&child, 11, 8), 3);
}

TEST(code_that_fills_a_gap_has_replaced_nothing)
{
	CLEANUP(hashmap_drop) struct hashmap files = CODE_FILE_REGISTRY;
	CLEANUP(address_space_drop) struct address_space space = { 0 };
	struct region *in_gap = file_region(&files, 2, 18, 1, 2),
		      *successor = file_region(&files, 3, 10, 4, 3);
	address_space_map(&space, file_region(&files, 1, 10, 10, 1));
	address_space_map(&space, in_gap);
	address_space_map(&space, successor);
	assert_false(in_gap->replaced_other);
	assert_true(successor->replaced_other);
}

TEST(forgotten_history_is_refused_not_guessed)
{
	CLEANUP(hashmap_drop) struct hashmap files = CODE_FILE_REGISTRY;
	CLEANUP(address_space_drop) struct address_space space = { 0 };
	for (uint64_t time = 1; time <= 3ULL * MAX_RETIRED_REGIONS; time++)
		address_space_map(&space, file_region(&files, time, 10, 1, time));
	assert_true(files.len <= MAX_RETIRED_REGIONS + 1);
	assert_int_equal(inode_at(&space, 10, 5), 0);
	assert_int_equal(inode_at(&space, 10, 3000), 3000);
	address_space_forget(&space, UINT64_MAX);
	assert_int_equal(inode_at(&space, 10, 3000), 0);
	assert_int_equal(files.len, 1);
}

TEST(a_reading_of_proc_fills_gaps_and_corrects_only_from_its_own_time)
{
	CLEANUP(hashmap_drop) struct hashmap files = CODE_FILE_REGISTRY;
	CLEANUP(address_space_drop) struct address_space space = { 0 };
	address_space_map(&space, file_region(&files, 1, 10, 1, 5));
	address_space_map(&space, file_region(&files, 2, 20, 1, 200));
	for (uint64_t page = 10; page <= 30; page += 10)
		address_space_confirm(&space, file_region(&files, 9, page, 1, 100));
	assert_int_equal(inode_at(&space, 10, 50), 0);
	assert_int_equal(inode_at(&space, 10, 150), 9);
	assert_int_equal(inode_at(&space, 20, 250), 2);
	assert_int_equal(inode_at(&space, 30, 50), 9);
}

TEST(regions_that_are_long_gone_are_pruned)
{
	CLEANUP(hashmap_drop) struct hashmap files = CODE_FILE_REGISTRY;
	CLEANUP(address_space_drop) struct address_space space = { 0 };
	uint64_t page = 0;
	for (; !address_space_is_cluttered(&space); page++)
		address_space_map(&space, file_region(&files, 1 + page, page, 1, 1 + page));
	address_space_prune(&space, &(struct mapping_facts){ 7 * PAGE, 9 * PAGE }, 1, page - 1);
	assert_false(address_space_is_cluttered(&space));
	assert_int_equal(files.len, 3);
	assert_int_equal(inode_at(&space, 8, page), 9);
	assert_int_equal(inode_at(&space, page - 1, page), page);
}

static const struct line_case {
	const char *name, *line, *path;
	enum code_source source;
} line_cases[] = {
	{ "spaces in a path", "00401000-00585000 r-xp 00001000 fe:00 42     /opt/my app",
	  "/opt/my app", SOURCE_FILE },
	{ "deleted", "401000-585000 r-xp 00001000 fe:00 42 /bin/old (deleted)", "/bin/old",
	  SOURCE_FILE },
	{ "a JIT", "7f0000000000-7f0000001000 rwxp 00000000 00:00 0 ", "[anon]", SOURCE_ANONYMOUS },
	{ "shared memory", "1000-2000 rwxs 00000000 00:01 7 /dev/zero (deleted)", "[anon]",
	  SOURCE_ANONYMOUS },
	{ "a JIT's second mapping", "1000-2000 r-xs 00000000 00:01 7 /memfd:jit (deleted)",
	  "/memfd:jit", SOURCE_ANONYMOUS },
	{ "a library in memory", "1000-2000 r-xp 00000000 00:01 7 /memfd:lib (deleted)",
	  "/memfd:lib", SOURCE_FILE },
	{ "the vDSO", "7ffd00000000-7ffd00002000 r-xp 00000000 00:00 0 [vdso]", "[vdso]",
	  SOURCE_VDSO },
	{ "a 32-bit vDSO", "f7f00000-f7f02000 r-xp 00000000 00:00 0 [vdso]", "[vdso]",
	  SOURCE_ANONYMOUS },
	{ "data", "401000-585000 rw-p 00001000 fe:00 42 /bin/cat" },
	{ "cut short", "401000-585000 r-x" },
	{ "backwards", "585000-401000 r-xp 00001000 fe:00 42 /bin/cat" },
};

TEST_EACH(maps_line, const struct line_case *c, line_cases)
{
	struct mapping_facts facts;
	assert_int_equal(procfs_parse_code_line(c->line, &facts), c->path != NULL);
	if (!c->path)
		return;
	CLEANUP(hashmap_drop) struct hashmap files = CODE_FILE_REGISTRY;
	struct region *region = region_new(&files, &facts, 0, 0);
	assert_string_equal(region->file->path, c->path);
	assert_int_equal(region->file->source, c->source);
	region_release(region);
}
