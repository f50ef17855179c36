#include "binary/indexer/sandbox.h"

#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <seccomp.h>
#include <signal.h>
#include <stdbool.h>
#include <sys/capability.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/file.h"
#include "binary/indexer/protocol.h"

/* Above every range that distributions and container runtimes hand out. */
#define OWN_USER 2147483000
#define NOBODY 65534 /* In a user namespace that maps only the usual 16 bits. */

static void lower_limit(int resource, rlim_t soft, rlim_t hard)
{
	struct rlimit limit;
	if (getrlimit(resource, &limit))
		return;
	limit = (struct rlimit){ MIN(soft, limit.rlim_max), MIN(hard, limit.rlim_max) };
	setrlimit(resource, &limit);
}

void sandbox_set_limits(uint64_t max_file_size)
{
	lower_limit(RLIMIT_DATA, INDEXER_MEMORY_LIMIT, INDEXER_MEMORY_LIMIT);
	lower_limit(RLIMIT_STACK, 8 * MIB, 8 * MIB);
	lower_limit(RLIMIT_CPU, INDEXER_CPU_SECONDS, INDEXER_CPU_SECONDS + 1);
	lower_limit(RLIMIT_FSIZE, max_file_size, max_file_size);
	lower_limit(RLIMIT_CORE, 0, 0);

	/* Where memory runs out, the kernel should end this process and no other. */
	int fd = open("/proc/self/oom_score_adj", O_WRONLY | O_CLOEXEC);
	if (fd >= 0) {
		(void)file_write_all(fd, "1000", 4);
		close(fd);
	}
}

static bool become(uid_t id)
{
	return !setresgid(id, id, id) && !setresuid(id, id, id);
}

static bool drop_privileges(void)
{
	/* Without CAP_SETUID the user stays, and the filter is what keeps its files safe. */
	(void)setgroups(0, NULL);
	if (!become(OWN_USER))
		(void)become(NOBODY);
	cap_t none = cap_init();
	bool dropped = none && !cap_set_proc(none);
	cap_free(none);
	return dropped && !prctl(PR_SET_DUMPABLE, 0);
}

static int add_rules(scmp_filter_ctx filter)
{
	static const int allowed[] = {
		SCMP_SYS(read),
		SCMP_SYS(pread64),
		SCMP_SYS(write),
		SCMP_SYS(pwrite64),
		SCMP_SYS(lseek),
		SCMP_SYS(fstat),
		SCMP_SYS(brk),
		SCMP_SYS(munmap),
		SCMP_SYS(mremap),
		SCMP_SYS(futex),
		SCMP_SYS(exit),
		SCMP_SYS(exit_group),
		SCMP_SYS(rt_sigreturn),
		SCMP_SYS(sysinfo),
		SCMP_SYS(clock_gettime),
		SCMP_SYS(rt_sigprocmask),
		SCMP_SYS(restart_syscall),
	};
	/* Private and not executable, so that RLIMIT_DATA counts all that can be written. */
	const struct scmp_arg_cmp plain_mapping[] = {
		SCMP_A2(SCMP_CMP_MASKED_EQ, PROT_EXEC, 0),
		SCMP_A3(SCMP_CMP_MASKED_EQ, MAP_SHARED | MAP_GROWSDOWN | MAP_HUGETLB, 0),
	};
	const struct {
		int call;
		struct scmp_arg_cmp only_if;
	} narrowed[] = {
		{ SCMP_SYS(madvise), SCMP_A2(SCMP_CMP_EQ, MADV_DONTNEED) },
		{ SCMP_SYS(fcntl), SCMP_A1(SCMP_CMP_EQ, F_GETFD) },
		{ SCMP_SYS(fcntl), SCMP_A1(SCMP_CMP_EQ, F_GETFL) },
		{ SCMP_SYS(newfstatat), SCMP_A3(SCMP_CMP_EQ, AT_EMPTY_PATH) }, /* glibc's fstat() */
	};
	int err = seccomp_rule_add_array(filter, SCMP_ACT_ALLOW, SCMP_SYS(mmap), 2, plain_mapping);
	for (size_t i = 0; i < ARRAY_LEN(allowed) && !err; i++)
		err = seccomp_rule_add(filter, SCMP_ACT_ALLOW, allowed[i], 0);
	for (size_t i = 0; i < ARRAY_LEN(narrowed) && !err; i++)
		err = seccomp_rule_add_array(filter, SCMP_ACT_ALLOW, narrowed[i].call, 1,
					     &narrowed[i].only_if);
	return err;
}

static bool load_filter(void)
{
	/* An error rather than death, since C libraries differ in what they try on their own. */
	scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ERRNO(EPERM));
	int err = filter ? add_rules(filter) : -ENOMEM;
	if (!err)
		err = seccomp_load(filter);
	seccomp_release(filter);
	errno = -err;
	return !err;
}

const char *sandbox_enter(void)
{
	pid_t parent = getppid();
	if (!drop_privileges())
		return "drop its privileges";
	/* A change of user clears this, so it comes after. */
	if (prctl(PR_SET_PDEATHSIG, SIGKILL) || getppid() != parent)
		return "tie itself to the agent";

	(void)signal(SIGHUP, SIG_IGN); /* A reload that is sent to the whole service. */
	sigset_t none;
	sigemptyset(&none);
	sigprocmask(SIG_SETMASK, &none, NULL);
	(void)signal(SIGXFSZ, SIG_IGN);
	(void)signal(SIGXCPU, SIG_DFL);
	return load_filter() ? NULL : "load its seccomp filter";
}
