#include "labels/workload.h"

#include <sys/queue.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/workers.h"
#include "labels/describe.h"
#include "labels/kubernetes/cluster.h"
#include "labels/runtimes/runtimes.h"

/* A runtime may write its files a moment after it has made the cgroup. */
#define FIRST_RETRY_NS (50 * MILLISECOND)
#define READING_PATIENCE_NS (2 * SECOND)
/* After that the workload goes by what is known, and the search goes on for a slow host's sake. */
#define MAX_READINGS 10
#define READINGS_BEFORE_TELLING 6
/* A pod's status soon has a new container's id, but never a sandbox's or a nested one's. */
#define STATUS_PATIENCE_NS (20 * SECOND)

struct workloads {
	struct loop *loop;
	struct workers *readers;
	struct cluster *cluster; /* NULL outside one. */
	char *host_root;
	struct watch on_change, timer;
	LIST_HEAD(, workload) open;
	int explained_err; /* The last reason given for a lack of files. */
};

struct workload {
	struct workloads *owner;
	LIST_ENTRY(workload) link;
	struct cgroup_path cgroup;
	struct label_list local; /* From the path and the host's files. */
	struct pod_copy told;
	struct label_list labels;
	enum workload_state state;
	uint64_t version, opened_ns;

	bool lacks_files;
	unsigned nr_readings;
	struct reading *reading;  /* On a worker now, */
	uint64_t next_reading_ns; /* or due then, unless zero. */
};

struct reading {
	struct job job;
	struct workload *workload; /* NULL once that is closed. Not for the worker. */
	char *host_root;
	struct cgroup_path cgroup;
	struct label_list labels;
	int err;
};

static bool same_labels(const struct label_list *a, const struct label_list *b)
{
	for (size_t i = 0; a->len == b->len && i < a->len; i++)
		if (strcmp(a->items[i].name, b->items[i].name) != 0 ||
		    strcmp(a->items[i].value, b->items[i].value) != 0)
			return false;
	return a->len == b->len;
}

/* Where this workload's pod is to be found, or NULL. */
static struct pod_store *pods_of(const struct workload *workload)
{
	const struct cluster *cluster = workload->owner->cluster;
	return cluster && *workload->cgroup.pod_uid ? cluster_pods(cluster) : NULL;
}

static bool lacks_container(const struct workload *workload)
{
	return *workload->cgroup.container_id && workload->lacks_files &&
	       !workload->told.container.len;
}

/* A workload only ever moves forwards through the states. */
static enum workload_state find_state(const struct workload *workload)
{
	uint64_t age_ns = clock_now_ns() - workload->opened_ns;
	bool told_instead =
		workload->nr_readings && workload->told.serial && !lacks_container(workload);
	if (workload->lacks_files && !told_instead && age_ns < READING_PATIENCE_NS)
		return WORKLOAD_READING;
	struct pod_store *pods = pods_of(workload);
	if (!pods || workload->state == WORKLOAD_KNOWN)
		return WORKLOAD_KNOWN;
	bool status_may_follow = age_ns < STATUS_PATIENCE_NS || !pod_store_is_current(pods);
	/* The kubelet's logs name a container, but only its runtime or the pod's status has its
	 * image. */
	bool needs_status = *workload->cgroup.container_id && !workload->told.container.len &&
			    (workload->lacks_files ||
			     !*label_list_get(&workload->local, META_CONTAINER_RUNTIME));
	return !workload->told.serial || (needs_status && status_may_follow) ? WORKLOAD_AWAITING_POD
									     : WORKLOAD_KNOWN;
}

/* Works out the state and the labels afresh, and says whether they changed. */
static bool refresh(struct workload *workload)
{
	struct label_list labels = { 0 };
	label_list_merge(&labels, &workload->told.pod);
	label_list_merge(&labels, &workload->told.container);
	label_list_merge(&labels, &workload->local);
	describe_conclude(&labels);
	enum workload_state state = find_state(workload);

	bool changed = state != workload->state || !same_labels(&labels, &workload->labels);
	if (changed) {
		label_list_drop(&workload->labels);
		workload->labels = labels;
		workload->state = state;
		workload->version++;
	} else {
		label_list_drop(&labels);
	}
	return changed;
}

