/* Calls and time, by system call and stack. */
#include <seccomp.h>

#include "collect/triggers/probes.h"

#ifdef __aarch64__
#define NARROW_ARCH SCMP_ARCH_ARM
#else
#define NARROW_ARCH SCMP_ARCH_X86
#endif

static int prepare(struct trigger_context *context)
{
	set_call_budget(context);
	return bpf_map__set_max_entries(context->bpf->maps.calling_threads,
					thread_table_size(context));
}

static void detach(struct trigger_context *context)
{
	empty_table(bpf_map__fd(context->bpf->maps.calling_threads));
}

static struct short_text syscall_name(uint64_t tag)
{
	int number = (int)(uint32_t)tag;
	uint32_t arch = tag & SYSCALL_32_BIT ? NARROW_ARCH : SCMP_ARCH_NATIVE;
	/* libseccomp has names of its own for negative numbers. */
	CLEANUP(memory_drop)
	char *name = number < 0 ? NULL : seccomp_syscall_resolve_num_arch(arch, number);
	struct short_text text;
	if (name)
		(void)snprintf(text.text, sizeof(text.text), "%s", name);
	else
		(void)snprintf(text.text, sizeof(text.text), "syscall_%d", number);
	return text;
}

static void finish(struct trigger_context *context, struct window *window)
{
	state_call_period(window, PROFILE_SYSCALL);
}

const struct trigger syscall_trigger = {
	/* The start of a call comes last, so that its end is never missed. */
	.programs =
		(const char *const[]){ "forget_caller", "sample_syscall", "start_syscall", NULL },
	.maps = (const char *const[]){ "calling_threads", "bystanders", NULL },
	.nr_slots = 1,
	.needs_targets = true,
	.rate = CALL_RATE,
	.prepare = prepare,
	.detach = detach,
	.finish_window = finish,
	.label = "syscall",
	.label_text = syscall_name,
	.method = "sys_enter and sys_exit",
};
