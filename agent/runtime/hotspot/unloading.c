/*
 * A late walk reads the process some time after its sample. A class that was unloaded in between
 * may have left its addresses to another, and HotSpot's performance counters tell if that is
 * possible.
 */
#include "base/cleanup.h"
#include "base/clock.h"
#include "base/text.h"
#include "runtime/hotspot/hotspot.h"

#define MAX_COUNTER_BYTES (2 * MIB)
/* A concurrent collector unloads classes between its pauses. */
#define MARGIN (50 * MILLISECOND)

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

void hotspot_lay_out_counters(const struct vm_structs *structs, struct counter_layout *at)
{
	*at = (struct counter_layout){
		vm_structs_get(structs, "PerfMemory::_start"),
		vm_structs_get(structs, "PerfMemory::_top"),
		vm_structs_get(structs, "PerfDataPrologue::entry_offset"),
		vm_structs_get(structs, "PerfDataEntry::entry_length"),
		vm_structs_get(structs, "PerfDataEntry::name_offset"),
		vm_structs_get(structs, "PerfDataEntry::data_offset"),
	};
}

bool hotspot_is_unchanged_since(const struct attachment *attachment, struct target_memory *memory,
				uint64_t time_ns)
{
	struct hotspot *state = attachment->state;
	if (!state->started_ms)
		find_counters(memory, state);
	if (!state->started_ms || !memory_u64(memory, state->unloaded_classes))
		return true;
	/* On Linux their ticks are nanoseconds. */
	uint64_t last_ns = 0;
	for (size_t i = 0; i < state->nr_collection_times; i++)
		last_ns = MAX(last_ns, memory_u64(memory, state->collection_times[i]));
	return memory_u64(memory, state->started_ms) * MILLISECOND + last_ns + MARGIN <
	       clock_to_wall_ns(time_ns);
}
