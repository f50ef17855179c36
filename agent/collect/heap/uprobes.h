/*
 * Puts uprobes into one process. The kernel sets their breakpoints in that process's own copy of
 * the page, so others that map the file run as before. Setting and removing them both block.
 */
#pragma once
#include <stdbool.h>
#include <sys/types.h>

#include "base/vec.h"
#include "binary/allocator/probes.h"

/* BPF_TRACE_UPROBE_MULTI, which our headers are too old to have. */
#define ATTACH_UPROBE_LINK 48

struct probe_list {
	struct allocator_probe *items;
	size_t len, cap;
};

struct uprobe_programs {
	int fds[NR_PROBE_ROLES];
	bool by_links;
};

/* The descriptors that keep some uprobes in place. All zeros is none. */
struct uprobes {
	VEC(int) fds;
};

/*
 * Whether the kernel has links that set many uprobes at once (Linux 6.6). Without them each one is
 * a perf event, which takes CAP_SYS_ADMIN. This loads a BPF program.
 */
bool uprobes_have_links(void);
bool uprobes_exist(void);

/* Sets all of @probes in the file @path_fd, or none. Returns 0 or -errno. */
int uprobes_set(const struct uprobe_programs *programs, int path_fd,
		const struct probe_list *probes, pid_t pid, struct uprobes *ret);
void uprobes_drop(struct uprobes *uprobes);