static void wake_at(struct workloads *workloads, uint64_t due_ns)
{
	if (due_ns && (!workloads->timer.due_ns || due_ns < workloads->timer.due_ns))
		loop_set_timer(workloads->loop, &workloads->timer, due_ns);
}

/* When time alone may change the state; zero for never. */
static uint64_t patience_ends_ns(const struct workload *workload, uint64_t now)
{
	if (workload->state == WORKLOAD_READING)
		return workload->opened_ns + READING_PATIENCE_NS;
	uint64_t end_ns = workload->opened_ns + STATUS_PATIENCE_NS;
	return workload->state == WORKLOAD_AWAITING_POD && now < end_ns ? end_ns : 0;
}

static const char *remedy_for(int err)
{
	if (err == -EACCES)
		return "give wick CAP_DAC_READ_SEARCH";
	return err == -ENOENT ? "if the host's files are mounted elsewhere, give --host-root"
			      : "check the files that docs/labels.md lists";
}

static void explain_lack_of_files(struct workload *workload, int err)
{
	/* A container that is gone has no files either, so that alone is no cause for alarm. */
	enum log_level level = err == -ENOENT ? LOG_LEVEL_INFO : LOG_LEVEL_WARNING;
	if (workload->owner->explained_err == err)
		level = LOG_LEVEL_DEBUG;
	workload->owner->explained_err = err;
	log_write(level, "cannot name the container in %s from its runtime's files: %s; %s",
		  label_list_get(&workload->local, META_CGROUP_PATH), strerror(-err),
		  remedy_for(err));
}

static void plan_next_reading(struct workload *workload, int err)
{
	if (++workload->nr_readings == READINGS_BEFORE_TELLING && lacks_container(workload))
		explain_lack_of_files(workload, err);
	if (workload->nr_readings == MAX_READINGS)
		return;
	workload->next_reading_ns =
		clock_now_ns() + (FIRST_RETRY_NS << (workload->nr_readings - 1));
	wake_at(workload->owner, workload->next_reading_ns);
}

static void run_reading(struct job *job)
{
	struct reading *reading = CONTAINER_OF(job, struct reading, job);
	reading->err = runtimes_describe(reading->host_root, &reading->cgroup, &reading->labels);
}

static void reading_free(struct reading *reading)
{
	label_list_drop(&reading->labels);
	free(reading->host_root);
	free(reading);
}

static void finish_reading(struct job *job, bool cancelled)
{
	struct reading *reading = CONTAINER_OF(job, struct reading, job);
	struct workload *workload = cancelled ? NULL : reading->workload;
	if (workload) {
		workload->reading = NULL;
		workload->lacks_files = reading->err;
		label_list_merge(&workload->local, &reading->labels);
		if (reading->err)
			plan_next_reading(workload, reading->err);
	}
	reading_free(reading);
	if (workload && refresh(workload))
		workload->owner->on_change.fire(workload->owner->on_change.context);
}

static void start_reading(struct workload *workload)
{
	const char *host_root = workload->owner->host_root;
	struct reading *reading = NEW(struct reading);
	/* A user's home may hang, and must not hold up the search for others' containers. */
	reading->job = (struct job){ run_reading, finish_reading, .lane = workload->cgroup.user };
	reading->workload = workload;
	reading->host_root = host_root ? must_strdup(host_root) : NULL;
	reading->cgroup = workload->cgroup;
	label_list_merge(&reading->labels, &workload->local);
	workload->next_reading_ns = 0;
	int err = workers_submit(workload->owner->readers, &reading->job);
	if (err) {
		reading_free(reading);
		plan_next_reading(workload, err);
	} else {
		workload->reading = reading;
	}
}

