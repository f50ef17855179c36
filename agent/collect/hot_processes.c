#include "collect/hot_processes.h"

#include <bpf/bpf.h>
#include <string.h>

#include "base/clock.h"

#define MISSES_WHEN_HOT 3
/* Where code has been swapped for other code, each sample needs its own time to be named right. */
#define SETTLING_TIME (30 * SECOND)
/* Counts say only once in a round who has been running. */
#define IDLE_TIME (15 * SECOND)

struct entry {
	struct process *process;
	uint64_t seen_ns, replacements;
	bool changed;
	unsigned nr_regions;
	struct region *regions[MAX_HOT_MAPPINGS]; /* Oldest first. */
};

struct hot_processes {
	const struct sampler_layout *layout;
	struct hot_chunks *chunks;
	struct hashmap entries; /* By process_id. */
	bool wants_room;
};

struct hot_processes *hot_processes_new(const struct sampler_layout *layout,
					struct hot_chunks *chunks)
{
	struct hot_processes *hot = NEW(struct hot_processes);
	*hot = (struct hot_processes){ layout, chunks, HASHMAP_OF(struct process_id) };
	return hot;
}

static void entry_free(struct entry *entry)
{
	for (unsigned i = 0; i < entry->nr_regions; i++)
		region_release(entry->regions[i]);
	process_release(entry->process);
	free(entry);
}

void hot_processes_free(struct hot_processes *hot)
{
	if (!hot)
		return;
	struct entry *entry;
	HASHMAP_EACH(entry, &hot->entries)
		entry_free(entry);
	hashmap_drop(&hot->entries);
	free(hot);
}

static void remove_region(struct entry *entry, unsigned position)
{
	region_release(entry->regions[position]);
	entry->nr_regions--;
	for (unsigned i = position; i < entry->nr_regions; i++)
		entry->regions[i] = entry->regions[i + 1];
	entry->changed = true;
}

static bool add_region(struct entry *entry, struct region *region, uint64_t now)
{
	for (unsigned i = 0; i < entry->nr_regions; i++)
		if (entry->regions[i] == region)
			return true;
	bool has_rules = region->binding == REGION_BOUND &&
			 (!region->binary || binary_state(region->binary) == BINARY_READY);
	if (!has_rules || (region->replaced_other && now - region->since_ns < SETTLING_TIME) ||
	    !address_space_holds(&entry->process->space, region))
		return false;
	if (entry->nr_regions == MAX_HOT_MAPPINGS)
		remove_region(entry, 0);
	entry->regions[entry->nr_regions++] = region_share(region);
	entry->changed = true;
	return true;
}

/* A main thread may leave its process running, so only a miss after the last exit shows life. */
static bool seems_alive(const struct process *process, uint64_t now)
{
	return !process->ended_ns && (!process->exited_ns || now - process->exited_ns > SECOND);
}

static struct entry *admit(struct hot_processes *hot, struct process *process, uint64_t now)
{
	if (process->misses < MISSES_WHEN_HOT || !seems_alive(process, now) ||
	    !hot->layout->sizes.nr_cells)
		return NULL;
	if (hot->entries.len == hot->layout->sizes.max_processes) {
		hot->wants_room = true;
		return NULL;
	}
	struct entry *entry = NEW(struct entry);
	*entry = (struct entry){ process_share(process), now, process->space.replacements };
	hashmap_put(&hot->entries, &process->id, entry);
	return entry;
}

void hot_processes_note_miss(struct hot_processes *hot, struct process *process,
			     const struct placed_frame *frames, size_t nr_frames)
{
	uint64_t now = clock_now_ns();
	process->misses++;
	struct entry *entry = hashmap_get(&hot->entries, &process->id);
	entry = entry ? entry : admit(hot, process, now);
	if (!entry)
		return;
	entry->seen_ns = now;
	for (const struct placed_frame *frame = frames; frame < frames + nr_frames; frame++) {
		struct region *region = frame->region;
		if (region && add_region(entry, region, now) && region->binary)
			hot_chunks_load(hot->chunks, region->binary,
					region_file_offset(region, frame->frame.code));
	}
}

void hot_processes_note_hit(struct hot_processes *hot, const struct process *process,
			    uint64_t time_ns)
{
	struct entry *entry = hashmap_get(&hot->entries, &process->id);
	if (entry)
		entry->seen_ns = MAX(entry->seen_ns, time_ns);
}

static struct hot_mapping describe_region(const struct region *region)
{
	struct hot_mapping mapping = { region->start, region->end };
	if (!region->binary)
		return mapping;
	/* A mapping may be longer than its file, and the ids that follow are another binary's. */
	uint64_t covered = (uint64_t)binary_nr_chunks(region->binary) << CHUNK_SHIFT;
	mapping.end = region->start +
		      MIN(region->end - region->start, covered - MIN(covered, region->offset));
	mapping.code_address = code_address_of(region->binary, region->offset);
	return mapping;
}

static int compare_mappings(const void *a, const void *b)
{
	return COMPARE(((const struct hot_mapping *)a)->start,
		       ((const struct hot_mapping *)b)->start);
}

static void sync_entry(const struct hot_processes *hot, struct entry *entry)
{
	const struct process *process = entry->process;
	for (unsigned i = entry->nr_regions;
	     entry->replacements != process->space.replacements && i--;)
		if (!address_space_holds(&process->space, entry->regions[i]))
			remove_region(entry, i);
	entry->replacements = process->space.replacements;
	if (!entry->changed)
		return;
	struct hot_process value = { .nr_mappings = entry->nr_regions };
	for (unsigned i = 0; i < entry->nr_regions; i++)
		value.mappings[i] = describe_region(entry->regions[i]);
	qsort(value.mappings, value.nr_mappings, sizeof(*value.mappings), compare_mappings);
	entry->changed =
		bpf_map_update_elem(hot->layout->processes_fd, &process->id, &value, BPF_ANY);
	note_map_change(hot->layout->control);
}

static bool must_go(const struct hot_processes *hot, const struct entry *entry, uint64_t now)
{
	const struct process *process = entry->process;
	bool has_exited = process->exited_ns > entry->seen_ns - SECOND;
	return process->ended_ns ||
	       (hot->wants_room && (has_exited || now - entry->seen_ns > IDLE_TIME));
}

void hot_processes_sync(struct hot_processes *hot)
{
	uint64_t now = clock_now_ns();
	struct entry *entry;
	HASHMAP_EACH(entry, &hot->entries) {
		if (!must_go(hot, entry, now)) {
			sync_entry(hot, entry);
			continue;
		}
		bpf_map_delete_elem(hot->layout->processes_fd, &entry->process->id);
		if (!entry->process->ended_ns)
			note_map_change(hot->layout->control);
		entry_free(hashmap_remove(&hot->entries, &entry->process->id));
	}
	hot->wants_room = false;
}

struct table_use hot_processes_use(const struct hot_processes *hot)
{
	return (struct table_use){ "hot_processes", hot->entries.len,
				   hot->layout->sizes.max_processes };
}
