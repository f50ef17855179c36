#include "service/privileges.h"

#include <grp.h>
#include <linux/bpf.h>
#include <pwd.h>
#include <seccomp.h>
#include <string.h>
#include <sys/capability.h>
#include <sys/prctl.h>
#include <sys/resource.h>

#include "base/log.h"
#include "base/units.h"
#include "collect/heap/uprobes.h"
#include "collect/host.h"

#define BIT(capability) (1ULL << (capability))
#define ALONE (-1)

static const struct {
	int capability;
	int stand_in; /* A wider one, which stays only where the narrow one was not given. */
} used[] = {
	{ CAP_BPF, CAP_SYS_ADMIN },
	{ CAP_PERFMON, CAP_SYS_ADMIN },
	{ CAP_CHECKPOINT_RESTORE, CAP_SYS_ADMIN },
	{ CAP_DAC_READ_SEARCH, CAP_DAC_OVERRIDE },
	{ CAP_SYS_PTRACE, ALONE },
	{ CAP_SYSLOG, ALONE },
	{ CAP_IPC_LOCK, ALONE },	 /* Perf rings, under a low limit on locked memory. */
	{ CAP_NET_BIND_SERVICE, ALONE }, /* --listen on a low port. */
};

/* Root writes to whatever folder it is given, and runs the indexer as another user. */
#define USED_BY_ROOT                                                                   \
	(BIT(CAP_DAC_OVERRIDE) | BIT(CAP_FOWNER) | BIT(CAP_SETUID) | BIT(CAP_SETGID) | \
	 BIT(CAP_KILL))

static uint64_t used_capabilities(void)
{
	uint64_t set = geteuid() == 0 ? USED_BY_ROOT : 0;
	for (size_t i = 0; i < ARRAY_LEN(used); i++)
		if (host_has_capability(used[i].capability))
			set |= BIT(used[i].capability);
		else if (used[i].stand_in != ALONE)
			set |= BIT(used[i].stand_in);
	return set;
}

/* Of the permitted capabilities, those in @set stay and take effect. No child inherits any. */
static int keep_only(uint64_t set)
{
	struct __user_cap_header_struct header = { _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct words[_LINUX_CAPABILITY_U32S_3];
	if (capget(&header, words))
		return -errno;
	for (size_t i = 0; i < ARRAY_LEN(words); i++) {
		uint32_t kept = words[i].permitted & (uint32_t)(set >> (32 * i));
		words[i] = (struct __user_cap_data_struct){ .effective = kept, .permitted = kept };
	}
	return capset(&header, words) ? -errno : 0;
}

static int find_user(const char *user, uid_t *ret_uid, gid_t *ret_gid)
{
	uint64_t number = 0;
	bool is_number = !parse_count(user, &number) && number < UINT32_MAX;
	const struct passwd *entry = is_number ? getpwuid(number) : getpwnam(user);
	if (!entry && !is_number)
		return log_failure(-ENOENT,
				   "--user: there is no user \"%s\"; create it, or give a number",
				   user);
	*ret_uid = entry ? entry->pw_uid : number;
	*ret_gid = entry ? entry->pw_gid : number;
	return 0;
}

static int become(const char *user)
{
	uid_t uid = 0;
	gid_t gid = 0;
	int err = find_user(user, &uid, &gid);
	if (err || uid == geteuid())
		return err;
	if (prctl(PR_SET_KEEPCAPS, 1) || setgroups(0, NULL) || setresgid(gid, gid, gid) ||
	    setresuid(uid, uid, uid) || keep_only(UINT64_MAX))
		return log_failure(
			-errno,
			"cannot become user %s: %m; start wick as root, with CAP_SETUID and CAP_SETGID, or leave --user out",
			user);
	return 0;
}

/* Before Linux 5.11, BPF maps count against this limit. Only CAP_SYS_RESOURCE lifts it whole. */
static void raise_locked_memory_limit(void)
{
	struct rlimit limit = { RLIM_INFINITY, RLIM_INFINITY };
	if (!setrlimit(RLIMIT_MEMLOCK, &limit) || getrlimit(RLIMIT_MEMLOCK, &limit))
		return;
	limit.rlim_cur = limit.rlim_max;
	setrlimit(RLIMIT_MEMLOCK, &limit);
}

int privileges_reduce(const char *user, bool needs_uprobes, struct event_opener **ret_opener)
{
	raise_locked_memory_limit();
	int err = user ? become(user) : 0;
	if (err)
		return err;
	/* Or root would get everything back by starting a program. */
	if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0))
		err = -errno;
	CLEANUP(event_opener_drop) struct event_opener *opener = NULL;
	if (!err && host_has_capability(CAP_SYS_ADMIN) &&
	    host_sysctl("kernel/perf_event_paranoid", 0) > 2)
		err = event_opener_start(&opener);
	uint64_t kept = used_capabilities();
	if (needs_uprobes && host_has_capability(CAP_SYS_ADMIN) && !uprobes_have_links()) {
		log_info(
			"keeping CAP_SYS_ADMIN, which this kernel asks for the probes of heap profiles");
		kept |= BIT(CAP_SYS_ADMIN);
	}
	err = err ? err : keep_only(kept);
	if (err)
		return log_failure(
			err,
			"cannot drop privileges: %s; allow capset(), prctl() and fork() in the seccomp or security policy",
			strerror(-err));
	*ret_opener = MOVE(opener);
	return 0;
}

static int add_refusals(scmp_filter_ctx filter)
{
	static const int refused[] = {
#ifndef __SANITIZE_ADDRESS__ /* Its leak check traces the process. */
		SCMP_SYS(ptrace),
#endif
		SCMP_SYS(process_vm_writev),
		SCMP_SYS(pidfd_getfd),
	};
	const uint32_t refuse = SCMP_ACT_ERRNO(EPERM);
	/* The kernel reads only the command's low half. */
	int err = seccomp_rule_add(filter, refuse, SCMP_SYS(bpf), 1,
				   SCMP_A0(SCMP_CMP_MASKED_EQ, UINT32_MAX, BPF_PROG_LOAD));
	for (size_t i = 0; i < ARRAY_LEN(refused) && !err; i++)
		err = seccomp_rule_add(filter, refuse, refused[i], 0);
	return err;
}

void privileges_seal(void)
{
	scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ALLOW);
	int err = filter ? add_refusals(filter) : -ENOMEM;
	err = err ? err : seccomp_attr_set(filter, SCMP_FLTATR_CTL_TSYNC, 1);
	err = err ? err : seccomp_load(filter);
	seccomp_release(filter);
	if (err)
		log_warning(
			"cannot load the agent's seccomp filter: %s; allow seccomp() in the security policy",
			strerror(-err));
}
