/*
 * What runs in a cgroup: a container, a pod or a systemd unit. Its labels come from the cgroup's
 * path, then the runtime's files, then the Kubernetes API. Nothing here blocks the loop.
 */
#pragma once
#include <stdint.h>

#include "base/loop.h"
#include "labels/kubernetes/options.h"
#include "labels/list.h"
#include "labels/names.h"

/* All zeros reads the host's files and contacts nothing. The strings are copied. */
struct workload_options {
	const char *host_root; /* Where the host's files are; NULL to work it out. */
	struct cluster_options cluster;
};

enum workload_state {
	WORKLOAD_READING,      /* Its files are being read, which takes a moment. */
	WORKLOAD_AWAITING_POD, /* The API is being watched, but has not told of this pod. */
	WORKLOAD_KNOWN,
};

struct workloads;
struct workload;

/* @on_change fires when a workload's state or labels have changed. A failure is logged. */
int workloads_new(struct loop *loop, const struct workload_options *options, struct watch on_change,
		  struct workloads **ret);
/* Every workload must be closed. */
void workloads_free(struct workloads *workloads);
DEFINE_DROP(workloads)

/* Whether the Kubernetes API is in use. Without it no pod has annotations. */
bool workloads_watch_pods(const struct workloads *workloads);

/* @cgroup_path runs from the hierarchy's true root. The cgroup may be gone already. */
struct workload *workload_open(struct workloads *workloads, const char *cgroup_path);
void workload_close(struct workload *workload);

enum workload_state workload_state(const struct workload *workload);
/* Has service_name, unless only the program's name is left to go by. Outlasts the cgroup. */
const struct label_list *workload_labels(const struct workload *workload);
/* Changes whenever the state or the labels do. */
uint64_t workload_version(const struct workload *workload);
/* Whether its runtime's files are still being looked for, which outlasts WORKLOAD_READING. */
bool workload_awaits_files(const struct workload *workload);
/* Whether label @name could still appear or change when the API tells of the pod. */
bool workload_label_needs_pod(const struct workload *workload, const char *name);
