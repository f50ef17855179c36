/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The kernel fields that tell how a thread spends its time. CO-RE ignores a name from "___" on. */
#pragma once
#include "bpf/kernel_types.h"

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct cfs_rq {
	int throttle_count;
	__u64 throttled_clock_pelt_time, throttled_clock_task_time;
};

struct sched_entity {
	__u64 sum_exec_runtime;
	struct cfs_rq *cfs_rq;
};

struct sched_info {
	unsigned long long run_delay;
};

struct inode {
	unsigned short i_mode;
};

struct file {
	struct inode *f_inode;
};

struct fdtable {
	unsigned int max_fds;
	struct file **fd;
};

struct files_struct {
	struct fdtable *fdt;
};

struct task_struct___scheduled {
	unsigned int __state; /* NOLINT: the kernel's name. */
	unsigned int in_iowait : 1;
	int on_cpu; /* Its size varies, so it is read as a bitfield. */
	_Bool throttled;
	unsigned long nvcsw, nivcsw;
	struct sched_entity se;
	struct sched_info sched_info;
	struct files_struct *files;
};

struct task_struct___before_5_14 {
	long state;
};

struct pt_regs___arm64 {
	__u64 orig_x0;
};

struct bpf_iter_meta {
	struct seq_file *seq;
};

struct bpf_iter__task { /* NOLINT: the kernel's name. */
	struct bpf_iter_meta *meta;
	struct task_struct *task;
};

#pragma clang attribute pop
