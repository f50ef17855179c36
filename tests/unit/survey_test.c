#include <fcntl.h>
#include <sys/mman.h>

#include "base/alloc.h"
#include "base/cleanup.h"
#include "check.h"
#include "context/survey.h"

static uint64_t objects_hash(void)
{
	struct survey survey = { getpid() };
	survey_run(&survey);
	assert_int_equal(survey.err, 0);
	assert_int_not_equal(survey.objects_hash, 0);
	return survey.objects_hash;
}

TEST(an_object_is_searched_again_once_its_data_is_mapped)
{
	long page = sysconf(_SC_PAGESIZE);
	CLEANUP(memory_drop) char *path = must_format("%s/library", check_scratch_dir());
	CLEANUP(fd_drop) int fd = open(path, O_RDWR | O_CREAT, 0700);
	assert_int_equal(ftruncate(fd, 4 * page), 0);
	char *span = mmap(NULL, 4 * page, PROT_READ, MAP_PRIVATE, fd, 0);
	assert_int_equal(mprotect(span + page, page, PROT_READ | PROT_EXEC), 0);
	uint64_t half_loaded = objects_hash();
	assert_int_equal(objects_hash(), half_loaded);
	assert_int_equal(mprotect(span + 3 * page, page, PROT_READ | PROT_WRITE), 0);
	assert_int_not_equal(objects_hash(), half_loaded);
	munmap(span, 4 * page);
}
