#include "collect/triggers/wait_states.h"

#include <sys/stat.h>
#include <sys/syscall.h>

/* Newer than some headers, and the same on every architecture. */
enum {
	CALL_IO_URING_ENTER = 426,
	CALL_CLONE3 = 435,
	CALL_EPOLL_PWAIT2 = 441,
	CALL_FUTEX_WAITV = 449,
	CALL_FUTEX_WAIT = 455,
};

const char *const wait_state_names[] = {
	[STATE_RUNNABLE] = "runnable", [STATE_THROTTLED] = "throttled", [STATE_SLEEP] = "sleep",
	[STATE_DISK] = "disk",	       [STATE_NETWORK] = "network",	[STATE_PIPE] = "pipe",
	[STATE_LOCK] = "lock",	       [STATE_CONDITION] = "condition", [STATE_POLL] = "poll",
	[STATE_CHILD] = "child",       [STATE_STOPPED] = "stopped",	[STATE_KERNEL] = "kernel",
	[STATE_OTHER] = "other",       [NR_WAIT_STATES] = NULL,
};

static enum wait_state state_by_file(union wait_facts facts)
{
	switch (facts.file_type ? (facts.file_type - 1) << 12 : -1) {
	case S_IFSOCK:
		return STATE_NETWORK;
	case S_IFIFO:
		return STATE_PIPE;
	case S_IFREG:
	case S_IFDIR:
	case S_IFBLK:
		return STATE_DISK;
	case 0: /* eventfd, timerfd, inotify and their like. */
		return STATE_POLL;
	default:
		return STATE_OTHER;
	}
}

static enum wait_state state_by_call(union wait_facts facts)
{
	switch (facts.system_call) {
#ifdef __x86_64__
	case SYS_pause:
#endif
	case SYS_nanosleep:
	case SYS_clock_nanosleep:
	case SYS_rt_sigsuspend:
	case SYS_rt_sigtimedwait:
		return STATE_SLEEP;
#ifdef __x86_64__
	case SYS_poll:
	case SYS_select:
	case SYS_epoll_wait:
#endif
	case SYS_ppoll:
	case SYS_pselect6:
	case SYS_epoll_pwait:
	case CALL_EPOLL_PWAIT2:
	case CALL_IO_URING_ENTER:
		return STATE_POLL;
#ifdef __x86_64__
	case SYS_vfork:
#endif
	case SYS_clone:
	case CALL_CLONE3:
	case SYS_wait4:
	case SYS_waitid:
		return STATE_CHILD;
	case SYS_futex:
		return facts.looks_like_lock ? STATE_LOCK : STATE_CONDITION;
	case CALL_FUTEX_WAITV:
	case CALL_FUTEX_WAIT:
		return STATE_CONDITION;
	case SYS_flock:
	case SYS_fcntl:
	case SYS_semop:
	case SYS_semtimedop:
		return STATE_LOCK;
	case SYS_sync:
	case SYS_syncfs:
	case SYS_msync:
	case SYS_io_getevents:
		return STATE_DISK;
	case SYS_msgrcv:
	case SYS_msgsnd:
	case SYS_mq_timedreceive:
	case SYS_mq_timedsend:
		return STATE_PIPE;
	case SYS_read:
	case SYS_write:
	case SYS_readv:
	case SYS_writev:
	case SYS_pread64:
	case SYS_pwrite64:
	case SYS_preadv:
	case SYS_pwritev:
	case SYS_preadv2:
	case SYS_pwritev2:
	case SYS_sendfile:
	case SYS_splice:
	case SYS_copy_file_range:
	case SYS_fsync:
	case SYS_fdatasync:
	case SYS_sync_file_range:
	case SYS_fallocate:
	case SYS_getdents64:
	case SYS_accept:
	case SYS_accept4:
	case SYS_connect:
	case SYS_recvfrom:
	case SYS_recvmsg:
	case SYS_recvmmsg:
	case SYS_sendto:
	case SYS_sendmsg:
	case SYS_sendmmsg:
		return state_by_file(facts);
	default:
		return STATE_OTHER;
	}
}

enum wait_state wait_state_of(union wait_facts facts)
{
	enum wait_state state = state_by_call(facts);
	switch (facts.kind) {
	case WAIT_RUNNABLE:
		return STATE_RUNNABLE;
	case WAIT_THROTTLED:
		return STATE_THROTTLED;
	case WAIT_STOPPED:
		return STATE_STOPPED;
	case WAIT_IO: /* io_uring claims it for a wait on any kind of file. */
		return facts.system_call == CALL_IO_URING_ENTER ? state : STATE_DISK;
	case WAIT_UNINTERRUPTIBLE:
		return state == STATE_DISK || state == STATE_CHILD ? state : STATE_KERNEL;
	default:
		return state;
	}
}

bool wait_is_on_futex(union wait_facts facts)
{
	enum wait_state state = wait_state_of(facts);
	return state == STATE_CONDITION || (state == STATE_LOCK && facts.system_call == SYS_futex);
}

/* Whether a thread that has nothing to do would be in this state. */
static bool may_be_idle(enum wait_state state)
{
	return state == STATE_SLEEP || state == STATE_NETWORK || state == STATE_PIPE ||
	       state == STATE_CONDITION || state == STATE_POLL || state == STATE_CHILD ||
	       state == STATE_OTHER;
}

bool wait_state_is_wanted(enum wait_state state, bool slept_through,
			  const struct sampling_options *options)
{
	return !(options->skipped_states >> state & 1) &&
	       !(options->skips_idle_threads && slept_through && may_be_idle(state));
}
