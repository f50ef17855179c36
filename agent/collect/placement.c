#include "collect/placement.h"

#include <string.h>

#include "collect/interleave.h"
#include "collect/late_walk.h"

static int find_region(const struct placement *placement, uint64_t address, struct region **ret)
{
	return address_space_find(&placement->access.process->space, address,
				  placement->value->first_ns, placement->value->last_ns, ret);
}

static int prepare_region(struct placement *placement, struct region *region)
{
	int err = binder_prepare(placement->binder, region, &placement->access);
	if (err != -EAGAIN)
		return err;
	placement->awaited = region;
	return placement->is_last_chance ? -ETIMEDOUT : -EAGAIN;
}

/* For a region that is prepared. Code past the end of its file counts as having none. */
static uint64_t code_address_in(const struct region *region, uint64_t address)
{
	uint64_t offset = region_file_offset(region, address);
	if (!region->binary || offset >> CHUNK_SHIFT >= binary_nr_chunks(region->binary))
		return 0;
	return code_address_of(region->binary, offset);
}

enum walk_end placement_find_code(void *context, __u64 address, struct code_lookup *ret)
{
	struct placement *placement = context;
	struct region *region;
	int err = find_region(placement, address, &region);
	if (err == -ENOENT)
		return WALK_BAD_RETURN;
	err = err ? err : prepare_region(placement, region);
	if (err)
		return WALK_UNSUPPORTED; /* Placing this frame comes upon the real reason. */
	ret->code_address = code_address_in(region, address);
	if (ret->code_address)
		ret->cells = binary_chunk(region->binary,
					  region_file_offset(region, address) >> CHUNK_SHIFT,
					  &ret->nr_cells);
	if (!ret->cells)
		ret->nr_cells = 0;
	return WALK_GOES_ON;
}

static bool is_claimed(const struct placement *placement, uint64_t address)
{
	if (!placement->vm || placement->vm->phase != VM_READY)
		return false;
	const struct runtime_info *info = &placement->vm->attachment.info;
	struct region *region;
	if (range_holds(&info->claims[0], address) || range_holds(&info->claims[1], address))
		return true;
	if (!(info->traits & RUNTIME_CLAIMS_ANONYMOUS) || find_region(placement, address, &region))
		return false;
	if (!region_same_file(region, placement->vm->region))
		return region->file->source == SOURCE_ANONYMOUS;
	uint64_t code_address =
		code_address_of(placement->vm->region->binary, region_file_offset(region, address));
	return code_page_of(code_address) - info->first_claimed_page < info->nr_claimed_pages;
}

static enum walk_end find_unclaimed_code(void *context, __u64 address, struct code_lookup *ret)
{
	struct placement *placement = context;
	placement->is_claimed = is_claimed(placement, address);
	return placement->is_claimed ? WALK_MISS : placement_find_code(context, address, ret);
}

static enum stack_end end_of_walk(const struct raw_stack *stack, bool from_copy)
{
	switch (stack->end) {
	case WALK_ROOT:
		return STACK_WHOLE;
	case WALK_MISS: /* Counted in the kernel, because the miss itself found no room. */
		return STACK_BUFFER_FULL;
	case WALK_TOO_DEEP:
		return STACK_TOO_DEEP;
	case WALK_NO_RULE:
		return STACK_NO_UNWIND_INFO;
	case WALK_BAD_READ:
		return from_copy ? STACK_COPY_ENDED : STACK_UNREADABLE;
	case WALK_BAD_RETURN:
		return stack->nr_frames ? STACK_BAD_RETURN : STACK_MAPPINGS_UNKNOWN;
	case WALK_32_BIT:
		return STACK_32_BIT;
	case WALK_LATE:
		return STACK_TABLE_LATE;
	case WALK_MOVED_ON:
		return STACK_MOVED_ON;
	case WALK_CODE_GONE:
		return STACK_CODE_GONE;
	case WALK_FROZEN:
		return STACK_FROZEN;
	default:
		return STACK_UNSUPPORTED_RULE;
	}
}

static int cut(struct placement *placement, enum stack_end end)
{
	placement->end = end;
	return -ECANCELED;
}

/* Returns 0, -EAGAIN, or -ECANCELED after setting the end. */
static int place_frame(struct placement *placement, const struct frame *frame)
{
	if (frame->kind >= FRAME_ANCHOR) {
		if (placement->vm)
			placement->frames[placement->nr_frames++] =
				(struct placed_frame){ NULL, *frame };
		return 0;
	}
	bool by_tables = frame->kind == FRAME_NATIVE;
	struct region *region;
	int err = find_region(placement, frame->code, &region);
	if (err == -ENOENT)
		return cut(placement, by_tables || !placement->nr_frames ? STACK_MAPPINGS_UNKNOWN
									 : STACK_NO_UNWIND_INFO);
	if (err)
		return cut(placement, STACK_MAPPING_CHANGED);
	err = prepare_region(placement, region);
	if (err == -EAGAIN)
		return err;
	placement->frames[placement->nr_frames++] = (struct placed_frame){ region, *frame };
	if (!by_tables)
		return 0;
	if (err)
		return cut(placement,
			   err == -ETIMEDOUT ? STACK_TABLE_LATE : STACK_FILE_UNAVAILABLE);
	/* The frame itself is right, but the kernel went on from it by another file's rules. */
	bool went_astray = frame->detail != code_page_of(code_address_in(region, frame->code)) &&
			   frame->detail != code_page_of(code_address_in(region, frame->code - 1));
	return went_astray ? cut(placement, STACK_MAPPING_CHANGED) : 0;
}

