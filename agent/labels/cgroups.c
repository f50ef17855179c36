#include "labels/cgroups.h"

#include <string.h>

#include "base/buffer.h"
#include "base/clock.h"
#include "base/hashmap.h"

#define IDLE_TIME (2 * MINUTE)
/* One that the kernel drops looks idle however busy it is. */
#define IDLE_TIME_WHEN_DROPPED (10 * MINUTE)
#define IDLE_TIME_WHEN_CROWDED (30 * SECOND)

struct cgroups {
	struct workloads *workloads;
	struct kernel_filter filter;
	struct hashmap by_id;
	uint64_t own_id;
	struct watch on_change;
};

static void restore(const struct cgroups *cgroups, struct sampled_cgroup *cgroup)
{
	if (cgroup->dropped && !cgroup->forgotten)
		kernel_filter_judge(&cgroups->filter, cgroup->id, CGROUP_SAMPLED);
	cgroup->dropped = false;
}

static void restore_changed(void *context)
{
	const struct cgroups *cgroups = context;
	struct sampled_cgroup *cgroup;
	HASHMAP_EACH(cgroup, &cgroups->by_id)
		if (cgroup->dropped_version != workload_version(cgroup->workload))
			restore(cgroups, cgroup);
	cgroups->on_change.fire(cgroups->on_change.context);
}

int cgroups_new(struct loop *loop, const struct workload_options *options,
		struct kernel_filter filter, uint64_t own_id, struct watch on_change,
		struct cgroups **ret)
{
	CLEANUP(memory_drop) struct cgroups *cgroups = NEW(struct cgroups);
	*cgroups = (struct cgroups){ NULL, filter, HASHMAP_OF(uint64_t), own_id, on_change };
	int err = workloads_new(loop, options, (struct watch){ restore_changed, cgroups },
				&cgroups->workloads);
	if (!err)
		*ret = MOVE(cgroups);
	return err;
}

static void cgroup_free(struct sampled_cgroup *cgroup)
{
	workload_close(cgroup->workload);
	free(cgroup);
}

void cgroups_free(struct cgroups *cgroups)
{
	if (!cgroups)
		return;
	struct sampled_cgroup *cgroup;
	HASHMAP_EACH(cgroup, &cgroups->by_id)
		cgroup_free(cgroup);
	hashmap_drop(&cgroups->by_id);
	workloads_free(cgroups->workloads);
	free(cgroups);
}

const struct workloads *cgroups_workloads(const struct cgroups *cgroups)
{
	return cgroups->workloads;
}

static struct workload *open_workload(const struct cgroups *cgroups,
				      const struct cgroup_record *record)
{
	CLEANUP(buffer_drop) struct buffer path = { 0 };
	for (size_t i = record->nr_names; i--;)
		buffer_format(&path, "/%.*s", CGROUP_NAME_SIZE, record->names[i]);
	return workload_open(cgroups->workloads, path.len ? path.data : "/");
}

void cgroups_add(struct cgroups *cgroups, const struct cgroup_record *record)
{
	uint64_t now = clock_now_ns();
	struct sampled_cgroup *cgroup = hashmap_get(&cgroups->by_id, &record->id);
	if (cgroup) {
		cgroup->seen_ns = now;
		cgroup->forgotten = cgroup->dropped = false;
	} else if (cgroups->by_id.len >= 2ULL * MAX_CGROUPS) {
		kernel_filter_forget(&cgroups->filter, record->id);
	} else {
		cgroup = NEW(struct sampled_cgroup);
		hashmap_put(&cgroups->by_id, &record->id, cgroup);
		*cgroup = (struct sampled_cgroup){ record->id, open_workload(cgroups, record), now,
						   now, record->id == cgroups->own_id };
	}
}

struct sampled_cgroup *cgroups_find(struct cgroups *cgroups, uint64_t id, uint64_t sampled_ns)
{
	struct sampled_cgroup *cgroup = hashmap_get(&cgroups->by_id, &id);
	if (cgroup)
		cgroup->seen_ns = MAX(cgroup->seen_ns, sampled_ns);
	return cgroup;
}

void cgroups_drop(struct cgroups *cgroups, struct sampled_cgroup *cgroup)
{
	if (!cgroup->dropped && !cgroup->forgotten)
		kernel_filter_judge(&cgroups->filter, cgroup->id, CGROUP_DROPPED);
	cgroup->dropped = true;
	cgroup->dropped_version = workload_version(cgroup->workload);
}

void cgroups_restore_all(struct cgroups *cgroups)
{
	struct sampled_cgroup *cgroup;
	HASHMAP_EACH(cgroup, &cgroups->by_id)
		restore(cgroups, cgroup);
}

static uint64_t idle_time(const struct sampled_cgroup *cgroup, bool is_crowded)
{
	if (is_crowded)
		return IDLE_TIME_WHEN_CROWDED;
	return cgroup->dropped ? IDLE_TIME_WHEN_DROPPED : IDLE_TIME;
}

/* In two steps a drain apart, since the counts of the running round may still name it. */
void cgroups_forget_idle(struct cgroups *cgroups, uint64_t now)
{
	bool is_crowded = cgroups->by_id.len > MAX_CGROUPS / 2;
	struct sampled_cgroup *cgroup;
	HASHMAP_EACH(cgroup, &cgroups->by_id) {
		if (now < cgroup->seen_ns + idle_time(cgroup, is_crowded))
			continue;
		if (cgroup->forgotten) {
			cgroup_free(hashmap_remove(&cgroups->by_id, &cgroup->id));
			continue;
		}
		kernel_filter_forget(&cgroups->filter, cgroup->id);
		cgroup->forgotten = true;
	}
}
