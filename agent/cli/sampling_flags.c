#include <string.h>

#include "base/cleanup.h"
#include "base/units.h"
#include "bpf/records.h"
#include "cli/flags.h"
#include "cli/profile_flags.h"
#include "collect/options.h"
#include "context/entries.h"
#include "profile/profile.h"
#include "runtime/runtime.h"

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

static int set_unwind(const struct flag *flag, const char *text, void *field)
{
	int choice = flag_choose(flag, text, (const char *const[]){ "auto", "fp", NULL });
	*(bool *)field = choice == 1;
	return MIN(choice, 0);
}

static int set_runtimes(const struct flag *flag, const char *text, void *field)
{
	const char *choices[NR_RUNTIMES + 2] = { "all", "none" };
	uint32_t sets[NR_RUNTIMES + 2] = { ALL_RUNTIMES, 0 }, chosen = 0;
	for (unsigned kind = 0, count = 2; kind < NR_RUNTIMES; kind++) {
		if (runtimes[kind]) {
			sets[count] = 1U << kind;
			choices[count++] = runtimes[kind]->name;
		}
	}
	CLEANUP(memory_drop) char *list = must_strdup(text);
	char *rest = list, *word = strtok_r(NULL, ", ", &rest);
	do {
		int choice = flag_choose(flag, word ? word : "", choices);
		if (choice < 0)
			return choice;
		chosen |= sets[choice];
	} while ((word = strtok_r(NULL, ", ", &rest)));
	*(uint32_t *)field = ALL_RUNTIMES & ~chosen;
	return 0;
}

static int add_request_labels(const struct flag *flag, const char *text, void *field)
{
	struct context_options *options = field;
	CLEANUP(memory_drop) char *list = must_strdup(text);
	char *rest = list, *key = strtok_r(NULL, ", ", &rest);
	if (!key)
		return flag_refuse(flag,
				   "the list is empty; give keys such as http.route, or none");
	for (; key; key = strtok_r(NULL, ", ", &rest)) {
		CLEANUP(buffer_drop) struct buffer name = { 0 };
		context_label_name(key, strlen(key), &name);
		if (strcmp(key, "none") == 0)
			options->is_off = true;
		else if (strcmp(key, "all") == 0)
			options->allows_all = true;
		else if (!label_is_request_id(name.data))
			intern_add(&options->allowed, name.data, name.len);
	}
	if (options->is_off && (options->allows_all || intern_count(&options->allowed)))
		return flag_refuse(flag, "none goes with no other key; leave it out, or them");
	return 0;
}

static int set_table_memory(const struct flag *flag, const char *text, void *field)
{
	int err = flag_set_size(flag, text, field);
	/* Zero in the field asks for the default, and one byte holds no table either. */
	*(uint64_t *)field = MAX(*(uint64_t *)field, 1);
	return err;
}

const struct flag sampling_flags[] = {
	{ "frequency", 'F', "HZ", "samples a second on each CPU (default 99; agent 19)",
	  flag_set_count, FIELD(frequency), 1, 50000 },
	{ "profile", 0, "TYPE[,TYPE]...",
	  "what to profile: cpu (the default), offcpu, wall, lock, syscall,\nfaults, heap; TYPE{SELECTOR} takes it only of those targets",
	  flag_add_profile_types, WHOLE_STRUCT },
	{ "skip-states", 0, "STATE[,STATE]...",
	  "leave these waits out of offcpu and wall, such as poll,condition", flag_add_wait_states,
	  FIELD(skipped_states) },
	{ "skip-idle-threads", 0, NULL,
	  "leave out of offcpu and wall the threads that wait for work\nall through a window",
	  flag_set_true, FIELD(skips_idle_threads) },
	{ "event", 0, "NAME", "profile a perf event, such as cache-misses or context-switches",
	  flag_set_event, WHOLE_STRUCT },
	{ "heap-sample", 0, "SIZE", "bytes allocated for each heap sample (default 128KiB)",
	  flag_set_size, FIELD(heap_sample_bytes), 1, GIB },
	{ "pid", 'p', "PID[,PID]...", "only these processes and their descendants", add_pids,
	  WHOLE_STRUCT },
	{ "cgroup", 0, "PATH", "only this cgroup and those below it; repeatable", add_cgroup,
	  WHOLE_STRUCT },
	{ "unwind", 0, "auto|fp", "walk by unwind tables (the default), or by frame pointers only",
	  set_unwind, FIELD(frame_pointers_only) },
	{ "runtimes", 0, "NAME[,NAME]...",
	  "the languages whose frames are read: all (the default), none, or some", set_runtimes,
	  FIELD(runtimes_off) },
	{ "request-labels", 0, "KEY[,KEY]...",
	  "keep these of a request's labels beside trace_id and span_id, or all;\nwith none, nothing that a process publishes is read",
	  add_request_labels, FIELD(contexts) },
	{ "max-label-values", 0, "N",
	  "values of one such label for a service in an hour;\nmore go under \"other\" (default 100)",
	  flag_set_count, FIELD(contexts.max_values), 1, 1000000 },
	{ "max-depth", 0, "FRAMES", "user frames kept, from the leaf (default 512; up to 1000)",
	  flag_set_count, FIELD(max_depth), 1, MAX_FRAMES },
	{ "table-memory", 0, "SIZE",
	  "kernel memory for unwind tables (default 4MiB to 16MiB, by CPUs);\nwith 0, every stack is walked in user space",
	  set_table_memory, FIELD(table_bytes), 0, GIB },
	{ "buffer-size", 0, "SIZE",
	  "the ring that carries stacks (default 1MiB to 32MiB, by CPUs and rate)", flag_set_size,
	  FIELD(ring_bytes), 256 * KIB, GIB },
	{ "count-entries", 0, "N",
	  "distinct samples between two drains (default: by CPUs and rate)", flag_set_count,
	  FIELD(max_counts), 16, 1 << 20 },
	{ "max-threads", 0, "N",
	  "threads on the host whose waits can be timed\n(default: 4 times those at the start, at least 8192)",
	  flag_set_count, FIELD(max_threads), 16, 1 << 22 },
	RISKY_KERNEL_FLAG,
	{ 0 },
};
