#include <string.h>

#include "base/cleanup.h"
#include "base/units.h"
#include "bpf/records.h"
#include "cli/flags.h"
#include "collect/options.h"

#define FIELD(name) offsetof(struct sampling_options, name)
#define WHOLE_STRUCT 0

static int add_pids(const struct flag *flag, const char *text, void *field)
{
	struct sampling_options *options = field;
	CLEANUP(memory_drop) char *list = must_strdup(text);
	size_t before = options->pids.len;
	/* Spaces and line breaks too, for what pidof and pgrep print. */
	for (char *rest = list, *word; (word = strtok_r(NULL, ", \n", &rest));) {
		uint64_t pid;
		if (parse_count(word, &pid) || !pid || pid >= PID_LIMIT)
			return flag_refuse(
				flag, "\"%s\" is not a process id; give numbers such as 1234,5678",
				word);
		vec_push(&options->pids, (pid_t)pid);
	}
	return options->pids.len > before
		       ? 0
		       : flag_refuse(flag, "the list is empty; is the process running?");
}

static int add_cgroup(const struct flag *flag, const char *text, void *field)
{
	struct sampling_options *options = field;
	if (options->cgroups.len == MAX_CGROUP_TARGETS)
		return flag_refuse(flag, "at most %d can be given; name a cgroup above them",
				   MAX_CGROUP_TARGETS);
	int err = flag_set_text(flag, text, (void *)&text);
	if (!err)
		vec_push(&options->cgroups, text);
	return err;
}

static int set_profile(const struct flag *flag, const char *text, void *field)
{
	return MIN(flag_choose(flag, text, (const char *const[]){ "cpu", NULL }), 0);
}

static int set_unwind(const struct flag *flag, const char *text, void *field)
{
	int choice = flag_choose(flag, text, (const char *const[]){ "auto", "fp", NULL });
	*(bool *)field = choice == 1;
	return MIN(choice, 0);
}

static int set_table_memory(const struct flag *flag, const char *text, void *field)
{
	int err = flag_set_size(flag, text, field);
	/* Zero in the field asks for the default, and one byte holds no table either. */
	*(uint64_t *)field = MAX(*(uint64_t *)field, 1);
	return err;
}

const struct flag sampling_flags[] = {
	{ "frequency", 'F', "HZ", "Samples a second on each CPU (record: 99, agent: 19).",
	  flag_set_count, FIELD(frequency), 1, 50000 },
	{ "profile", 0, "TYPE", "What to profile: cpu.", set_profile },
	{ "pid", 'p', "PID[,PID]...", "Only these processes and their descendants.", add_pids,
	  WHOLE_STRUCT },
	{ "cgroup", 0, "PATH", "Only this cgroup and those below it. Repeatable.", add_cgroup,
	  WHOLE_STRUCT },
	{ "unwind", 0, "auto|fp", "Walk stacks by unwind tables (auto), or by frame pointers only.",
	  set_unwind, FIELD(frame_pointers_only) },
	{ "max-depth", 0, "FRAMES", "Keep this many user frames from the leaf (512, up to 1000).",
	  flag_set_count, FIELD(max_depth), 1, MAX_FRAMES },
	{ "table-memory", 0, "SIZE",
	  "Kernel memory for unwind tables (4MiB, more with many CPUs).\nWith 0, every stack is walked in user space.",
	  set_table_memory, FIELD(table_bytes), 0, GIB },
	{ "buffer-size", 0, "SIZE",
	  "The ring that carries stacks (1MiB to 32MiB, by CPUs and rate).", flag_set_size,
	  FIELD(ring_bytes), 64 * KIB, GIB },
	{ "count-entries", 0, "N", "Distinct samples between two drains (by CPUs and rate).",
	  flag_set_count, FIELD(max_counts), 16, 1 << 20 },
	{ 0 },
};
