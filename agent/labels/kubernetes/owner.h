/* The workload that a pod belongs to, told from the pod alone. */
#pragma once
#include <jansson.h>

#include "labels/list.h"

/* @metadata is the pod's. A pod that nothing controls gets no labels. */
void owner_describe(struct label_list *labels, const json_t *metadata);
