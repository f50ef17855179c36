/* The little that is kept of a pod. */
#pragma once
#include <jansson.h>
#include <stdbool.h>

#include "base/cleanup.h"
#include "labels/cgroup_path.h"
#include "labels/list.h"

struct pod_uid {
	char text[POD_UID_SIZE]; /* Padded with zeros. */
};

struct pod {
	struct pod_uid uid; /* As in its cgroup's path. */
	bool finished;
	struct label_list labels;
	VEC(struct label_list) containers; /* One for each id that the pod's status has. */
};

/* NULL if @object is no pod. */
struct pod *pod_from_json(const json_t *object);
void pod_free(struct pod *pod);

/* NULL if the pod's status does not have that id. */
const struct label_list *pod_container(const struct pod *pod, const char *id);
size_t pod_memory(const struct pod *pod);
