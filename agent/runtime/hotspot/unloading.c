/*
 * A late walk reads the process some time after its sample. A class or a compiled method that was
 * freed in between may have left its addresses to one just like it, so no look at the stack can
 * tell. What does is a counter that has not risen since the sample, or the time of an event.
 */
#include "base/cleanup.h"
#include "base/clock.h"
#include "base/text.h"
#include "runtime/hotspot/hotspot.h"

#define MAX_COUNTER_BYTES (2 * MIB)
/* A concurrent collector unloads classes between its pauses. */
#define MARGIN (50 * MILLISECOND)
/* In a PerfData, which is in none of the tables. */
#define COUNTER_VALUE_POINTER 40
#define FIRST_COLLECTION_EPOCH 2

/* Collector 0 is the young generation's, which unloads nothing. */
static bool times_old_collection(const char *name)
{
	return text_starts_with(name, "sun.gc.collector.") && !strstr(name, ".0.") &&
	       (text_ends_with(name, ".lastEntryTime") || text_ends_with(name, ".lastExitTime"));
}

static void note_counter(struct hotspot *state, const char *name, uint64_t address)
{
	if (strcmp(name, "java.cls.unloadedClasses") == 0)
		state->unloaded_classes = address;
	else if (strcmp(name, "sun.rt.createVmBeginTime") == 0)
		state->started_ms = address;
	else if (times_old_collection(name) && state->nr_collection_times < HOTSPOT_MAX_GC_COUNTERS)
		state->collection_times[state->nr_collection_times++] = address;
}

/* They are made one by one while the VM starts, and the time of its start comes last. */
static void find_counters(struct target_memory *memory, struct hotspot *state)
{
	const struct counter_layout *at = &state->counters;
	uint64_t start = memory_u64(memory, at->start), size = memory_u64(memory, at->top) - start;
	if (!start || !size || size > MAX_COUNTER_BYTES)
		return;
	CLEANUP(memory_drop) char *bytes = must_calloc(size, 1);
	memory_read(memory, start, bytes, size);
	state->nr_collection_times = 0;
	uint64_t entry = hotspot_field(bytes, size, at->first_entry, 4);
	for (uint64_t len; (len = hotspot_field(bytes, size, entry + at->entry_length, 4));
	     entry += len) {
		struct cursor name = cursor_over(bytes, size);
		cursor_seek(&name, entry + hotspot_field(bytes, size, entry + at->entry_name, 4));
		note_counter(state, cursor_string(&name),
			     start + entry + hotspot_field(bytes, size, entry + at->entry_data, 4));
	}
}

void hotspot_find_epochs(struct attach_request *request, const struct vm_structs *structs,
			 struct hotspot *state, struct hotspot_layout *layout)
{
	struct target_memory *memory = &request->memory;
	state->counters = (struct counter_layout){
		vm_structs_get(structs, "PerfMemory::_start"),
		vm_structs_get(structs, "PerfMemory::_top"),
		vm_structs_get(structs, "PerfDataPrologue::entry_offset"),
		vm_structs_get(structs, "PerfDataEntry::entry_length"),
		vm_structs_get(structs, "PerfDataEntry::name_offset"),
		vm_structs_get(structs, "PerfDataEntry::data_offset"),
	};
	state->compile_log.search_from = vm_structs_get(structs, "CodeCache::_low_bound");
	/* This one is kept under -XX:-UsePerfData too, but only a symbol leads to it then. */
	uint64_t counter = attach_address(request, "unloaded_classes");
	if (counter)
		state->unloaded_classes =
			memory_u64(memory, memory_u64(memory, counter) + COUNTER_VALUE_POINTER);
	else
		find_counters(memory, state);
	layout->epochs[HOTSPOT_CLASS_EPOCH] = state->unloaded_classes;
	layout->epochs[HOTSPOT_CODE_EPOCH] =
		attach_address(request, state->has_sweeper ? "sweeps" : "code_epoch");
}

/* The sample's time on the JVM's clock, in nanoseconds, or a little less. Zero if it is not known.
 */
static uint64_t uptime_at(struct hotspot *state, struct target_memory *memory, uint64_t time_ns)
{
	if (!state->started_ms)
		find_counters(memory, state);
	uint64_t started_ms = state->started_ms ? memory_u64(memory, state->started_ms) : 0;
	uint64_t started_ns = (started_ms + 1) * MILLISECOND, wall_ns = clock_to_wall_ns(time_ns);
	return started_ms && wall_ns > started_ns ? wall_ns - started_ns : 0;
}

/* What is on a stack outlives the collection that is under way, so it takes a later pause. */
static bool collections_are_older(const struct hotspot *state, struct target_memory *memory,
				  uint64_t uptime_ns)
{
	for (size_t i = 0; i < state->nr_collection_times; i++) {
		uint64_t time_ns; /* On Linux their ticks are nanoseconds. */
		if (!memory_read(memory, state->collection_times[i], &time_ns, sizeof(time_ns)) ||
		    (time_ns && time_ns + MARGIN >= uptime_ns))
			return false;
	}
	return uptime_ns;
}

/* At most, since the sample. Before the kernel knew the JVM it noted zero, so @first counts then.
 */
static uint32_t rise_of(const struct attachment *attachment, struct target_memory *memory,
			const struct late_frames *late, enum hotspot_epoch epoch, uint32_t first)
{
	uint64_t address = attachment->info.hotspot.epochs[epoch];
	uint32_t then = late->miss->state.runtime_word >> 32 * epoch, now;
	if (!address || !memory_read(memory, address, &now, sizeof(now)))
		return UINT32_MAX;
	return now - MAX(then, first);
}

static bool nothing_was_freed(const struct attachment *attachment, struct target_memory *memory,
			      const struct late_frames *late, bool may_have_collected)
{
	const struct hotspot *state = attachment->state;
	if (!state->has_sweeper)
		return !may_have_collected || !rise_of(attachment, memory, late, HOTSPOT_CODE_EPOCH,
						       FIRST_COLLECTION_EPOCH);
	/* A sweep spares what the one before may have seen on a stack, unless it has been unloaded.
	 */
	return rise_of(attachment, memory, late, HOTSPOT_CODE_EPOCH, 0) <= !may_have_collected;
}

static bool methods_are_older(struct hotspot *state, struct target_memory *memory,
			      const struct late_frames *late, uint64_t uptime_ns)
{
	CLEANUP(vec_drop) compile_id_list ids = { 0 };
	for (size_t i = 0; i < late->nr_frames; i++)
		if (late->frames[i].kind == FRAME_RUNTIME &&
		    (late->frames[i].code & HOTSPOT_FRAME_MASK) == HOTSPOT_COMPILED)
			vec_push(&ids, late->frames[i].detail);
	return !ids.len || compile_log_predates(&state->compile_log, memory, &ids, uptime_ns);
}

bool hotspot_confirm_late(const struct attachment *attachment, struct target_memory *memory,
			  const struct late_frames *late)
{
	struct hotspot *state = attachment->state;
	uint64_t uptime_ns = uptime_at(state, memory, late->miss->value.first_ns);
	bool may_have_collected = !collections_are_older(state, memory, uptime_ns);
	if (may_have_collected && rise_of(attachment, memory, late, HOTSPOT_CLASS_EPOCH, 0))
		return false;
	return nothing_was_freed(attachment, memory, late, may_have_collected) ||
	       (!late->went_astray && methods_are_older(state, memory, late, uptime_ns));
}
