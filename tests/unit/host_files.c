#include "host_files.h"

#include <fcntl.h>

#include "base/file.h"
#include "base/text.h"
#include "check.h"

static void count_change(void *context)
{
	((struct host *)context)->nr_changes++;
}

void host_start(struct host *host)
{
	*host = (struct host){ 0 };
	const struct workload_options options = { .host_root = check_scratch_dir() };
	assert_int_equal(loop_new(&host->loop), 0);
	assert_int_equal(workloads_new(host->loop, &options, (struct watch){ count_change, host },
				       &host->workloads),
			 0);
}

void host_stop(struct host *host)
{
	workloads_free(host->workloads);
	loop_free(host->loop);
}

char *with_double_quotes(const char *text)
{
	char *copy = must_strdup(text);
	for (char *at = copy; (at = strchr(at, '`'));)
		*at = '"';
	return copy;
}

void host_write(const char *path, const char *text)
{
	CLEANUP(memory_drop) char *folder = must_format("%s%s", check_scratch_dir(), path);
	*strrchr(folder, '/') = '\0';
	assert_int_equal(file_make_dirs(folder, 0755), 0);
	CLEANUP(fd_drop) int fd = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	CLEANUP(memory_drop) char *content = with_double_quotes(text);
	assert_int_equal(file_replace(fd, text_base_name(path), 0644, content, strlen(content)), 0);
}

struct workload *host_read_workload(struct host *host, const char *cgroup_path)
{
	struct workload *workload = workload_open(host->workloads, cgroup_path);
	while (workload_state(workload) == WORKLOAD_READING)
		loop_run_once(host->loop);
	return workload;
}

void assert_public_labels(const struct label_list *labels, const char *want)
{
	CLEANUP(buffer_drop) struct buffer text = { 0 };
	VEC_EACH(pair, labels)
		if (!text_starts_with(pair->name, "__"))
			buffer_format(&text, "%s%s=%s", text.len ? " " : "", pair->name,
				      pair->value);
	assert_string_equal(text.data ?: "", want);
}
