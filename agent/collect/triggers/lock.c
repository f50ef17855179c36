/* Who waited for a lock, and who held it meanwhile. */
#include "base/log.h"
#include "collect/triggers/futex_names.h"
#include "collect/triggers/probes.h"

#define MAX_TRACING_FRAMES 6

static int prepare(struct trigger_context *context)
{
	struct sampler_bpf *bpf = context->bpf;
	set_call_budget(context);
	if (libbpf_find_vmlinux_btf_id("contention_end", BPF_TRACE_RAW_TP) < 0) {
		log_info(
			"this kernel has no tracepoints for its own locks (Linux 5.19 added them), so the lock profile has only those of programs");
		bpf_program__set_autoload(bpf->progs.start_kernel_lock, false);
		bpf_program__set_autoload(bpf->progs.sample_kernel_lock, false);
	}
	bpf_map__set_max_entries(bpf->maps.futex_debts, thread_table_size(context));
	return bpf_map__set_max_entries(bpf->maps.lock_waits, thread_table_size(context));
}

static void detach(struct trigger_context *context)
{
	empty_table(bpf_map__fd(context->bpf->maps.lock_waits));
	empty_table(bpf_map__fd(context->bpf->maps.futex_debts));
}

static bool is_contention(const struct sampling_options *options, const struct profile *profile,
			  uint32_t stack, uint64_t *tag)
{
	return *tag > LOCK_UNKNOWN_FUTEX || futex_is_lock(profile, stack, *tag == LOCK_FUTEX);
}

/* A kernel lock's stack is taken from inside its tracepoint. */
static size_t trim(const struct profile *profile, const uint32_t *stack, size_t len)
{
	static const char *const tracing[] = { "bpf_trace_", "traceiter_", "bpf_prog_",
					       "sample_kernel_lock", NULL };
	size_t nr_own = 0;
	for (size_t i = 0; i + 1 < len && i < MAX_TRACING_FRAMES &&
			   profile_is_kernel(profile, profile_location(profile, stack[i]));
	     i++)
		nr_own = location_has_name_with(profile, stack[i], tracing) ? i + 1 : nr_own;
	return nr_own;
}

static struct short_text kind_text(uint64_t tag)
{
	static const struct short_text texts[] = {
		[LOCK_FUTEX] = { "user" },
		[LOCK_UNKNOWN_FUTEX] = { "user" },
		[LOCK_KERNEL_MUTEX] = { "kernel_mutex" },
		[LOCK_KERNEL_READ] = { "kernel_read" },
		[LOCK_KERNEL_WRITE] = { "kernel_write" },
		[LOCK_KERNEL_OTHER] = { "kernel_other" },
	};
	return texts[MIN(tag, LOCK_KERNEL_OTHER)];
}

static void finish(struct trigger_context *context, struct window *window)
{
	state_call_period(window, PROFILE_LOCK);
	state_call_period(window, PROFILE_HOLDER);
}

const struct trigger lock_trigger = {
	/* The start of a wait comes last, so that its end is never missed. */
	.programs = (const char *const[]){ "sample_futex", "start_futex", "sample_kernel_lock",
					   "start_kernel_lock", NULL },
	.maps = (const char *const[]){ "lock_waits", "futex_debts", NULL },
	.nr_slots = 2,
	.rate = CALL_RATE,
	.prepare = prepare,
	.detach = detach,
	.finish_window = finish,
	.trim = trim,
	.classify = is_contention,
	.label = "lock",
	.label_text = kind_text,
	.method = "futex calls and the kernel's lock tracepoints",
};

/* The programs above count this type too, and --profile never gives one without the other. */
const struct trigger holder_trigger = {
	.nr_slots = 1,
	.attaches_itself = true,
	.classify = is_contention,
	.method = "futex calls",
};