/* A chain of frame pointers does not say where the root is, but the outermost frame's rule does. */
static bool ends_at_root(struct placement *placement)
{
	struct code_lookup code = { 0 };
	return placement->nr_frames &&
	       placement_find_code(placement,
				   placement->frames[placement->nr_frames - 1].frame.code,
				   &code) == WALK_GOES_ON &&
	       late_walk_rule_kind(&code) == RULE_ROOT;
}

static bool walks_ahead(const struct placement *placement)
{
	return placement->vm && placement->vm->runtime->traits & RUNTIME_WALKS_AHEAD;
}

static struct raw_stack finish_walk(struct placement *placement, struct raw_stack stack,
				    const struct miss_record *miss, struct frame *frames)
{
	if (stack.nr_frames)
		memcpy(frames, stack.frames, stack.nr_frames * sizeof(*frames));
	uint32_t nr_ahead = 0;
	while (nr_ahead < stack.nr_frames && frames[nr_ahead].kind >= FRAME_ANCHOR &&
	       walks_ahead(placement))
		nr_ahead++;
	struct late_walk late = {
		.miss = miss,
		.address_mask = placement->settings->address_mask,
		.from = placement->resume_from,
		.find_code = find_unclaimed_code,
		.context = placement,
		.frames = frames,
		.nr_frames = stack.nr_frames,
		.runtime = walks_ahead(placement) ? &placement->vm->attachment : NULL,
		.max_frames = MIN(placement->settings->max_frames + nr_ahead, MAX_FRAMES),
		.rules = placement->rules,
	};
	enum walk_end end = late_walk_run(&late);
	placement->claimed_at = late.stopped_at;
	placement->max_frames = late.max_frames;
	return (struct raw_stack){ frames, late.nr_frames, end, stack.runtime };
}

int place_stack(struct placement *placement, struct raw_stack stack, const struct miss_record *miss)
{
	struct frame frames[MAX_FRAMES];
	placement->vm = vm_table_numbered(placement->vms, stack.runtime);
	if (miss && !placement->vm)
		placement->vm = vm_table_of(placement->vms, placement->access.process);
	placement->is_claimed = false;
	if (miss && (!placement->resume_from || stack.end == WALK_MISS))
		stack = finish_walk(placement, stack, miss, frames);
	placement->nr_frames = 0;
	placement->end = placement->is_claimed ? STACK_TABLE_LATE : end_of_walk(&stack, miss);
	for (size_t i = 0; i < stack.nr_frames; i++) {
		int err = place_frame(placement, &stack.frames[i]);
		if (err == -EAGAIN)
			return err;
		if (err) {
			placement->is_claimed = false;
			break;
		}
	}
	if (placement->is_claimed && !placement->is_last_chance)
		return -EINPROGRESS;
	if (placement->settings->frame_pointers_only && ends_at_root(placement))
		placement->end = STACK_WHOLE;
	if (walks_ahead(placement))
		interleave_frames(placement);
	return 0;
}

/* The next region that the copied stack points into, from word *@at on; or NULL. */
static struct region *next_region_on_stack(const struct placement *placement,
					   const struct miss_record *miss, size_t *at)
{
	const uint64_t *words = (const uint64_t *)(miss + 1);
	while (*at < miss->nr_pages * MISS_PAGE_SIZE / sizeof(*words)) {
		struct region *region;
		if (!find_region(placement, words[(*at)++] & placement->settings->address_mask,
				 &region))
			return region;
	}
	return NULL;
}

void open_files_ahead(struct placement *placement, const struct miss_record *miss)
{
	size_t at = 0;
	for (struct region *region; (region = next_region_on_stack(placement, miss, &at));)
		binder_prepare(placement->binder, region, &placement->access);
}

int search_for_runtime(struct placement *placement, struct process *process,
		       const struct miss_record *miss)
{
	int err = 0;
	size_t at = 0;
	for (struct region *region; (region = next_region_on_stack(placement, miss, &at));) {
		if (prepare_region(placement, region) == -EAGAIN)
			err = -EAGAIN;
		else
			vm_table_notice(placement->vms, process, region);
	}
	return vm_table_of(placement->vms, process) ? 0 : err;
}