static bool copy_pod(struct workload *workload)
{
	struct pod_store *pods = pods_of(workload);
	return pods && pod_store_copy(pods, &workload->cgroup, &workload->told);
}

/* Runs when a time has come, and when the API has told of something. */
static void attend(void *context)
{
	struct workloads *workloads = context;
	uint64_t now = clock_now_ns();
	bool changed = false;
	struct workload *workload;
	LIST_FOREACH(workload, &workloads->open, link)
	{
		if (workload->next_reading_ns && workload->next_reading_ns <= now)
			start_reading(workload);
		if (copy_pod(workload) || find_state(workload) != workload->state)
			changed |= refresh(workload);
		wake_at(workloads, workload->next_reading_ns);
		wake_at(workloads, patience_ends_ns(workload, now));
	}
	if (changed)
		workloads->on_change.fire(workloads->on_change.context);
}

int workloads_new(struct loop *loop, const struct workload_options *options, struct watch on_change,
		  struct workloads **ret)
{
	static const struct workers_options readers = {
		.name = "wick-labels",
		.max_threads = 4,
		.max_queued = 4096,
		.stall_ns = 200 * MILLISECOND,
		.hang_ns = 10 * SECOND,
	};
	CLEANUP(workloads_drop) struct workloads *workloads = NEW(struct workloads);
	workloads->loop = loop;
	workloads->host_root = options->host_root ? must_strdup(options->host_root) : NULL;
	workloads->on_change = on_change;
	workloads->timer = (struct watch){ attend, workloads };
	int err = workers_new(loop, &readers, &workloads->readers);
	if (err)
		return log_failure(
			err, "cannot start to name containers: %s; check the limit on open files",
			strerror(-err));
	err = cluster_start(loop, &options->cluster, (struct watch){ attend, workloads },
			    &workloads->cluster);
	if (!err)
		*ret = MOVE(workloads);
	return err;
}

void workloads_free(struct workloads *workloads)
{
	if (!workloads)
		return;
	cluster_free(workloads->cluster);
	workers_free(workloads->readers);
	loop_cancel_timer(workloads->loop, &workloads->timer);
	free(workloads->host_root);
	free(workloads);
}

bool workloads_watch_pods(const struct workloads *workloads)
{
	return workloads->cluster;
}

struct workload *workload_open(struct workloads *workloads, const char *cgroup_path)
{
	struct workload *workload = NEW(struct workload);
	workload->owner = workloads;
	workload->opened_ns = clock_now_ns();
	LIST_INSERT_HEAD(&workloads->open, workload, link);
	cgroup_path_parse(cgroup_path, &workload->cgroup);
	describe_cgroup(&workload->local, cgroup_path, &workload->cgroup);
	workload->lacks_files = *workload->cgroup.container_id || *workload->cgroup.pod_uid;
	if (workload->lacks_files)
		start_reading(workload);
	copy_pod(workload);
	refresh(workload);
	wake_at(workloads, patience_ends_ns(workload, workload->opened_ns));
	return workload;
}

void workload_close(struct workload *workload)
{
	if (!workload)
		return;
	if (workload->reading)
		workload->reading->workload = NULL;
	LIST_REMOVE(workload, link);
	label_list_drop(&workload->local);
	pod_copy_drop(&workload->told);
	label_list_drop(&workload->labels);
	free(workload);
}

enum workload_state workload_state(const struct workload *workload)
{
	return workload->state;
}

const struct label_list *workload_labels(const struct workload *workload)
{
	return &workload->labels;
}

bool workload_awaits_files(const struct workload *workload)
{
	return workload->state == WORKLOAD_READING ||
	       (lacks_container(workload) && workload->nr_readings < MAX_READINGS);
}

uint64_t workload_version(const struct workload *workload)
{
	return workload->version;
}

bool workload_label_needs_pod(const struct workload *workload, const char *name)
{
	return pods_of(workload) && workload->state != WORKLOAD_KNOWN &&
	       describe_may_come_from_pod(&workload->labels, name);
}
