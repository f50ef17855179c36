#include "process/table.h"

#include <signal.h>
#include <string.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/workers.h"
#include "process/procfs.h"

#define FROM_THE_START 1
#define MIN_READ_INTERVAL SECOND
#define RECHECK_INTERVAL (5 * SECOND)

struct reading {
	struct job job;
	struct process_table *table;
	struct process *process;
	pid_t pid;
	uint64_t started_ns, finished_ns;
	struct process_status status;
	struct buffer code_lines;
	int err;
};

struct process_table {
	struct hashmap newest; /* By pid. */
	struct hashmap files;
	size_t size;
	uint64_t doubt_until_ns;
	struct workers *readers;
	VEC(struct reading *) finished;
	struct watch on_progress;
	bool follows_all, warned_of_access;
};

int process_table_new(struct loop *loop, bool follows_all, struct watch on_progress,
		      struct process_table **ret)
{
	static const struct workers_options readers = {
		.name = "wick-proc",
		.max_threads = 8,
		.max_queued = 65536,
		.stall_ns = 100 * MILLISECOND,
		.hang_ns = 5 * SECOND,
	};
	CLEANUP(memory_drop) struct process_table *table = NEW(struct process_table);
	table->newest = HASHMAP_OF(pid_t);
	table->files = CODE_FILE_REGISTRY;
	table->on_progress = on_progress;
	table->follows_all = follows_all;
	int err = workers_new(loop, &readers, &table->readers);
	if (!err)
		*ret = MOVE(table);
	return err;
}

static void reading_free(struct reading *reading)
{
	reading->process->reading = false;
	process_release(reading->process);
	buffer_drop(&reading->code_lines);
	free(reading);
}

void process_table_free(struct process_table *table)
{
	if (!table)
		return;
	workers_free(table->readers);
	VEC_EACH(reading, &table->finished)
		reading_free(*reading);
	vec_free(&table->finished);
	struct process *process;
	HASHMAP_EACH(process, &table->newest)
		process_release(process);
	hashmap_drop(&table->newest);
	hashmap_drop(&table->files);
	free(table);
}

static struct process *newest(const struct process_table *table, pid_t pid)
{
	return hashmap_get(&table->newest, &pid);
}

static struct process *begin_process(struct process_table *table, pid_t pid, uint64_t time_ns)
{
	struct process *process = process_new(pid, time_ns);
	process->earlier = hashmap_put(&table->newest, &pid, process);
	if (process->earlier)
		process->earlier->ended_ns = MAX(time_ns, 1);
	if (time_ns <= table->doubt_until_ns)
		process->doubted_from_ns = FROM_THE_START;
	table->size++;
	return process;
}

static struct process *newest_or_unknown(struct process_table *table, pid_t pid)
{
	struct process *process = newest(table, pid);
	return process ? process : begin_process(table, pid, 0);
}

/* When full, the table leaves new processes to be read from /proc if they are ever sampled. */
static struct process *follow_process(struct process_table *table, pid_t pid, uint64_t time_ns)
{
	if (table->size < MAX_PROCESSES)
		return begin_process(table, pid, time_ns);
	struct process *stale = newest(table, pid);
	if (stale && !stale->doubted_from_ns)
		stale->doubted_from_ns = time_ns;
	return NULL;
}

void process_table_fork(struct process_table *table, pid_t pid, pid_t parent_pid, uint64_t time_ns)
{
	const struct process *parent = newest(table, parent_pid);
	if (!table->follows_all && !parent && !newest(table, pid))
		return;
	struct process *child = follow_process(table, pid, time_ns);
	if (!child)
		return;
	child->parent = parent_pid;
	if (!parent || parent->doubted_from_ns)
		child->doubted_from_ns = FROM_THE_START;
	if (!parent)
		return;
	address_space_fork(&parent->space, &child->space);
	memcpy(child->invoked_as, parent->invoked_as, THREAD_NAME_SIZE);
}

void process_table_exec(struct process_table *table, pid_t pid, const char *name, uint64_t time_ns)
{
	if (!table->follows_all && !newest(table, pid))
		return;
	struct process *process = follow_process(table, pid, time_ns);
	if (!process)
		return;
	process->parent = process->earlier ? process->earlier->parent : 0;
	memcpy(process->invoked_as, name, strnlen(name, THREAD_NAME_SIZE - 1));
}

