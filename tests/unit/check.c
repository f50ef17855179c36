#include "check.h"

#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/alloc.h"
#include "base/vec.h"

static VEC(struct CMUnitTest) tests;
static char *scratch_dir;

static int remove_entry(const char *path, const struct stat *info, int kind, struct FTW *position)
{
	return remove(path);
}

static int remove_scratch_dir(void **state)
{
	int err = scratch_dir ? nftw(scratch_dir, remove_entry, 16, FTW_DEPTH | FTW_PHYS) : 0;
	free(scratch_dir);
	scratch_dir = NULL;
	return err;
}

const char *check_scratch_dir(void)
{
	if (!scratch_dir) {
		scratch_dir = must_strdup("/tmp/wick-unit-XXXXXX");
		assert_non_null(mkdtemp(scratch_dir));
	}
	return scratch_dir;
}

uint64_t check_random(uint64_t *state)
{
	*state += 0x9e3779b97f4a7c15;
	uint64_t mixed = (*state ^ (*state >> 31)) * 0xd6e8feb86659fd93;
	return mixed ^ (mixed >> 32);
}

void check_register(const char *name, const char *row, CMUnitTestFunction run, const void *state)
{
	struct CMUnitTest test = {
		.name = row ? must_format("%s: %s", name, row) : name,
		.test_func = run,
		.teardown_func = remove_scratch_dir,
		.initial_state = (void *)state,
	};
	vec_push(&tests, test);
}

int main(int argc, char **argv)
{
	if (argc > 1)
		cmocka_set_test_filter(argv[1]);
	return _cmocka_run_group_tests(argv[0], tests.items, tests.len, NULL, NULL) != 0;
}
