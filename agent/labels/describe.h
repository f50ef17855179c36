/* Puts a workload's labels together from its sources. */
#pragma once
#include "labels/cgroup_path.h"
#include "labels/list.h"

void describe_cgroup(struct label_list *labels, const char *path, const struct cgroup_path *cgroup);
/* Adds what follows from the other labels, service_name above all. */
void describe_conclude(struct label_list *labels);
/* Whether what the API has to tell could add label @name to @labels, or change it. */
bool describe_may_come_from_pod(const struct label_list *labels, const char *name);
