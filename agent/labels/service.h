/* The labels of a sample, and above all the service that it is filed under. */
#pragma once
#include "process/process.h"
#include "profile/profile.h"

#define KERNEL_SERVICE "kernel"

/* The label set, in @profile, of samples that @process had under @key at @time_ns. */
uint32_t labels_for_sample(struct profile *profile, const struct process *process,
			   const struct count_key *key, uint64_t time_ns);
