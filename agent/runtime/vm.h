/* One language runtime in one process, and the naming of its frames. For the loop's thread. */
#pragma once
#include "base/workers.h"
#include "process/process.h"
#include "runtime/names.h"
#include "runtime/runtime.h"

/* What all of them share. */
struct vm_services {
	struct workers *workers;
	struct name_cache names;
	struct watch on_progress;
};

enum vm_phase {
	VM_STARTING, /* attach() has yet to succeed. */
	VM_READY,
	VM_REFUSED,
};

struct vm {
	unsigned references;
	struct vm_services *services;
	const struct runtime *runtime;
	struct attachment attachment;
	enum vm_phase phase;
	struct process *process; /* NULL once it has gone, or has had to give way. */
	struct region *region;	 /* Where it was found. */
	bool in_kernel;
	bool busy; /* A worker has the attachment. */
	unsigned attempts;
	uint64_t retry_ns, seen_ns;
	uint64_t attempt_ns, failed_ns; /* When the last attempt began, and the last that failed. */

	struct intern wanted; /* struct frame */
	const struct intern *being_named;
	uint32_t nr_batches;	/* Of names that have come. */
	struct intern nameless; /* Frames that describe() could not name. */
};

struct vm *vm_share(struct vm *vm);
void vm_release(struct vm *vm); /* Takes NULL. */

/* Zero once the process has gone. */
pid_t vm_pid(const struct vm *vm);
uint64_t vm_name_scope(const struct vm *vm);

/* As for a binary: say which frames are wanted, fetch, and describe them when none is pending. */
void vm_want_name(struct vm *vm, struct frame frame);
void vm_fetch_names(struct vm *vm);
bool vm_names_pending(const struct vm *vm);
/* Its process's memory does not answer, so its names are not worth waiting for. */
bool vm_hangs(const struct vm *vm);
/* As name_cache_get(). */
int vm_describe(struct vm *vm, struct frame frame, struct source_frame out[MAX_INLINE_DEPTH]);
