#include "labels/cgroups.h"

#include "base/clock.h"
#include "check.h"

#define CGROUP_ID 77

static void ignore_change(void *context)
{
}

/* With no maps behind it, the filter still counts what it tells the kernel. */
static struct cgroups *one_cgroup(struct loop *loop, struct control *control)
{
	struct cgroups *cgroups;
	assert_int_equal(cgroups_new(loop, &(struct workload_options){ check_scratch_dir() },
				     (struct kernel_filter){ -1, -1, control }, 1,
				     (struct watch){ ignore_change }, &cgroups),
			 0);
	cgroups_add(cgroups, &(struct cgroup_record){
				     .id = CGROUP_ID, .nr_names = 1, .names = { "a.service" } });
	return cgroups;
}

static const struct idle_case {
	const char *name;
	bool is_dropped;
	uint64_t idle_ns;
} idle_cases[] = {
	{ "sampled", false, 2 * MINUTE },
	{ "dropped", true, 10 * MINUTE },
};

TEST_EACH(the_kernel_forgets_an_idle_cgroup_a_drain_before_the_agent, const struct idle_case *row,
	  idle_cases)
{
	CLEANUP(loop_drop) struct loop *loop = NULL;
	assert_int_equal(loop_new(&loop), 0);
	struct control control = { 0 };
	struct cgroups *cgroups = one_cgroup(loop, &control);
	uint64_t sampled_ns = clock_now_ns() + MINUTE;
	struct sampled_cgroup *cgroup = cgroups_find(cgroups, CGROUP_ID, sampled_ns);
	if (row->is_dropped)
		cgroups_drop(cgroups, cgroup);

	cgroups_forget_idle(cgroups, sampled_ns - SECOND);
	cgroups_forget_idle(cgroups, sampled_ns + row->idle_ns - 1);
	assert_int_equal(control.nr_map_changes, row->is_dropped);
	cgroups_forget_idle(cgroups, sampled_ns + row->idle_ns);
	assert_int_equal(control.nr_map_changes, row->is_dropped + 1);
	assert_ptr_equal(cgroups_find(cgroups, CGROUP_ID, 0), cgroup);
	cgroups_forget_idle(cgroups, sampled_ns + row->idle_ns);
	assert_null(cgroups_find(cgroups, CGROUP_ID, 0));
	cgroups_free(cgroups);
}
