#include "context/still_context.h"

typedef const struct still_reading {
	struct target_memory *memory;
	struct context *context;
} *context_slot;

#define CONTEXT_FUNCTION static
#define CONTEXT_INLINE static inline
#define CONTEXT_BOUND(variable) (void)(variable)

static struct context *context_of(context_slot slot)
{
	return slot->context;
}

static bool context_copy(context_slot slot, void *to, __u64 size, __u64 address)
{
	return !size || memory_read(slot->memory, address, to, size);
}

#include "bpf/context/read.h"

void still_context_read(struct target_memory *memory, const struct publisher_info *publisher,
			const struct context_thread *thread, struct context *out)
{
	read_context(&(struct still_reading){ memory, out }, out, publisher, thread);
}
