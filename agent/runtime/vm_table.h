/* Notices the runtimes that samples run through, and tells the kernel of them. */
#pragma once
#include "runtime/vm.h"

struct vm_table_options {
	int map_fd;
	uint32_t map_capacity;
	volatile struct control *control;
	const struct settings *settings;
	struct watch on_progress; /* Fires when a runtime has been read, or names have. */
};

struct vm_table;

int vm_table_new(struct loop *loop, const struct vm_table_options *options, struct vm_table **ret);
/* Every other reference to a vm must be gone. */
void vm_table_free(struct vm_table *table);

/* A sample of @process has run through @region, which is bound. A process has one runtime at most.
 */
void vm_table_notice(struct vm_table *table, struct process *process, struct region *region);

/* Both borrowed, or NULL. The second also finds those that ended lately. */
struct vm *vm_table_of(const struct vm_table *table, const struct process *process);
struct vm *vm_table_numbered(const struct vm_table *table, uint32_t serial);

/* For code that has no file: the vm (borrowed) and the frame that may name it; or NULL. */
struct vm *vm_table_perf_map(struct vm_table *table, struct process *process, uint64_t address,
			     uint64_t when_ns, struct frame *ret);

/* From the ring. Names are asked for at once, while their process may still be there. */
void vm_table_receive_piece(struct vm_table *table, const struct piece_record *piece);
void vm_table_receive_stack(struct vm_table *table, const struct stack_record *record,
			    const struct frame *frames);

/* Forgets the names that have not been used lately. */
void vm_table_evict(struct vm_table *table);

/* Starts the work that is due, and lets go of what has ended. */
void vm_table_sync(struct vm_table *table);
