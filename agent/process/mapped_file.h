/* Finds the very file that a process mapped, also after the process has gone. It can block. */
#pragma once
#include "process/region.h"

struct file_search {
	struct mapping_facts mapping;
	pid_t thread, pid, parent; /* Any of them may have gone, or be 0. */
	pid_t root_task;   /* One whose root served before; on return, the one that did now. */
	uint32_t mount_ns; /* 0 to take it from the process. */
};

struct found_file {
	int path_fd; /* O_PATH */
	struct file_stamp stamp;
	bool through_mapping; /* Then it is the mapped file even if it has changed since. */
	bool has_mapped_inode;
};

/* -EACCES if a privilege was lacking, else -ENOENT. */
int mapped_file_find(struct file_search *search, struct found_file *ret);
