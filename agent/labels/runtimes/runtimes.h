/* Names a container or a pod from the files of its runtime and of the kubelet, with no socket. */
#pragma once
#include "labels/cgroup_path.h"
#include "labels/list.h"

/*
 * Adds to @labels what the files under @host_root say; NULL stands for the root of process 1. It
 * blocks. Returns 0 once the container is named, -ENOENT, or the error that was in the way.
 */
int runtimes_describe(const char *host_root, const struct cgroup_path *cgroup,
		      struct label_list *labels);
