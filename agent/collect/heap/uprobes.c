#include "collect/heap/uprobes.h"

#include <bpf/bpf.h>
#include <linux/perf_event.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>

#include "base/cleanup.h"
#include "base/file.h"
#include "collect/event_names.h"

#define UPROBE_TYPE_FILE EVENT_DEVICES "/uprobe/type"

/* What BPF_LINK_CREATE takes for this kind of link. */
struct link_request {
	uint32_t program_fd, target_fd, attach_type, link_flags;
	uint64_t path, offsets, counter_offsets, cookies;
	uint32_t nr_offsets, flags, pid, unused;
};

static int create_link(int program_fd, const char *path, const uint64_t *offsets, size_t len,
		       pid_t pid)
{
	struct link_request request = {
		.program_fd = program_fd,
		.attach_type = ATTACH_UPROBE_LINK,
		.path = (uintptr_t)path,
		.offsets = (uintptr_t)offsets,
		.nr_offsets = len,
		.pid = pid,
	};
	int fd = (int)syscall(SYS_bpf, BPF_LINK_CREATE, &request, sizeof(request));
	return fd < 0 ? -errno : fd;
}

bool uprobes_have_links(void)
{
	const struct bpf_insn return_zero[] = {
		{ .code = BPF_ALU64 | BPF_MOV | BPF_K, .dst_reg = BPF_REG_0 },
		{ .code = BPF_JMP | BPF_EXIT },
	};
	LIBBPF_OPTS(bpf_prog_load_opts, options, .expected_attach_type = ATTACH_UPROBE_LINK);
	CLEANUP(fd_drop)
	int fd = bpf_prog_load(BPF_PROG_TYPE_KPROBE, NULL, "GPL", return_zero,
			       ARRAY_LEN(return_zero), &options);
	/*
	 * A folder is refused with EBADF. The first kernels with these links took a pid for one
	 * thread; the change that made it a process also began to refuse a negative one.
	 */
	const uint64_t offset = 0;
	return fd >= 0 && create_link(fd, "/", &offset, 1, 0) == -EBADF &&
	       create_link(fd, "/", &offset, 1, -1) == -EINVAL;
}

static int uprobe_event_type(void)
{
	CLEANUP(buffer_drop) struct buffer text = { 0 };
	int err = file_read(UPROBE_TYPE_FILE, KIB, &text);
	return err ? err : (int)strtol(text.data, NULL, 10);
}

bool uprobes_exist(void)
{
	return uprobe_event_type() >= 0;
}

/* Though the event is one thread's, its program runs for all that share the address space. */
static int open_event(int program_fd, const char *path, uint64_t offset, pid_t pid)
{
	struct perf_event_attr attributes = {
		.size = sizeof(attributes),
		.type = uprobe_event_type(),
		.uprobe_path = (uintptr_t)path,
		.probe_offset = offset,
	};
	CLEANUP(fd_drop)
	int fd = (int)syscall(SYS_perf_event_open, &attributes, pid, -1, -1, PERF_FLAG_FD_CLOEXEC);
	if (fd < 0 || ioctl(fd, PERF_EVENT_IOC_SET_BPF, program_fd))
		return -errno;
	return fd_move(&fd);
}

static int set_role(const struct uprobe_programs *programs, const char *path,
		    const struct probe_list *probes, enum probe_role role, pid_t pid,
		    struct uprobes *out)
{
	CLEANUP(vec_drop) VEC(uint64_t) offsets = { 0 };
	VEC_EACH(probe, probes)
		if (probe->role == role)
			vec_push(&offsets, probe->offset);
	for (size_t i = 0; i < offsets.len; i += programs->by_links ? offsets.len : 1) {
		int fd = programs->by_links
				 ? create_link(programs->fds[role], path, offsets.items,
					       offsets.len, pid)
				 : open_event(programs->fds[role], path, offsets.items[i], pid);
		if (fd < 0)
			return fd;
		vec_push(&out->fds, fd);
	}
	return 0;
}

int uprobes_set(const struct uprobe_programs *programs, int path_fd,
		const struct probe_list *probes, pid_t pid, struct uprobes *ret)
{
	/* An allocation is seen only while its return and its freeing would be. */
	static const enum probe_role order[NR_PROBE_ROLES] = {
		PROBE_FREE,   PROBE_RETURN,   PROBE_HAND_OVER,	    PROBE_REALLOC,
		PROBE_CALLOC, PROBE_MEMALIGN, PROBE_POSIX_MEMALIGN, PROBE_MALLOC,
	};
	struct fd_path path = fd_path(path_fd);
	CLEANUP(uprobes_drop) struct uprobes uprobes = { 0 };
	for (size_t i = 0; i < ARRAY_LEN(order); i++) {
		int err = set_role(programs, path.text, probes, order[i], pid, &uprobes);
		if (err)
			return err;
	}
	*ret = uprobes;
	uprobes = (struct uprobes){ 0 };
	return 0;
}

void uprobes_drop(struct uprobes *uprobes)
{
	while (uprobes->fds.len)
		close(uprobes->fds.items[--uprobes->fds.len]);
	vec_free(&uprobes->fds);
}
