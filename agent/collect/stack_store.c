#include "collect/stack_store.h"

#define MAX_STORE_SIZE (128 * MIB)

void stack_store_add(struct stack_store *store, const struct stack_record *record,
		     const struct frame *frames)
{
	if (store->records.len > MAX_STORE_SIZE ||
	    intern_add(&store->ids, &record->id, sizeof(record->id)) < store->offsets.len)
		return;
	vec_push(&store->offsets, store->records.len);
	buffer_append(&store->records, record, sizeof(*record));
	buffer_append(&store->records, frames, record->nr_frames * sizeof(*frames));
}

struct raw_stack stack_store_find(const struct stack_store *store, uint64_t id)
{
	if (id == STACK_ID_NONE || id == STACK_ID_KERNEL_THREAD)
		return (struct raw_stack){ .end = WALK_ROOT };
	if (id == STACK_ID_MOVED_ON)
		return (struct raw_stack){ .end = WALK_MOVED_ON };
	uint32_t position;
	if (!intern_find(&store->ids, &id, sizeof(id), &position))
		return (struct raw_stack){ .end = WALK_MISS };
	const struct stack_record *record =
		(const void *)(store->records.data + store->offsets.items[position]);
	return (struct raw_stack){ (const struct frame *)(record + 1), record->nr_frames,
				   record->end, record->runtime };
}

void stack_store_add_context(struct stack_store *store, uint64_t id, const struct context *context)
{
	const uint64_t key[2] = { id };
	if (store->records.len > MAX_STORE_SIZE ||
	    intern_add(&store->ids, key, sizeof(key)) < store->offsets.len)
		return;
	vec_push(&store->offsets, store->records.len);
	buffer_append(&store->records, context, context_length(context));
	buffer_append(&store->records, &(uint64_t){ 0 }, -context_length(context) % 8);
}

const struct context *stack_store_find_context(const struct stack_store *store, uint64_t id)
{
	const uint64_t key[2] = { id };
	uint32_t position;
	if (!id || !intern_find(&store->ids, key, sizeof(key), &position))
		return NULL;
	return (const void *)(store->records.data + store->offsets.items[position]);
}

void stack_store_drop(struct stack_store *store)
{
	intern_drop(&store->ids);
	vec_free(&store->offsets);
	buffer_drop(&store->records);
}
