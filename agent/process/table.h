/*
 * The processes that are, or lately were. It follows the kernel's events, which must come in time
 * order, and reads /proc for what happened before the first or where some were lost.
 */
#pragma once
#include "base/loop.h"
#include "process/process.h"

#define MAX_PROCESSES 262144

struct process_table;

/*
 * Unless it @follows_all, it keeps only what was adopted or sampled, and what descends from that.
 * @on_progress fires when a reading of /proc is ready for process_table_settle().
 */
int process_table_new(struct loop *loop, bool follows_all, struct watch on_progress,
		      struct process_table **ret);
/* Every reference to a process or a region must be gone. */
void process_table_free(struct process_table *table);

void process_table_fork(struct process_table *table, pid_t pid, pid_t parent, uint64_t time_ns);
void process_table_exec(struct process_table *table, pid_t pid, const char *name, uint64_t time_ns);
void process_table_map(struct process_table *table, pid_t pid, const struct mapping_facts *facts,
		       uint64_t time_ns);
void process_table_exit(struct process_table *table, pid_t pid, pid_t thread, uint64_t time_ns);
/* Events of that period may be missing. */
void process_table_doubt(struct process_table *table, uint64_t from_ns, uint64_t until_ns);
/* Every event up to @time_ns is in. */
void process_table_settle(struct process_table *table, uint64_t time_ns);

/* Starts to read a process that is already running. */
void process_table_adopt(struct process_table *table, pid_t pid);

/* What ran as @pid at @time_ns. Borrowed, and never NULL. */
struct process *process_table_at(struct process_table *table, pid_t pid, uint64_t time_ns);
/* The same for a sample with a user stack, whose @id shows up events that were lost. */
struct process *process_table_identify(struct process_table *table, const struct process_id *id,
				       uint64_t time_ns);

/* 0 if the mappings at @time_ns are known, -EAGAIN while they are being read, else -ESRCH. */
int process_table_prepare(struct process_table *table, struct process *process, uint64_t time_ns);

/* Reads /proc again, unless it did lately: mremap() moves code with no event to say so. */
void process_table_recheck(struct process_table *table, struct process *process);

/*
 * No sample from before @drained_ns will come any more. Those that came hold their process, and may
 * need its mappings back to @resolved_ns.
 */
void process_table_forget(struct process_table *table, uint64_t drained_ns, uint64_t resolved_ns);
bool process_table_is_reading(const struct process_table *table, pid_t pid);
size_t process_table_size(const struct process_table *table);
