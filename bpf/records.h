/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Everything that crosses between the kernel and the agent. No struct here has padding. */
#pragma once
#include "bpf/context/layout.h"
#include "bpf/unwind/state.h"

#define THREAD_NAME_SIZE 16

/* In the order of the agent's profile_types[]. */
enum profile_type {
	PROFILE_CPU,
	PROFILE_OFFCPU,
	PROFILE_WALL, /* Never counted: the agent makes it of the two above. */
	PROFILE_LOCK,
	PROFILE_SYSCALL,
	PROFILE_FAULTS,
	PROFILE_HEAP,
	PROFILE_HOLDER, /* Comes with PROFILE_LOCK. */
	PROFILE_EVENT,
	NR_PROFILE_TYPES,
};
#define TYPE_BIT(type) (1U << (type))

/* As sets of TYPE_BIT(): what must be counted to make the profiles of @types. */
static inline __u32 counted_types(__u32 types)
{
	if (types & TYPE_BIT(PROFILE_WALL))
		types |= TYPE_BIT(PROFILE_CPU) | TYPE_BIT(PROFILE_OFFCPU);
	return types & ~TYPE_BIT(PROFILE_WALL);
}

/* One program in one process. A pid alone is not enough: pids are reused, and exec keeps them. */
struct process_id {
	__u32 pid; /* In the agent's PID namespace. */
	__u32 exec_count;
	__u64 start_ns;
};

/* A stack's id is a hash of its frames, or one of these. */
enum {
	STACK_ID_NONE = 0,	    /* As a user stack: inside exec or exit. */
	STACK_ID_KERNEL_THREAD = 1, /* Only as a user stack. */
	STACK_ID_LOST = 2,	    /* The ring had no room for the frames. */
	STACK_ID_MOVED_ON = 3,	    /* The thread ran on before its stack could be read. */
	FIRST_STACK_ID = 4,
};

struct count_key {
	struct process_id process;
	__u64 cgroup_id; /* See struct cgroup_record. */
	char process_name[THREAD_NAME_SIZE], thread_name[THREAD_NAME_SIZE];
	__u16 profile_type;
	__u16 cpu; /* Plus one; 0 unless it was asked for. */
	__u32 unused;
	__u64 context; /* The id of what the thread published; 0 for none. */
	__u64 user_stack, kernel_stack;
	__u64 tag; /* The trigger's own word, which it may turn into a label. */
};
_Static_assert(sizeof(struct count_key) == 96, "padding would make equal keys differ");

struct count_value {
	__u64 count;	      /* Samples, for the account. */
	__u64 events, weight; /* What they stand for: how many, and how much. */
	__u64 first_ns, last_ns;
	/* The way to the process's files. Zero where the walk went by tables, which needed them. */
	__u32 tid, mount_ns;
};

enum record_type {
	RECORD_STACK,
	RECORD_MISS,
	RECORD_CGROUP,
	RECORD_PIECE,
	RECORD_CONTEXT,
	RECORD_TRIGGER, /* A trigger's own: a header, a count key, and whatever it likes. */
};

struct record_header {
	__u32 type;
	__u32 round; /* The number of drains so far. */
};

/* Sent once in each round, before anything that names its id. Its frames follow, leaf first. */
struct stack_record {
	struct record_header header;
	__u64 id;
	__u16 nr_frames;
	__u16 end;     /* enum walk_end */
	__u32 runtime; /* The serial of the one whose walker took part, or 0. */
};

/* Sent once in each round, before anything that names its id. It ends where its bytes do. */
struct context_record {
	struct record_header header;
	__u64 id;
	struct process_id process;
	struct context context;
};

#define MAX_PIECE_SIZE 8192

/* Some memory that tells of a runtime's code. It comes before any stack with that code in it. */
struct piece_record {
	struct record_header header;
	__u64 code;
	__u32 detail, runtime;
	__u64 address;
	__u32 tag, size; /* The bytes follow. */
};

#define NR_SEEN_CODE 32768
#define NR_THREAD_NOTES 2048
#define NR_CODE_HINTS 8192

#define MAX_CGROUP_NAMES 16
#define CGROUP_NAME_SIZE 256
/* Set in the id of a cgroup v1, which could equal one of the unified hierarchy. */
#define LEGACY_CGROUP (1ULL << 63)

/* Sent at a cgroup's first sample: by the time the agent looked, it could be gone or out of sight.
 */
struct cgroup_record {
	struct record_header header;
	__u64 id;
	__u64 nr_names;
	char names[MAX_CGROUP_NAMES][CGROUP_NAME_SIZE]; /* The innermost first. */
};

enum cgroup_verdict {
	CGROUP_SAMPLED,
	CGROUP_DROPPED,
};

/* A process stays dropped for as long as these, which its labels come from, stay the same. */
struct drop_condition {
	__u64 cgroup_id;
	__u64 process_name[THREAD_NAME_SIZE / 8];
	__u64 kept_types; /* Those that are still counted. */
};

