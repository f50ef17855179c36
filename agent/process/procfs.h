/* What /proc says of a process. Reading its maps can block for as long as the process likes. */
#pragma once
#include <stdbool.h>
#include <sys/types.h>

#include "base/buffer.h"
#include "base/vec.h"
#include "bpf/records.h"
#include "process/region.h"

struct pid_list {
	pid_t *items;
	size_t len, cap;
};

/* Appends the numbered entries of a folder: /proc, or a process's task folder. */
void procfs_list(const char *folder, struct pid_list *out);

struct process_status {
	pid_t process, parent; /* The first differs from the pid asked for if that is a thread's. */
	char name[THREAD_NAME_SIZE];
};

int procfs_read_status(pid_t pid, struct process_status *ret);

/* If a process has renamed itself, puts back in @name what its arguments say that it was invoked
 * as. */
void procfs_undo_renaming(pid_t pid, char name[THREAD_NAME_SIZE]);

/* The executable lines of a process's maps, each ended by a NUL. Also after its main thread left.
 */
int procfs_read_code_lines(pid_t pid, struct buffer *out);

/* Every mapping, of data too. The path is valid during the call only. */
typedef void visit_mapping_fn(void *context, const struct mapping_facts *facts, bool is_code);
int procfs_each_mapping(pid_t pid, visit_mapping_fn *visit, void *context);

/* False unless @line is an executable mapping. The path points into @line. */
bool procfs_parse_code_line(const char *line, struct mapping_facts *ret);

/* A descriptor that becomes readable when process @pid has ended, or -errno. */
int process_exit_fd(pid_t pid);
