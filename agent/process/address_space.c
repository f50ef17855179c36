#include "process/address_space.h"

#include <string.h>

#define CLUTTER 2048

/* Has room at both ends, since the kernel hands out addresses downwards and /proc lists upwards. */
struct layout {
	unsigned references;
	struct region **storage, **regions;
	size_t len, capacity;
};

static void layout_release(struct layout *layout)
{
	if (!layout || --layout->references)
		return;
	for (size_t i = 0; i < layout->len; i++)
		region_release(layout->regions[i]);
	free((void *)layout->storage);
	free(layout);
}

static void move_regions(struct region **to, struct region *const *from, size_t count)
{
	if (count && to != from)
		memmove((void *)to, (const void *)from, count * sizeof(struct region *));
}

/* Puts a copy of the list in the middle of new storage, which takes the place of the old. */
static void layout_store(struct layout *layout, struct region *const *regions, size_t len)
{
	struct region **old = layout->storage;
	size_t room = len / 2 + 4;
	layout->len = len;
	layout->capacity = len + 2 * room;
	layout->storage =
		(struct region **)must_realloc(NULL, layout->capacity, sizeof(struct region *));
	layout->regions = layout->storage + room;
	move_regions(layout->regions, regions, len);
	free((void *)old);
}

/* Replaces those from @first to @end with up to three others, by moving the shorter side. */
static void layout_splice(struct layout *layout, size_t first, size_t end,
			  struct region *const *others, size_t nr_others)
{
	size_t before = layout->regions - layout->storage;
	if (MIN(before, layout->capacity - before - layout->len) < nr_others)
		layout_store(layout, layout->regions, layout->len);
	struct region **regions = layout->regions;
	if (first < layout->len - end) {
		layout->regions = regions + (end - first) - nr_others;
		move_regions(layout->regions, regions, first);
	} else {
		move_regions(regions + first + nr_others, regions + end, layout->len - end);
	}
	move_regions(layout->regions + first, others, nr_others);
	layout->len = layout->len - (end - first) + nr_others;
}

static struct layout *own_layout(struct address_space *space)
{
	struct layout *shared = space->layout;
	if (shared && shared->references == 1)
		return shared;
	struct layout *layout = NEW(struct layout);
	layout->references = 1;
	layout_store(layout, shared ? shared->regions : NULL, shared ? shared->len : 0);
	for (size_t i = 0; i < layout->len; i++)
		region_share(layout->regions[i]);
	layout_release(shared);
	space->layout = layout;
	return layout;
}

struct region *const *address_space_regions(const struct address_space *space, size_t *ret_len)
{
	*ret_len = space->layout ? space->layout->len : 0;
	return space->layout ? space->layout->regions : NULL;
}