void process_table_map(struct process_table *table, pid_t pid, const struct mapping_facts *facts,
		       uint64_t time_ns)
{
	struct process *process = newest(table, pid);
	if (!process)
		return;
	process->files_mapped += facts->inode != 0;
	address_space_map(&process->space, region_new(&table->files, facts, time_ns, time_ns));
	if (address_space_is_cluttered(&process->space))
		process_table_recheck(table, process);
}

void process_table_exit(struct process_table *table, pid_t pid, pid_t thread, uint64_t time_ns)
{
	struct process *process = newest(table, pid);
	if (process && (thread == pid || process->exited_ns))
		process->exited_ns = time_ns;
}

void process_table_doubt(struct process_table *table, uint64_t from_ns, uint64_t until_ns)
{
	/* With a fork missing, a stranger may be a descendant. */
	table->follows_all = true;
	table->doubt_until_ns = MAX(table->doubt_until_ns, until_ns);
	struct process *process;
	HASHMAP_EACH(process, &table->newest)
		if (!process->doubted_from_ns)
			process->doubted_from_ns = MAX(from_ns, FROM_THE_START);
}

static void read_process(struct job *job)
{
	struct reading *reading = CONTAINER_OF(job, struct reading, job);
	reading->started_ns = clock_now_ns();
	reading->err = procfs_read_status(reading->pid, &reading->status);
	if (!reading->err)
		reading->err = procfs_read_code_lines(reading->pid, &reading->code_lines);
	if (!reading->err)
		procfs_undo_renaming(reading->pid, reading->status.name);
	reading->finished_ns = clock_now_ns();
}

static void queue_reading(struct job *job, bool cancelled)
{
	struct reading *reading = CONTAINER_OF(job, struct reading, job);
	struct process_table *table = reading->table;
	vec_push(&table->finished, reading);
	if (!cancelled)
		table->on_progress.fire(table->on_progress.context);
}

static void start_reading(struct process_table *table, struct process *process)
{
	struct reading *reading = NEW(struct reading);
	*reading = (struct reading){
		.job = { read_process, queue_reading, process->pid },
		.table = table,
		.process = process_share(process),
		.pid = process->pid,
	};
	process->reading = true;
	process->read_ns = clock_now_ns();
	if (workers_submit(table->readers, &reading->job))
		reading_free(reading);
}

static void apply_reading(struct process_table *table, const struct reading *reading)
{
	struct process *process = reading->process;
	if ((reading->err == -EACCES || reading->err == -EPERM) && !table->warned_of_access) {
		table->warned_of_access = true;
		log_warning(
			"may not read the mappings of process %d (%s), so it and others that started before wick have no user stacks; give wick CAP_SYS_PTRACE",
			process->pid, reading->status.name);
	}
	/* After an exec or a reuse of the pid, what was read belongs to another program. */
	if (process->ended_ns && process->ended_ns <= reading->finished_ns) {
		process->unreadable = true;
		return;
	}
	if (*reading->status.name && process->doubted_from_ns)
		memcpy(process->invoked_as, reading->status.name, THREAD_NAME_SIZE);
	process->unreadable = reading->err;
	if (reading->err)
		return;
	process->parent = reading->status.parent;
	const struct buffer *lines = &reading->code_lines;
	CLEANUP(vec_drop) VEC(struct mapping_facts) listed = { 0 };
	for (size_t at = 0; at < lines->len; at += strlen(lines->data + at) + 1) {
		struct mapping_facts facts;
		if (procfs_parse_code_line(lines->data + at, &facts))
			vec_push(&listed, facts);
	}
	if (address_space_is_cluttered(&process->space))
		address_space_prune(&process->space, listed.items, listed.len, reading->started_ns);
	VEC_EACH(facts, &listed)
		address_space_confirm(&process->space,
				      region_new(&table->files, facts, 0, reading->started_ns));
	process->doubted_from_ns =
		reading->started_ns > table->doubt_until_ns ? 0 : reading->started_ns;
}

void process_table_settle(struct process_table *table, uint64_t time_ns)
{
	size_t kept = 0;
	VEC_EACH(reading, &table->finished) {
		if ((*reading)->finished_ns > time_ns) {
			table->finished.items[kept++] = *reading;
			continue;
		}
		apply_reading(table, *reading);
		reading_free(*reading);
	}
	table->finished.len = kept;
}

void process_table_adopt(struct process_table *table, pid_t pid)
{
	process_table_prepare(table, newest_or_unknown(table, pid), clock_now_ns());
}