#define MISS_PAGE_SIZE 4096
#define MAX_MISS_PAGES 32

/* A sample whose walk the host must finish. It is in no count. Its pages follow. */
struct miss_record {
	struct record_header header;
	struct count_key key; /* user_stack holds the frames so far. */
	struct count_value value;
	struct walk_state state;
	__u64 page_addresses[MAX_MISS_PAGES]; /* Zero for one that could not be read. */
	__u64 nr_pages;
};

#define MAX_HOT_MAPPINGS 64

struct hot_mapping {
	__u64 start, end;
	__u64 code_address; /* Of `start`. */
};

/* Those mappings of a process that its samples have run through, in ascending order. */
struct hot_process {
	__u64 nr_mappings;
	struct hot_mapping mappings[MAX_HOT_MAPPINGS];
};

struct type_tally {
	__u64 taken[2], counts_full[2], untracked[2];
};

/* Running totals, in cache lines of its own for each CPU. Pairs go by the parity of the round. */
struct cpu_tally {
	__u64 ticks;
	__u64 idle_stack_bottom, idle_stack_top; /* Here, so that an idle tick reads one line. */
	__u64 busy_ns;				 /* Spent on samples. */
	__u64 keys[2];				 /* Entries made in the table of counts. */
	struct type_tally types[NR_PROFILE_TYPES];
} __attribute__((aligned(64)));

/* Two bits for each pid, so that the agent and the fork hook never write the same one. */
#define PID_LIMIT (1 << 22)
#define PIDS_PER_WORD 32
#define PID_NAMED 1ULL
#define PID_FORKED 2ULL

#define MAX_CGROUP_TARGETS 16

struct cgroup_target {
	__u64 id;
	__u64 hierarchy; /* As in /proc/self/cgroup; 0 is the unified one. */
};

/* Fixed before loading, so the verifier drops the code that they rule out. */
struct settings {
	__u64 period_ns;
	__u64 hash_seed;
	__u64 address_mask;
	__u64 kernel_stack_size;
	__u64 ring_size;
	__u32 max_frames, max_kernel_frames;
	__u32 sent_stacks_mask;
	__u32 frame_pointers_only;
	__u32 has_pid_targets, nr_cgroup_targets;
	__u32 legacy_hierarchy; /* The cgroup v1 hierarchy that tells workloads apart, or 0. */
	__u32 wants_cpu;
	__u32 runtimes; /* A bit for each enum runtime_kind that is walked. */
	__u32 sets_uprobes;
	__u32 reads_contexts, unused;
	__u32 slots_per_cpu;
	__u8 first_slots[16]; /* Among those of a CPU, by profile type. */
	struct cgroup_target cgroup_targets[MAX_CGROUP_TARGETS];
};

/* The same, of the triggers in bpf/probe_records.h. */
struct probe_settings {
	/* By how many samples a threshold grows e-fold; see bpf/thinning.h. */
	__u64 call_budget, event_budget, fault_budget;
	__u64 heap_sample_bytes;
};

#define NR_ROUTINES 256

/* Shared memory, which the agent writes with no system call. */
struct control {
	__u64 hastened_ns; /* When a stack last woke the agent for its names. */
	__u64 own_cgroup_id, own_pid_namespace; /* The second is its address in the kernel. */
	__u32 has_dropped_processes;
	__u32 paused_types;
	__u32 has_runtimes, has_publishers;
	__u32 round;
	__u32 rate_shifts[2]; /* How often the rate is halved, by the parity of the round. */
	__u32 wake_on_miss;   /* The agent is asleep; the first miss clears this and wakes it. */
	__u32 nr_map_changes; /* See bpf/memo.h. */
	__u32 own_pid_level;
	__u64 routine_marks[NR_ROUTINES]; /* See bpf/routine.h. */
};

/* After a change to a cgroup's verdict or a hot process, a new runtime, or a chunk's eviction. */
static inline void note_map_change(volatile struct control *control)
{
	__sync_fetch_and_add(&control->nr_map_changes, 1);
}

struct wait_settings {
	__u64 sample_cost_ns; /* One second, shared among the samples that a CPU may take in it. */
	__u64 max_shift;      /* How often the period may double. */
	__u64 command_pid;    /* Its first wait is for the agent to let it start. Zero if there is
				 none. */
};

struct wait_control {
	__u64 until_ns;		 /* The run has ended, and only time before this counts. */
	__u64 shortest_swept_ns; /* Zero while threads are only being adopted. */
	__u64 untracked;	 /* Waits for which the table of threads had no room. */
};

struct thread_time {
	__u32 pid; /* In the agent's PID namespace. */
	__u32 tid; /* In the initial one. */
	__u64 started_ns;
	__u64 elapsed_ns, running_ns, runnable_ns;
	char process_name[THREAD_NAME_SIZE];
};