/* The position of the first region that ends after @address. */
static size_t position_after(const struct address_space *space, uint64_t address)
{
	size_t low = 0, high;
	struct region *const *regions = address_space_regions(space, &high);
	while (low < high) {
		size_t middle = low + (high - low) / 2;
		if (regions[middle]->end <= address)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

/* The first present region that overlaps the range. */
static struct region *find_overlap(const struct address_space *space, uint64_t start, uint64_t end)
{
	size_t len, position = position_after(space, start);
	struct region *const *regions = address_space_regions(space, &len);
	return position < len && regions[position]->start < end ? regions[position] : NULL;
}

bool address_space_holds(const struct address_space *space, const struct region *region)
{
	return find_overlap(space, region->start, region->end) == region;
}

static void forget_oldest(struct address_space *space, size_t count)
{
	if (!count)
		return;
	struct retired_region *retired = space->retired.items;
	for (size_t i = 0; i < count; i++)
		region_release(retired[i].region);
	space->retired.len -= count;
	memmove(retired, retired + count, space->retired.len * sizeof(*retired));
}

/* Takes the layout's reference to @old, and keeps the part of it that @region covers. */
static void retire(struct address_space *space, struct region *old, struct region *region)
{
	space->replacements++;
	/* A loader maps a file's whole span and frees the gaps, which other code then moves into.
	 */
	bool fills_gap = old->binding == REGION_UNBOUND && old->start != region->start;
	region->replaced_other |=
		old->replaced_other || (!fills_gap && !region_same_code(old, region));
	if (space->retired.len == MAX_RETIRED_REGIONS)
		forget_oldest(space, MAX_RETIRED_REGIONS / 4);
	if (old->start < region->start || old->end > region->end) {
		struct region *whole = old;
		old = region_slice(whole, MAX(whole->start, region->start),
				   MIN(whole->end, region->end));
		region_release(whole);
	}
	vec_push(&space->retired, { old, region->since_ns });
}

static bool covers_with_same_code(const struct region *old, const struct region *region)
{
	return old && old->start <= region->start && old->end >= region->end &&
	       region_same_code(old, region);
}

void address_space_map(struct address_space *space, struct region *region)
{
	size_t len;
	address_space_regions(space, &len);
	const struct region *old = find_overlap(space, region->start, region->end);
	/* A JIT reports its memory again at each mprotect(). A file may have been rewritten
	 * meanwhile. */
	bool repeats = region->file->source != SOURCE_FILE && covers_with_same_code(old, region);
	if (repeats || region->start >= region->end || (!old && len >= MAX_REGIONS)) {
		region_release(region);
		return;
	}

	struct layout *layout = own_layout(space);
	size_t first = position_after(space, region->start), end = first, nr_new = 0;
	struct region **regions = layout->regions, *new_regions[3];
	while (end < len && regions[end]->start < region->end)
		end++;
	if (first < end && regions[first]->start < region->start)
		new_regions[nr_new++] =
			region_slice(regions[first], regions[first]->start, region->start);
	new_regions[nr_new++] = region;
	if (first < end && regions[end - 1]->end > region->end)
		new_regions[nr_new++] =
			region_slice(regions[end - 1], region->end, regions[end - 1]->end);
	for (size_t i = first; i < end; i++)
		retire(space, regions[i], region);
	layout_splice(layout, first, end, new_regions, nr_new);
}

void address_space_confirm(struct address_space *space, struct region *region)
{
	size_t len, first = position_after(space, region->start);
	struct region *const *regions = address_space_regions(space, &len);
	bool known = first < len && covers_with_same_code(regions[first], region), differs = false;
	for (size_t i = first; i < len && regions[i]->start < region->end; i++) {
		known |= regions[i]->since_ns > region->seen_ns;
		differs |= !region_same_code(regions[i], region);
	}
	if (known) {
		region_release(region);
		return;
	}
	/* The record of this change was lost, so nothing can be said of earlier times. */
	region->since_ns = differs ? region->seen_ns : 0;
	address_space_map(space, region);
	if (differs)
		forget_oldest(space, space->retired.len);
}

bool address_space_is_cluttered(const struct address_space *space)
{
	size_t len;
	address_space_regions(space, &len);
	return len >= CLAMP(2 * space->nr_listed, CLUTTER, MAX_REGIONS);
}

void address_space_prune(struct address_space *space, const struct mapping_facts *listed,
			 size_t nr_listed, uint64_t read_ns)
{
	struct layout *layout = own_layout(space);
	size_t kept = 0, next = 0;
	for (struct region **region = layout->regions; region < layout->regions + layout->len;
	     region++) {
		while (next < nr_listed && listed[next].end <= (*region)->start)
			next++;
		if ((*region)->since_ns > read_ns ||
		    (next < nr_listed && listed[next].start < (*region)->end))
			layout->regions[kept++] = *region;
		else
			region_release(*region);
	}
	layout->len = kept;
	space->nr_listed = kept;
	space->replacements++;
}

void address_space_fork(const struct address_space *parent, struct address_space *child)
{
	child->layout = parent->layout;
	if (child->layout)
		child->layout->references++;
}

void address_space_forget(struct address_space *space, uint64_t before_ns)
{
	size_t count = 0;
	while (count < space->retired.len && space->retired.items[count].until_ns < before_ns)
		count++;
	forget_oldest(space, count);
}

void address_space_drop(struct address_space *space)
{
	forget_oldest(space, space->retired.len);
	vec_free(&space->retired);
	layout_release(MOVE(space->layout));
}

int address_space_find(const struct address_space *space, uint64_t address, uint64_t first_ns,
		       uint64_t last_ns, struct region **ret)
{
	struct region *present = find_overlap(space, address, address + 1);
	if (!present)
		return -ENOENT;
	struct region *found = present->since_ns <= last_ns ? present : NULL;
	uint64_t covered_from_ns = present->since_ns;
	for (size_t i = space->retired.len; covered_from_ns > first_ns && i--;) {
		const struct retired_region *old = &space->retired.items[i];
		if (address < old->region->start || address >= old->region->end)
			continue;
		covered_from_ns = old->region->since_ns;
		if (covered_from_ns > last_ns)
			continue;
		if (found && !region_same_code(found, old->region))
			return -ESTALE;
		if (!found)
			found = old->region;
	}
	if (covered_from_ns > first_ns)
		return -ESTALE;
	*ret = found;
	return 0;
}