struct process *process_table_at(struct process_table *table, pid_t pid, uint64_t time_ns)
{
	struct process *process = newest_or_unknown(table, pid);
	for (; process->started_ns > time_ns; process = process->earlier) {
		if (process->earlier)
			continue;
		/* It ran from before we looked until an exec that we saw. */
		process->earlier = process_new(pid, 0);
		process->earlier->ended_ns = process->started_ns;
		process->earlier->doubted_from_ns = FROM_THE_START;
		table->size++;
	}
	return process;
}

static bool is_same_id(const struct process_id *a, const struct process_id *b)
{
	return memcmp(a, b, sizeof(*a)) == 0;
}

struct process *process_table_identify(struct process_table *table, const struct process_id *id,
				       uint64_t time_ns)
{
	pid_t pid = (pid_t)id->pid;
	for (struct process *process = newest(table, pid); process; process = process->earlier)
		if (is_same_id(&process->id, id))
			return process;
	struct process *process = process_table_at(table, pid, time_ns);
	if (process->id.pid) {
		/* Its fork or exec was never reported. If a later program was, this one is over. */
		struct process *other = process;
		process = process_new(pid, time_ns);
		process->doubted_from_ns = FROM_THE_START;
		table->size++;
		if (other->ended_ns) {
			process->ended_ns = time_ns;
			process->earlier = other->earlier;
			other->earlier = process;
		} else {
			other->ended_ns = time_ns;
			process->earlier = hashmap_put(&table->newest, &pid, process);
		}
	}
	process->id = *id;
	return process;
}

static bool was_read_lately(const struct process *process)
{
	return process->read_ns && clock_now_ns() - process->read_ns < MIN_READ_INTERVAL;
}

static void settle_doubt(struct process_table *table, struct process *process)
{
	if (process && process->doubted_from_ns && !process->reading && !process->ended_ns &&
	    !was_read_lately(process))
		start_reading(table, process);
}

int process_table_prepare(struct process_table *table, struct process *process, uint64_t time_ns)
{
	if (!process->doubted_from_ns || time_ns < process->doubted_from_ns)
		return 0;
	settle_doubt(table, process);
	/* A forking server is seldom sampled itself, and would hand its doubt to every child. */
	if (process->unreadable && process->parent)
		settle_doubt(table, newest_or_unknown(table, process->parent));
	if (process->reading)
		return -EAGAIN;
	/* While events keep being lost, a reading from the last second is the best that can be had.
	 */
	return was_read_lately(process) && !process->unreadable &&
			       process->doubted_from_ns >= process->read_ns
		       ? 0
		       : -ESRCH;
}

void process_table_recheck(struct process_table *table, struct process *process)
{
	if (!process->reading && !process->ended_ns && !process->exited_ns &&
	    clock_now_ns() - process->read_ns > RECHECK_INTERVAL)
		start_reading(table, process);
}

static bool is_gone(pid_t pid)
{
	return kill(pid, 0) && errno == ESRCH;
}

/* Returns how many programs of this pid are kept. */
static size_t forget_history(struct process *process, uint64_t drained_ns, uint64_t resolved_ns)
{
	size_t kept = 0;
	for (; process; process = process->earlier, kept++) {
		address_space_forget(&process->space, resolved_ns);
		if (process->earlier && process->earlier->ended_ns < drained_ns)
			process_release(MOVE(process->earlier));
	}
	return kept;
}

void process_table_forget(struct process_table *table, uint64_t drained_ns, uint64_t resolved_ns)
{
	table->size = 0;
	struct process *process;
	HASHMAP_EACH(process, &table->newest) {
		if (process->exited_ns && process->exited_ns < drained_ns &&
		    is_gone(process->pid)) {
			process->ended_ns = process->exited_ns;
			process_release(hashmap_remove(&table->newest, &process->pid));
			continue;
		}
		/* Its exit may be among the lost events. */
		if (!process->exited_ns && process->doubted_from_ns && is_gone(process->pid))
			process->exited_ns = clock_now_ns();
		table->size += forget_history(process, drained_ns, resolved_ns);
	}
}

bool process_table_is_reading(const struct process_table *table, pid_t pid)
{
	const struct process *process = newest(table, pid);
	return process && process->reading;
}

size_t process_table_size(const struct process_table *table)
{
	return table->size;
}
