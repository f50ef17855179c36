#include "runtime/v8/collections.h"

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/intern.h"
#include "bpf/unwind/arch.h"

/* An isolate starts with a word, its own address, and the limits of its thread's stack. */
#define ISOLATE_HEAD_WORDS 6
#define MAX_STACK_SIZE (8 * MIB)
#define MAX_CANDIDATES 512
/* Its heap lies within it, has its address among the first fields, and the tracer's further on. */
#define ISOLATE_WORDS (80 * KIB / 8)
#define TABLES_WORDS (32 * KIB / 8)
#define HEAP_HEAD_SIZE 256
#define HEAP_WORDS 384

/* The start of a GCTracer. */
struct tracer_head {
	uint64_t heap;
	uint32_t type, state; /* Of the current collection. */
};

enum {
	TYPE_FULL = 1,
	TYPE_INCREMENTAL_FULL = 2,
	STATE_IN_PAUSE = 2,
};

struct last_collection {
	double share_of_program; /* Of the time between the last two; one before that. */
	union {
		double ms;
		uint64_t us;
	} end; /* Zero, or the heap's start, before the first. */
};

/* How far @sp is above the limit of its stack; MAX_STACK_SIZE if this is no isolate of that stack.
 */
static uint64_t room_in(const struct v8_heap *heap, uint64_t isolate, uint64_t sp)
{
	uint64_t head[ISOLATE_HEAD_WORDS], room = MAX_STACK_SIZE;
	if (memory_read(heap->memory, isolate, head, sizeof(head)) && head[1] == isolate)
		for (size_t i = 2; i < ISOLATE_HEAD_WORDS; i++)
			room = MIN(room, sp - head[i]);
	return room;
}

/* The C++ that calls JavaScript passes it from frame to frame, so it is on the stack many times. */
static uint64_t find_isolate(const struct v8_heap *heap, const struct miss_record *miss)
{
	const uint64_t *words = (const uint64_t *)(miss + 1);
	uint64_t sp = miss->state.registers[REG_SP], found = 0, least = MAX_STACK_SIZE;
	CLEANUP(intern_drop) struct intern seen = { 0 }, tried = { 0 };
	for (size_t i = miss->nr_pages * MISS_PAGE_SIZE / sizeof(*words);
	     i-- && intern_count(&tried) < MAX_CANDIDATES;) {
		uint32_t nr_seen = intern_count(&seen), nr_tried = intern_count(&tried);
		if (!memory_may_point(words[i]) ||
		    intern_add(&seen, &words[i], sizeof(*words)) == nr_seen ||
		    intern_add(&tried, &words[i], sizeof(*words)) < nr_tried)
			continue;
		uint64_t room = room_in(heap, words[i], sp);
		if (room < least) {
			least = room;
			found = words[i];
		}
	}
	return found;
}

/* On the process's clock; the present for one that is in its pause. False if this is no tracer. */
static bool read_tracer(const struct v8_collections *collections, const struct v8_heap *heap,
			uint64_t tracer, struct address_range owner, uint64_t *ret_end_ns)
{
	struct tracer_head head;
	struct last_collection last;
	if (!memory_may_point(tracer) || !memory_read(heap->memory, tracer, &head, sizeof(head)) ||
	    !range_holds(&owner, head.heap) ||
	    !memory_read(heap->memory, tracer + heap->build->tracer_last_end - sizeof(double),
			 &last, sizeof(last)))
		return false;
	uint64_t now = clock_now_ns() + collections->clock_offset_ns;
	double end_ns = heap->build->counts_microseconds ? (double)last.end.us * 1000
							 : last.end.ms * MILLISECOND;
	bool is_sound = last.end.us
				? end_ns >= MILLISECOND && end_ns <= (double)now &&
					  last.share_of_program > 1e-9 && last.share_of_program <= 1
				: last.share_of_program == 1;
	if (!is_sound)
		return false;
	bool is_full = head.type == TYPE_FULL || head.type == TYPE_INCREMENTAL_FULL;
	*ret_end_ns = is_full && head.state == STATE_IN_PAUSE ? now : (uint64_t)end_ns;
	return true;
}

/* Zero unless exactly one object fits. */
static uint32_t find_tracer(const struct v8_collections *collections, const struct v8_heap *heap,
			    uint64_t isolate)
{
	CLEANUP(memory_drop) uint64_t *words = must_calloc(ISOLATE_WORDS, sizeof(*words));
	/* In parts, since what follows the isolate may not be mapped. */
	for (size_t i = TABLES_WORDS; i < ISOLATE_WORDS; i += 512)
		memory_read(heap->memory, isolate + i * 8, &words[i], 512 * sizeof(*words));
	size_t self = TABLES_WORDS, found = 0;
	while (self < ISOLATE_WORDS && words[self] != isolate)
		self++;
	struct address_range owner = { isolate + self * 8 - HEAP_HEAD_SIZE, isolate + self * 8 };
	for (size_t i = self; i < MIN(self + HEAP_WORDS, ISOLATE_WORDS); i++) {
		uint64_t unused;
		if (!read_tracer(collections, heap, words[i], owner, &unused))
			continue;
		if (found && words[found] != words[i])
			return 0;
		found = i;
	}
	return found * 8;
}

bool v8_collections_predate(struct v8_collections *collections, const struct v8_heap *heap,
			    const struct miss_record *miss)
{
	struct v8_thread *thread = &collections->threads[miss->value.tid % V8_REMEMBERED_THREADS];
	if (thread->tid != miss->value.tid ||
	    room_in(heap, thread->isolate, miss->state.registers[REG_SP]) == MAX_STACK_SIZE)
		*thread = (struct v8_thread){ miss->value.tid, find_isolate(heap, miss) };
	if (thread->isolate && !collections->tracer_offset)
		collections->tracer_offset = find_tracer(collections, heap, thread->isolate);
	struct address_range owner = { thread->isolate,
				       thread->isolate + collections->tracer_offset };
	uint64_t end_ns;
	return thread->isolate && collections->tracer_offset &&
	       read_tracer(collections, heap, memory_u64(heap->memory, owner.end), owner,
			   &end_ns) &&
	       end_ns < miss->value.first_ns + collections->clock_offset_ns;
}
