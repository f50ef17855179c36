#include "cli/time_shares.h"

#include "base/file.h"
#include "base/log.h"
#include "base/text.h"

#define MAX_ROWS 8
/* A process is busy with this share of all CPU time; so are lesser ones of one name together. */
#define BUSY_PERCENT 5
/* A thread with less of its process's busiest one's CPU time is taken for idle. */
#define WORKING_PERCENT 2

struct shares {
	char name[THREAD_NAME_SIZE];
	uint32_t pid, nr_processes, nr_threads;
	uint64_t running_ns, runnable_ns, elapsed_ns;
};

struct shares_list {
	struct shares *items;
	size_t len, cap;
};

static struct shares sum_process(const struct thread_time *first, const struct thread_time *end)
{
	const struct thread_time *busiest = first;
	for (const struct thread_time *thread = first; thread < end; thread++)
		if (thread->running_ns > busiest->running_ns)
			busiest = thread;
	struct shares sum = { .pid = first->pid, .nr_processes = 1 };
	memcpy(sum.name, busiest->process_name, sizeof(sum.name) - 1);
	for (const struct thread_time *thread = first; thread < end; thread++) {
		if (100 * thread->running_ns < WORKING_PERCENT * busiest->running_ns)
			continue;
		sum.nr_threads++;
		sum.running_ns += thread->running_ns;
		sum.runnable_ns += thread->runnable_ns;
		sum.elapsed_ns += MAX(thread->elapsed_ns, thread->running_ns + thread->runnable_ns);
	}
	return sum;
}

static void list_processes(const struct thread_time_list *threads, const struct profile *profile,
			   bool is_filtered, struct shares_list *out)
{
	CLEANUP(intern_drop) struct intern sampled = { 0 };
	for (uint32_t set = 0; set < intern_count(&profile->label_sets); set++) {
		uint32_t pid = strtoul(profile_label(profile, set, LABEL_PID), NULL, 10);
		intern_add(&sampled, &pid, sizeof(pid));
	}
	for (size_t first = 0, end = 0; first < threads->len; first = end) {
		uint32_t pid = threads->items[first].pid, id;
		while (end < threads->len && threads->items[end].pid == pid)
			end++;
		if (!is_filtered || intern_find(&sampled, &pid, sizeof(pid), &id))
			vec_push(out, sum_process(threads->items + first, threads->items + end));
	}
}

static int compare_busiest_first(const void *a, const void *b)
{
	return COMPARE(((const struct shares *)b)->running_ns,
		       ((const struct shares *)a)->running_ns);
}

static void choose_rows(const struct shares_list *processes, struct shares_list *out)
{
	uint64_t total_ns = 0;
	VEC_EACH(process, processes)
		total_ns += process->running_ns;
	uint64_t busy_ns = MAX(total_ns / 100 * BUSY_PERCENT, 1);
	CLEANUP(intern_drop) struct intern names = { 0 };
	CLEANUP(vec_drop) struct shares_list groups = { 0 };
	VEC_EACH(process, processes) {
		if (process->running_ns >= busy_ns) {
			vec_push(out, *process);
			continue;
		}
		uint32_t id = intern_add(&names, process->name, strlen(process->name));
		if (id >= groups.len) {
			vec_push(&groups, *process);
			continue;
		}
		struct shares *group = &groups.items[id];
		group->nr_processes++;
		group->nr_threads += process->nr_threads;
		group->running_ns += process->running_ns;
		group->runnable_ns += process->runnable_ns;
		group->elapsed_ns += process->elapsed_ns;
	}
	VEC_EACH(group, &groups)
		if (group->running_ns >= busy_ns)
			vec_push(out, *group);
	vec_sort(out, compare_busiest_first);
	out->len = MIN(out->len, MAX_ROWS);
}

static double percent_of(const struct shares *row, uint64_t part_ns)
{
	return 100.0 * (double)part_ns / (double)row->elapsed_ns;
}

void print_time_shares(const struct thread_time_list *threads, const struct profile *profile,
		       bool is_filtered)
{
	CLEANUP(vec_drop) struct shares_list processes = { 0 };
	CLEANUP(vec_drop) struct shares_list rows = { 0 };
	list_processes(threads, profile, is_filtered, &processes);
	choose_rows(&processes, &rows);
	if (!rows.len || !log_enabled(LOG_LEVEL_INFO))
		return;
	CLEANUP(buffer_drop) struct buffer table = { 0 };
	buffer_append_text(&table, "\n   running runnable  blocked  threads  process\n");
	char waiter[4 * THREAD_NAME_SIZE] = "";
	VEC_EACH(row, &rows) {
		char name[sizeof(waiter)];
		buffer_format(&table, "%9.1f%% %7.1f%% %7.1f%% %8u  %s ",
			      percent_of(row, row->running_ns), percent_of(row, row->runnable_ns),
			      percent_of(row, row->elapsed_ns - row->running_ns - row->runnable_ns),
			      row->nr_threads, text_printable(name, sizeof(name), row->name));
		if (row->nr_processes == 1)
			buffer_format(&table, "(pid %u)\n", row->pid);
		else
			buffer_format(&table, "(%u processes)\n", row->nr_processes);
		if (!*waiter && 2 * row->running_ns < row->elapsed_ns)
			memcpy(waiter, name, sizeof(waiter));
	}
	file_write_all(STDERR_FILENO, table.data, table.len);
	if (*waiter && profile_find_type(profile, "wall") < 0 &&
	    profile_find_type(profile, "offcpu") < 0)
		log_info("%s waited more than it ran; to see where, record with --profile wall",
			 waiter);
}
