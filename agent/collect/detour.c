#include "collect/detour.h"

#include "collect/late_walk.h"

#define MAX_ANONYMOUS_RANGES 4096

struct progress {
	struct frame *frames;
	uint32_t nr_frames;
	enum walk_end end;
	struct walk_state state;
};

struct detour {
	struct job job;
	bool is_under_way;
	void *orphan; /* What to free on arrival, if the sample could not wait. */
	struct vm *vm;
	struct progress done;

	/* The worker's. */
	struct late_walk late;
	struct target_memory memory;
	VEC(struct address_range) anonymous; /* Ascending; only if the runtime claims them. */
	struct progress next;
};

static int compare_range(const void *key, const void *item)
{
	const struct address_range *range = item;
	uint64_t address = *(const uint64_t *)key;
	return address < range->start ? -1 : address >= range->end;
}

/* Tables belong to the loop's thread, so code that has a file ends the detour. */
static enum walk_end find_code(void *context, __u64 address, struct code_lookup *ret)
{
	const struct detour *detour = context;
	return detour->anonymous.len &&
			       bsearch(&address, detour->anonymous.items, detour->anonymous.len,
				       vec_item_size(&detour->anonymous), compare_range)
		       ? WALK_GOES_ON
		       : WALK_MISS;
}

static bool confirm(struct detour *detour, const struct late_walk *late, enum walk_end end)
{
	const struct vm *vm = detour->vm;
	if (end != WALK_MISS && end != WALK_ROOT && detour->memory.err == -ESRCH)
		return false;
	uint32_t first = detour->done.nr_frames;
	struct late_frames found = { late->miss, late->frames + first, late->nr_frames - first,
				     end == WALK_NO_RULE || end == WALK_BAD_RETURN };
	return !vm->runtime->confirm_late ||
	       vm->runtime->confirm_late(&vm->attachment, &detour->memory, &found);
}

static void run_detour(struct job *job)
{
	struct detour *detour = CONTAINER_OF(job, struct detour, job);
	const struct progress *done = &detour->done;
	struct frame frames[MAX_FRAMES];
	memcpy(frames, done->frames, done->nr_frames * sizeof(*frames));
	struct late_walk late = detour->late;
	late.frames = frames;
	enum walk_end end = late_walk_run(&late);
	if (end == WALK_MISS && late.stopped_at.pc == done->state.pc &&
	    late.nr_frames == done->nr_frames)
		end = WALK_NO_RULE;
	if (!confirm(detour, &late, end)) {
		end = WALK_CODE_GONE;
		late.nr_frames = done->nr_frames;
	}
	detour->next =
		(struct progress){ must_copy(frames, (late.nr_frames ?: 1) * sizeof(*frames)),
				   late.nr_frames, end, late.stopped_at };
}

/* Names are asked for at once, while their code may still be there. */
static void want_names(const struct detour *detour)
{
	for (size_t i = detour->done.nr_frames; i < detour->next.nr_frames; i++)
		if (detour->next.frames[i].kind >= FRAME_RUNTIME)
			vm_want_name(detour->vm, detour->next.frames[i]);
}

static void end_detour(struct job *job, bool cancelled)
{
	struct detour *detour = CONTAINER_OF(job, struct detour, job);
	detour->is_under_way = false;
	vec_free(&detour->anonymous);
	if (cancelled || detour->orphan) {
		free(detour->next.frames);
		detour->done.end = WALK_NO_RULE;
	} else {
		want_names(detour);
		free(detour->done.frames);
		detour->done = detour->next;
		const struct watch *on_progress = &detour->vm->services->on_progress;
		on_progress->fire(on_progress->context);
	}
	detour->next.frames = NULL;
	if (detour->orphan)
		detour_release(detour, detour->orphan);
}

static void list_anonymous(struct detour *detour, const struct address_space *space)
{
	size_t len;
	struct region *const *regions = address_space_regions(space, &len);
	for (size_t i = 0; i < len && detour->anonymous.len < MAX_ANONYMOUS_RANGES; i++)
		if (regions[i]->file->source == SOURCE_ANONYMOUS)
			vec_push(&detour->anonymous, { regions[i]->start, regions[i]->end });
}

void detour_start(struct detour **owner, const struct placement *placement,
		  const struct miss_record *miss)
{
	if (!*owner) {
		*owner = NEW(struct detour);
		(*owner)->vm = vm_share(placement->vm);
	}
	struct detour *detour = *owner;
	const struct vm *vm = detour->vm;
	struct progress *done = &detour->done;
	*done = (struct progress){ must_realloc(done->frames, placement->nr_frames + 1,
						sizeof(*done->frames)),
				   placement->nr_frames, WALK_MISS, placement->claimed_at };
	for (size_t i = 0; i < done->nr_frames; i++)
		done->frames[i] = placement->frames[i].frame;
	detour->memory = (struct target_memory){ vm_pid(vm) };
	if (detour->memory.pid && vm->attachment.info.traits & RUNTIME_HEAP_PER_THREAD)
		detour->memory.pid = (pid_t)miss->value.tid;
	detour->late = (struct late_walk){
		.miss = miss,
		.from = &done->state,
		.address_mask = placement->settings->address_mask,
		.find_code = find_code,
		.context = detour,
		.nr_frames = done->nr_frames,
		.max_frames = placement->max_frames,
		.runtime = &vm->attachment,
		.memory = &detour->memory,
		.has_run_on = true,
	};
	if (vm->attachment.info.traits & RUNTIME_CLAIMS_ANONYMOUS)
		list_anonymous(detour, &placement->access.process->space);
	detour->job = (struct job){ run_detour, end_detour, vm->attachment.info.serial };
	detour->is_under_way = true;
	if (workers_submit(vm->services->workers, &detour->job))
		end_detour(&detour->job, true);
}

bool detour_is_under_way(const struct detour *detour)
{
	return detour && detour->is_under_way;
}

struct raw_stack detour_progress(const struct detour *detour, const struct walk_state **ret_state)
{
	*ret_state = &detour->done.state;
	return (struct raw_stack){ detour->done.frames, detour->done.nr_frames, detour->done.end,
				   detour->vm->attachment.info.serial };
}

void detour_release(struct detour *detour, void *memory)
{
	if (detour_is_under_way(detour)) {
		detour->orphan = memory;
		return;
	}
	if (detour) {
		vm_release(detour->vm);
		free(detour->done.frames);
		free(detour);
	}
	free(memory);
}
