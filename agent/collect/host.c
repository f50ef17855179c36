#include "collect/host.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <inttypes.h>
#include <string.h>
#include <sys/capability.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/utsname.h>

#include "base/cleanup.h"
#include "base/file.h"
#include "base/log.h"

#define KERNEL_BTF "/sys/kernel/btf/vmlinux"
#define INITIAL_USER_NAMESPACE 0xeffffffdU
#define LOCKDOWN_MESSAGE \
	"the kernel is locked down for confidentiality, which forbids sampling; boot with lockdown=integrity"

long host_sysctl(const char *name, long fallback)
{
	char path[128];
	(void)snprintf(path, sizeof(path), "/proc/sys/%s", name);
	CLEANUP(buffer_drop) struct buffer text = { 0 };
	return file_read(path, KIB, &text) ? fallback : strtol(text.data, NULL, 10);
}

bool host_has_capability(int capability)
{
	cap_t capabilities = cap_get_proc();
	cap_flag_value_t value = CAP_CLEAR;
	if (capabilities)
		cap_get_flag(capabilities, capability, CAP_EFFECTIVE, &value);
	cap_free(capabilities);
	return value == CAP_SET;
}

int host_check_proc(void)
{
	char self[16] = { 0 };
	if (readlink("/proc/self", self, sizeof(self) - 1) > 0 &&
	    strtol(self, NULL, 10) == getpid())
		return 0;
	return log_failure(
		-ENOENT,
		"/proc is missing, or belongs to another PID namespace; mount one for this namespace, as `unshare --mount-proc` does");
}

int host_check_privilege(void)
{
	bool is_admin = host_has_capability(CAP_SYS_ADMIN);
	bool has_bpf = is_admin || host_has_capability(CAP_BPF);
	bool has_perfmon = is_admin || host_has_capability(CAP_PERFMON);
	if (!has_bpf && !has_perfmon)
		return log_failure(
			-EPERM,
			"sampling needs privilege; run wick with sudo, or give it CAP_BPF and CAP_PERFMON");
	if (!has_bpf || !has_perfmon)
		return log_failure(-EPERM,
				   "sampling needs %s; add that capability, or run wick with sudo",
				   has_bpf ? "CAP_PERFMON" : "CAP_BPF");
	struct stat user_namespace;
	if (!stat("/proc/self/ns/user", &user_namespace) &&
	    user_namespace.st_ino != INITIAL_USER_NAMESPACE)
		return log_failure(
			-EPERM,
			"privilege inside a user namespace is not enough for BPF; run wick outside it, in a container that is not rootless");
	return 0;
}

int host_check_btf(void)
{
	struct stat info;
	if (!stat(KERNEL_BTF, &info) && info.st_size > 0)
		return 0;
	return log_failure(-ENOENT,
			   "the kernel's type information (BTF) is not at " KERNEL_BTF
			   "; mount /sys, or use a kernel built with CONFIG_DEBUG_INFO_BTF=y");
}

int host_check_lockdown(void)
{
	CLEANUP(buffer_drop) struct buffer modes = { 0 };
	if (file_read("/sys/kernel/security/lockdown", KIB, &modes) ||
	    !strstr(modes.data, "[confidentiality]"))
		return 0;
	return log_failure(-EPERM, LOCKDOWN_MESSAGE);
}

int host_check_frequency(uint64_t frequency)
{
	long limit = host_sysctl("kernel/perf_event_max_sample_rate", LONG_MAX);
	if (frequency <= (uint64_t)limit)
		return 0;
	return log_failure(
		-ERANGE,
		"%" PRIu64
		" Hz is above this kernel's limit of %ld; lower --frequency, or raise kernel.perf_event_max_sample_rate",
		frequency, limit);
}

static bool is_memlock_limited(void)
{
	struct rlimit limit;
	return !getrlimit(RLIMIT_MEMLOCK, &limit) && limit.rlim_cur != RLIM_INFINITY;
}

/* libbpf's own probe goes by the verifier's wording, which newer kernels have changed. */
static bool allows_reader(enum bpf_func_id helper)
{
	const struct bpf_insn read_a_word[] = {
		{ .code = BPF_ALU64 | BPF_MOV | BPF_X,
		  .dst_reg = BPF_REG_1,
		  .src_reg = BPF_REG_10 },
		{ .code = BPF_ALU64 | BPF_ADD, .dst_reg = BPF_REG_1, .imm = -8 },
		{ .code = BPF_ALU64 | BPF_MOV | BPF_K, .dst_reg = BPF_REG_2, .imm = 8 },
		{ .code = BPF_ALU64 | BPF_MOV | BPF_K, .dst_reg = BPF_REG_3 },
		{ .code = BPF_JMP | BPF_CALL, .imm = helper },
		{ .code = BPF_JMP | BPF_EXIT },
	};
	CLEANUP(fd_drop)
	int fd = bpf_prog_load(BPF_PROG_TYPE_PERF_EVENT, NULL, "GPL", read_a_word,
			       ARRAY_LEN(read_a_word), NULL);
	return fd >= 0;
}

int host_explain_load_failure(int err)
{
	if (err == -ENOMEM)
		return log_failure(
			err,
			"the kernel has no memory for wick's tables; raise the memory limit, or lower --table-memory and --buffer-size");
	bool loads_at_all = libbpf_probe_bpf_prog_type(BPF_PROG_TYPE_PERF_EVENT, NULL) == 1;
	if (err == -EPERM && loads_at_all && is_memlock_limited())
		return log_failure(
			err,
			"the limit on locked memory is too low for wick's tables; raise it with `ulimit -l unlimited` or LimitMEMLOCK=infinity, or add CAP_SYS_RESOURCE");
	if (!loads_at_all)
		return log_failure(
			err,
			"the kernel refuses to load BPF programs (%s); allow the bpf() system call in the seccomp or security policy, and check `ulimit -l`",
			strerror(-err));
	/* Lockdown hides this helper, also where its file in /sys cannot be seen. */
	if (allows_reader(BPF_FUNC_probe_read_user) && !allows_reader(BPF_FUNC_probe_read_kernel))
		return log_failure(err, LOCKDOWN_MESSAGE);
	struct utsname system;
	uname(&system);
	return log_failure(
		err,
		"Linux %s did not accept wick's BPF programs (%s); wick needs 5.10 or later, and on those this is a bug: please report it with the output of --log-level debug",
		system.release, strerror(-err));
}

int host_explain_event_failure(int err)
{
	long paranoia = host_sysctl("kernel/perf_event_paranoid", 0);
	if (err == -EACCES && paranoia > 2 && !host_has_capability(CAP_SYS_ADMIN))
		return log_failure(
			err,
			"kernel.perf_event_paranoid is %ld, which keeps perf events to CAP_SYS_ADMIN; add that capability, or set it to 2",
			paranoia);
	if (err == -EMFILE)
		return log_failure(
			err,
			"too few file descriptors for one perf event on each CPU; raise `ulimit -n`");
	return log_failure(
		err,
		"cannot open a perf event (%s); allow perf_event_open() in the seccomp or security policy, on a kernel with CONFIG_PERF_EVENTS",
		strerror(-err));
}
