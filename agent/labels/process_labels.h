/* The labels that a sample has from its process and thread. */
#pragma once
#include "labels/list.h"
#include "process/process.h"

#define KERNEL_SERVICE "kernel"

/* Sets comm, thread, pid and cpu; and service_name, unless @labels has one. */
void process_labels_set(struct label_list *labels, const struct process *process,
			const struct count_key *key);
