#include "collect/pending_stack.h"

#include "base/clock.h"
#include "collect/detour.h"

#define SEARCH_INTERVAL (10 * SECOND)

static void await_region(struct placement *placement, struct pending *pending)
{
	struct region *region = placement->awaited;
	bool is_new_file =
		!region->file->binary || binary_state(region->file->binary) == BINARY_PENDING;
	if (pending->miss && is_new_file && !pending->process->opened_ahead) {
		pending->process->opened_ahead = true;
		open_files_ahead(placement, pending->miss);
	}
	region_share(region);
	region_release(pending->awaited);
	pending->awaited = region;
}

static void notice_runtimes(const struct resolver_parts *parts, const struct placement *placement,
			    struct process *process)
{
	const struct region *last = NULL;
	for (size_t i = 0; i < placement->nr_frames; i++) {
		struct region *region = placement->frames[i].region;
		if (!region || region == last)
			continue;
		vm_table_notice(placement->vms, process, region);
		publishers_notice(parts->publishers, process, region);
		last = region;
	}
}

static bool has_anonymous_frame(const struct placement *placement)
{
	for (size_t i = 0; i < placement->nr_frames; i++)
		if (placement->frames[i].region &&
		    placement->frames[i].region->file->source == SOURCE_ANONYMOUS)
			return true;
	return false;
}

/* A sample may wait for a file until its process has gone, and a container's perf map with it. */
static void open_perf_map_ahead(const struct placement *placement, const struct pending *pending)
{
	struct frame unused;
	for (size_t i = 0; i < placement->nr_frames; i++) {
		const struct placed_frame *placed = &placement->frames[i];
		if (placed->region && placed->region->file->source == SOURCE_ANONYMOUS)
			vm_table_perf_map(placement->vms, pending->process, placed->frame.code,
					  pending->value.last_ns, &unused);
	}
}

static int look_behind_jit(struct placement *placement, const struct pending *pending)
{
	struct process *process = pending->process;
	if (!pending->miss || !placement->settings->runtimes ||
	    (process->searched_ns &&
	     pending->value.last_ns < process->searched_ns + SEARCH_INTERVAL) ||
	    vm_table_of(placement->vms, process) || !has_anonymous_frame(placement))
		return 0;
	int err = search_for_runtime(placement, process, pending->miss);
	if (!err)
		process->searched_ns = pending->value.last_ns;
	return err;
}

/* The process's runtime, if that has its frames on the stack and has yet to be read. */
static const struct vm *starting_jit(const struct placement *placement,
				     const struct pending *pending)
{
	const struct vm *vm = pending->miss ? vm_table_of(placement->vms, pending->process) : NULL;
	return vm && vm->phase == VM_STARTING && !(vm->runtime->traits & RUNTIME_WALKS_AHEAD)
		       ? vm
		       : NULL;
}

/* A runtime that was not ready after a sample had no frames in it. */
static bool awaits_runtime(const struct placement *placement, const struct pending *pending)
{
	const struct vm *vm = starting_jit(placement, pending);
	return detour_is_under_way(pending->detour) ||
	       (vm && vm->failed_ns < pending->value.last_ns);
}

/* The kernel must know a region to see that it has no file. */
static void note_claimed_region(struct hot_processes *hot, const struct placement *placement,
				const struct pending *pending)
{
	struct placed_frame claimed = { .frame.code = placement->claimed_at.pc };
	if (placement->vm->attachment.info.traits & RUNTIME_CLAIMS_ANONYMOUS &&
	    !address_space_find(&pending->process->space, claimed.frame.code,
				pending->value.first_ns, pending->value.last_ns, &claimed.region) &&
	    !binder_prepare(placement->binder, claimed.region, &placement->access))
		hot_processes_note_miss(hot, pending->process, &claimed, 1);
}

/* True only once for each, or the children that share a region could never be routine. */
static bool take_new_files(const struct placement *placement)
{
	bool has_any = false;
	for (size_t i = 0; i < placement->nr_frames; i++) {
		struct region *region = placement->frames[i].region;
		if (region && region->brought_file) {
			region->brought_file = false;
			has_any = true;
		}
	}
	return has_any;
}

/* Whether the sample did well to come while its process lived, or might have. */
static bool is_eventful(const struct resolver_parts *parts, const struct placement *placement,
			const struct pending *pending)
{
	const struct process *process = pending->process;
	return (pending->miss && take_new_files(placement)) || placement->end != STACK_WHOLE ||
	       placement->vm || vm_table_of(parts->vms, process) ||
	       has_anonymous_frame(placement) || publishers_know_of(parts->publishers, process);
}

/* Such a process will most likely have gone before the kernel could use its tables. */
static bool is_passing(const struct resolver_parts *parts, const struct pending *pending)
{
	uint64_t time_ns = pending->value.last_ns;
	return time_ns - pending->key.process.start_ns < SECOND &&
	       routines_cover(parts->routines, &pending->key, time_ns);
}

static int place_with_detours(const struct resolver_parts *parts, struct placement *placement,
			      struct pending *pending)
{
	placement->resume_from = NULL;
	struct raw_stack stack = pending->detour
					 ? detour_progress(pending->detour, &placement->resume_from)
					 : pending->user;
	int err = place_stack(placement, stack, pending->miss);
	notice_runtimes(parts, placement, pending->process);
	if (err != -EINPROGRESS)
		return err ? err : look_behind_jit(placement, pending);
	note_claimed_region(parts->hot, placement, pending);
	detour_start(&pending->detour, placement, pending->miss);
	return detour_is_under_way(pending->detour) ? err : 0;
}

int pending_place(const struct resolver_parts *parts, struct placement *placement,
		  struct pending *pending, bool is_last_chance)
{
	placement->nr_frames = 0;
	placement->end = has_user_stack(&pending->key) ? STACK_MAPPINGS_UNKNOWN : STACK_KERNEL_ONLY;
	if (placement->end == STACK_KERNEL_ONLY)
		return 0;
	int err = process_table_prepare(parts->processes, pending->process, pending->value.last_ns);
	if (err)
		return err == -EAGAIN && !is_last_chance ? -EAGAIN : 0;

	placement->value = &pending->value;
	placement->access = (struct file_access){ pending->process, (pid_t)pending->value.tid,
						  pending->value.mount_ns };
	placement->is_last_chance = is_last_chance;
	if (!is_last_chance && pending->awaited &&
	    binder_prepare(parts->binder, pending->awaited, &placement->access) == -EAGAIN)
		return -EAGAIN;
	if (!is_last_chance && awaits_runtime(placement, pending))
		return -EAGAIN;
	err = place_with_detours(parts, placement, pending);
	if (err == -EAGAIN) {
		await_region(placement, pending);
		open_perf_map_ahead(placement, pending);
	}
	if (err || (!is_last_chance && awaits_runtime(placement, pending)))
		return -EAGAIN;
	routines_note(parts->routines, &pending->key, pending->value.last_ns,
		      is_eventful(parts, placement, pending));
	if (placement->end == STACK_MAPPINGS_UNKNOWN)
		process_table_recheck(parts->processes, pending->process);
	/* With tables but no runtime, the kernel would cut the stacks that could have waited. */
	if (starting_jit(placement, pending) || is_passing(parts, pending))
		return 0;
	if (pending->user.end == WALK_MISS)
		hot_processes_note_miss(parts->hot, pending->process, placement->frames,
					placement->nr_frames);
	else
		hot_processes_note_hit(parts->hot, pending->process, pending->value.last_ns);
	return 0;
}
