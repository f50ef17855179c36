/* Turns --pid and --cgroup into the kernel's terms. Failures are logged. */
#pragma once
#include "bpf/records.h"
#include "collect/options.h"
#include "process/procfs.h"

/* Fills in @settings. */
int targets_describe(const struct sampling_options *options, struct settings *settings);

/*
 * Marks the named processes and their descendants in @pid_bits, which the fork hook must already be
 * keeping up to date, and lists every target that is running now.
 */
void targets_enlist(const struct sampling_options *options, __u64 *pid_bits, struct pid_list *out);
