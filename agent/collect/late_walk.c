#include "collect/late_walk.h"

#include <stdbool.h>
#include <string.h>

#include "base/macros.h"

struct host_slot {
	struct walk walk;
	struct late_walk *late;
	struct code_lookup code;
	__u64 thread_note[2], code_hint;
};

typedef struct host_slot *walk_slot;
#define WALK_FUNCTION static
#define WALK_INLINE static inline

static struct walk *walk_of(walk_slot slot)
{
	return &slot->walk;
}

static struct frame *walk_frame(struct walk *walk, __u32 index)
{
	return &CONTAINER_OF(walk, struct host_slot, walk)->late->frames[index];
}

static bool read_word(const struct miss_record *miss, struct target_memory *memory, __u64 address,
		      __u64 *ret)
{
	__u64 within = address % MISS_PAGE_SIZE, page = address - within;
	for (size_t i = 0; page && address % 8 == 0 && i < miss->nr_pages; i++) {
		if (miss->page_addresses[i] == page) {
			memcpy(ret, (const char *)(miss + 1) + i * MISS_PAGE_SIZE + within,
			       sizeof(*ret));
			return true;
		}
	}
	return memory && memory_read(memory, address, ret, sizeof(*ret));
}

static bool walk_read(walk_slot slot, struct walk *walk, __u64 address, __u64 *ret)
{
	const struct late_walk *late = slot->late;
	return read_word(late->miss, late->has_run_on ? NULL : late->memory, address, ret);
}

static bool walk_peek(struct walk *walk, __u64 address, __u64 *ret)
{
	const struct late_walk *late = CONTAINER_OF(walk, struct host_slot, walk)->late;
	return read_word(late->miss, late->memory, address, ret);
}

static const union chunk_cell *walk_cell(walk_slot slot, __u32 index)
{
	return index < slot->code.nr_cells ? &slot->code.cells[index] : NULL;
}

#include "bpf/unwind/chunk.h"

static struct unwind_rule find_rule(walk_slot slot)
{
	__u32 index = chunk_find_rule(slot, 0, slot->code.code_address % CHUNK_SPAN);
	const union chunk_cell *cell = index ? walk_cell(slot, index) : NULL;
	return cell ? cell->rule : (struct unwind_rule){ .kind = RULE_NONE };
}

static struct unwind_rule recall_rule(walk_slot slot)
{
	__u64 code_address = slot->code.code_address;
	if (!slot->late->rules || !slot->code.cells || slot->walk.state.interrupted)
		return find_rule(slot);
	struct cached_rule *cached =
		&slot->late->rules->places[cached_rule_place(code_address, RULE_CACHE_BITS)];
	if (cached->code_address != code_address)
		*cached = (struct cached_rule){ code_address, find_rule(slot) };
	return cached->rule;
}

static int walk_find_rule(walk_slot slot, struct walk *walk, __u64 address)
{
	slot->code = (struct code_lookup){ 0 };
	enum walk_end end = slot->late->find_code(slot->late->context, address, &slot->code);
	walk->code_page = code_page_of(slot->code.code_address);
	walk->rule = end ? (struct unwind_rule){ .kind = RULE_UNSUPPORTED } : recall_rule(slot);
	return end == WALK_UNSUPPORTED ? WALK_GOES_ON : (int)end;
}

static void walk_plain_frames(walk_slot slot)
{
}

#define WALK_HAS_RUNTIME(kind) true
#define WALK_CAN_SEND false
#define WALK_IS_LATE true

static bool walk_copy(struct walk *walk, void *to, __u64 size, __u64 address)
{
	const struct late_walk *late = CONTAINER_OF(walk, struct host_slot, walk)->late;
	if (size > sizeof(walk->scratch))
		return false;
	if (late->memory)
		return memory_read(late->memory, address, to, size);
	memset(to, 0, size);
	return false;
}

static __u64 walk_seed(const struct walk *walk)
{
	return CONTAINER_OF(walk, struct host_slot, walk)->late->runtime->seed;
}

static __u64 *walk_thread_note(struct walk *walk)
{
	return CONTAINER_OF(walk, struct host_slot, walk)->thread_note;
}

static __u64 *walk_code_hint(struct walk *walk, __u64 key)
{
	return &CONTAINER_OF(walk, struct host_slot, walk)->code_hint;
}

static void walk_hasten_if_new(walk_slot slot, struct walk *walk, struct frame frame)
{
}

/* Names come from the process itself. */
static int walk_is_new_code(walk_slot slot, __u64 code, __u32 detail)
{
	return false;
}

static int walk_send(walk_slot slot, __u32 tag, __u64 address, __u64 size)
{
	return false;
}

#include "bpf/unwind/driver.h"

enum walk_end late_walk_run(struct late_walk *late)
{
	struct host_slot slot = {
		.walk = {
			.state = late->from ? *late->from : late->miss->state,
			.nr_frames = late->nr_frames,
			.max_frames = late->max_frames,
			.thread_id = late->miss->value.tid,
			.address_mask = late->address_mask,
		},
		.late = late,
	};
	if (late->runtime)
		slot.walk.runtime = late->runtime->info;
	if (late->starts_ahead)
		begin_frames_ahead(&slot, &slot.walk);
	enum walk_end end = walk_to_end(&slot);
	late->nr_frames = slot.walk.nr_frames;
	late->stopped_at = slot.walk.state;
	return end;
}

enum rule_kind late_walk_rule_kind(const struct code_lookup *code)
{
	struct host_slot slot = { .code = *code };
	return find_rule(&slot).kind;
}
