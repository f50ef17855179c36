#include "collect/hazards.h"

#include <bpf/btf.h>

#include "check.h"

static struct btf *types_with(const char *structure, const char *member, const char *type_name)
{
	struct btf *types = btf__new_empty();
	int type = btf__add_typedef(types, type_name, btf__add_int(types, "int", 4, 0));
	btf__add_struct(types, structure, 4);
	btf__add_field(types, member, type, 0, 0);
	return types;
}

static struct btf *old_types(void)
{
	struct btf *types = types_with("bpf_ringbuf", "spinlock", "spinlock_t");
	btf__add_func(types, "__check_object_size", BTF_FUNC_STATIC, btf__add_func_proto(types, 0));
	return types;
}

static struct btf *raw_ring(void)
{
	return types_with("bpf_ringbuf", "spinlock", "raw_spinlock_t");
}

static struct btf *guarded_maps(void)
{
	return types_with("bpf_htab", "map_locked", "counters");
}

static struct btf *no_types(void)
{
	return NULL;
}

#define COPY HAZARD_USER_COPY
#define RING HAZARD_SLEEPING_RING
#define NMI HAZARD_MAP_LOCK_IN_NMI

static const struct kernel_case {
	const char *name;
	enum hazard hazard;
	bool is_in;
	struct kernel_identity kernel;
} kernels[] = {
	{ "before the check took a lock", COPY, false, { "5.18.19" } },
	{ "the first that did", COPY, true, { "5.19.0-rc1" } },
	{ "one short of a backport", COPY, true, { "6.1.35" } },
	{ "that backport", COPY, false, { "6.1.36" } },
	{ "a series that had none", COPY, true, { "6.2.16-300.fc38.x86_64" } },
	{ "one short of the other", COPY, true, { "6.3.9-arch1-1" } },
	{ "the other backport", COPY, false, { "6.3.10" } },
	{ "two numbers", COPY, false, { "6.4" } },
	{ "a long series", COPY, false, { "6.1.1000" } },
	{ "Amazon's", COPY, true, { "6.1.25-37.47.amzn2023.x86_64" } },
	{ "an old Debian", COPY, true, { "6.1.0-7-amd64", "#1 SMP Debian 6.1.20-1 (2023-03-19)" } },
	{ "a new Debian",
	  COPY,
	  false,
	  { "6.1.0-13-amd64", "#1 SMP Debian 6.1.55-1 (2023-09-29)" } },
	{ "a version with an epoch",
	  COPY,
	  false,
	  { "6.1.0-rpi7-rpi-v8", "#1 SMP PREEMPT Debian 1:6.1.63-1+rpt1 (2023-11-24)" } },
	{ "a version of another series", COPY, true, { "6.2.0", "#1 SMP Debian 12.2.0-14" } },
	{ "a new Ubuntu",
	  COPY,
	  false,
	  { "6.1.0-1036-oem", NULL, "Ubuntu 6.1.0-1036.36-oem 6.1.73\n" } },
	{ "built without hardening", COPY, false, { "6.2.0", .load_types = raw_ring } },
	{ "types that cannot be read", COPY, true, { "6.2.0", .load_types = no_types } },
	{ "booted without",
	  COPY,
	  false,
	  { "6.2.0", .command_line = "ro hardened_usercopy=off\n" } },
	{ "and then with",
	  COPY,
	  true,
	  { "6.2.0", .command_line = "hardened_usercopy=0 hardened_usercopy=on" } },
	{ "words for init",
	  COPY,
	  true,
	  { "6.2.0", .command_line = "ro -- hardened_usercopy=off" } },

	{ "an ordinary kernel", RING, false, { "6.6.1", "#1 SMP PREEMPT_DYNAMIC" } },
	{ "a real-time kernel", RING, true, { "6.6.1-rt1", "#1 SMP PREEMPT_RT" } },
	{ "one with a backport",
	  RING,
	  false,
	  { "5.14.0", "#1 PREEMPT_RT", .load_types = raw_ring } },
	{ "a new one", RING, false, { "6.15.4", "#1 SMP PREEMPT_RT" } },

	{ "maps with no guard", NMI, true, { "5.10.0-26-amd64" } },
	{ "a vendor's guard", NMI, false, { "5.10.134", .load_types = guarded_maps } },
	{ "the first with one", NMI, false, { "5.11.0" } },
};

TEST_EACH(only_kernels_that_have_the_bug_are_refused, const struct kernel_case *row, kernels)
{
	const struct kernel_identity *given = &row->kernel;
	struct kernel_identity kernel = { given->release, given->version ?: "#1 SMP",
					  given->signature ?: "", given->command_line ?: "",
					  given->load_types ?: old_types };
	assert_int_equal(hazard_is_in(row->hazard, &kernel), row->is_in);
}
