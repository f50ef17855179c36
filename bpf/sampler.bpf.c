// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* One object for all triggers, since they share the maps and the walkers. */
#include "bpf/cpu.h"
#include "bpf/heap.h"
#include "bpf/lock.h"
#include "bpf/perf_event.h"
#include "bpf/syscall.h"
#include "bpf/thread_times.h"
#include "bpf/wait_sweep.h"

char program_license[] SEC("license") = "Dual BSD/GPL";
