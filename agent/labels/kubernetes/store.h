/*
 * This node's pods: one thread writes them and another reads. A pod that has ended stays for a
 * while, since its last samples may be yet to come.
 */
#pragma once
#include "base/clock.h"
#include "labels/kubernetes/pod.h"

#define POD_STORE_BYTES (16 * MIB)
#define MAX_ENDED_PODS 512
#define ENDED_POD_LIFE_NS (5 * MINUTE)

struct pod_store;

/* Each change makes @wake_fd, an eventfd that stays the caller's, readable. */
struct pod_store *pod_store_new(int wake_fd);
void pod_store_free(struct pod_store *store);

/* Takes @pod. -ENOSPC if live pods have used up the store. */
int pod_store_put(struct pod_store *store, struct pod *pod, bool deleted);
/* Pods that are not put again between these two calls count as deleted. */
void pod_store_begin_list(struct pod_store *store);
void pod_store_end_list(struct pod_store *store);
void pod_store_expire(struct pod_store *store, uint64_t now_ns);

/* Whether changes are arriving as they happen. */
void pod_store_set_current(struct pod_store *store, bool current);
bool pod_store_is_current(struct pod_store *store);

/* A reader's copy. It keeps what it was once told, after the store or the pod has forgotten it. */
struct pod_copy {
	uint64_t serial; /* Zero until the pod is found. */
	struct label_list pod, container;
};

/* Brings @copy up to date, and says whether there was anything to do. */
bool pod_store_copy(struct pod_store *store, const struct cgroup_path *cgroup,
		    struct pod_copy *copy);
void pod_copy_drop(struct pod_copy *copy);
