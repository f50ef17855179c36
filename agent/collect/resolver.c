#include "collect/resolver.h"

#include <string.h>

#include "base/clock.h"
#include "collect/detour.h"
#include "context/entries.h"

#define MIN_QUEUE_SIZE (16 * MIB)
#define MAX_KERNEL_FRAMES 128
#define SEARCH_INTERVAL (10 * SECOND)

struct pending {
	struct pending *next;
	size_t size;
	struct window *window;
	struct count_key key;
	struct count_value value;
	struct raw_stack kernel, user;
	const struct miss_record *miss;
	const struct context *context;
	struct process *process; /* From the first attempt. */
	struct region *awaited;
	struct detour *detour;
	bool has_labels, has_files;
	struct label_answer labels;
	uint64_t storage[]; /* The frames, the miss and the context. */
};

struct resolver {
	struct resolver_parts parts;
	struct pending *first, **end;
	size_t queue_size, max_queue_size;
	struct placement placement;
};

struct resolver *resolver_new(const struct resolver_parts *parts)
{
	struct resolver *resolver = NEW(struct resolver);
	resolver->parts = *parts;
	resolver->end = &resolver->first;
	resolver->max_queue_size = MAX(MIN_QUEUE_SIZE, 2 * parts->settings->ring_size);
	resolver->placement.binder = parts->binder;
	resolver->placement.vms = parts->vms;
	resolver->placement.settings = parts->settings;
	return resolver;
}

static void remove_pending(struct resolver *resolver, struct pending **link)
{
	struct pending *pending = *link;
	*link = pending->next;
	if (!pending->next)
		resolver->end = link;
	resolver->queue_size -= pending->size;
	pending->window->nr_pending--;
	process_release(pending->process);
	region_release(pending->awaited);
	detour_release(pending->detour, pending);
}

void resolver_free(struct resolver *resolver)
{
	while (resolver && resolver->first)
		remove_pending(resolver, &resolver->first);
	free(resolver);
}

static const void *store_bytes(char **room, const void *bytes, size_t len)
{
	void *copy = *room;
	if (bytes)
		*room = mempcpy(copy, bytes, len);
	return copy;
}

void resolver_add(struct resolver *resolver, struct window *window,
		  const struct stack_store *stacks, const struct count_key *key,
		  const struct count_value *value, const struct miss_record *miss)
{
	struct raw_stack kernel = stack_store_find(stacks, key->kernel_stack);
	struct raw_stack user = stack_store_find(stacks, key->user_stack);
	size_t kernel_size = kernel.nr_frames * sizeof(struct frame);
	size_t user_size = user.nr_frames * sizeof(struct frame);
	/* A walk cannot go on from frames that never arrived. */
	if (!user.frames)
		miss = NULL;
	size_t miss_size = miss ? sizeof(*miss) + miss->nr_pages * MISS_PAGE_SIZE : 0;
	const struct context *context = stack_store_find_context(stacks, key->context);
	size_t context_size = context ? context_length(context) : 0;
	size_t size = sizeof(struct pending) + kernel_size + user_size + miss_size + context_size;

	struct pending *pending = must_realloc(NULL, 1, size);
	char *room = (char *)pending->storage;
	kernel.frames = store_bytes(&room, kernel.frames, kernel_size);
	user.frames = store_bytes(&room, user.frames, user_size);
	miss = miss ? store_bytes(&room, miss, miss_size) : NULL;
	context = context ? store_bytes(&room, context, context_size) : NULL;
	*pending =
		(struct pending){ NULL, size, window, *key, *value, kernel, user, miss, context };
	*resolver->end = pending;
	resolver->end = &pending->next;
	resolver->queue_size += size;
	window->nr_pending++;
}

static bool has_user_stack(const struct count_key *key)
{
	return key->user_stack != STACK_ID_NONE && key->user_stack != STACK_ID_KERNEL_THREAD;
}

static struct process *find_process(struct process_table *table, const struct pending *pending)
{
	const struct count_key *key = &pending->key;
	/* Inside exec, the kernel's count of execs and its record of this one are out of step. */
	if (!has_user_stack(key))
		return process_table_at(table, (pid_t)key->process.pid, pending->value.last_ns);
	return process_table_identify(table, &key->process, pending->value.first_ns);
}

static void await_region(struct resolver *resolver, struct pending *pending)
{
	struct placement *placement = &resolver->placement;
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

static void notice_runtimes(const struct resolver *resolver, struct process *process)
{
	const struct placement *placement = &resolver->placement;
	const struct region *last = NULL;
	for (size_t i = 0; i < placement->nr_frames; i++) {
		struct region *region = placement->frames[i].region;
		if (!region || region == last)
			continue;
		vm_table_notice(resolver->parts.vms, process, region);
		publishers_notice(resolver->parts.publishers, process, region);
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

static int look_behind_jit(struct resolver *resolver, const struct pending *pending)
{
	struct process *process = pending->process;
	if (!pending->miss || !resolver->parts.settings->runtimes ||
	    (process->searched_ns &&
	     pending->value.last_ns < process->searched_ns + SEARCH_INTERVAL) ||
	    vm_table_of(resolver->parts.vms, process) || !has_anonymous_frame(&resolver->placement))
		return 0;
	int err = search_for_runtime(&resolver->placement, process, pending->miss);
	if (!err)
		process->searched_ns = pending->value.last_ns;
	return err;
}

/* The process's runtime, if that has its frames on the stack and has yet to be read. */
static const struct vm *starting_jit(const struct resolver *resolver, const struct pending *pending)
{
	const struct vm *vm =
		pending->miss ? vm_table_of(resolver->parts.vms, pending->process) : NULL;
	return vm && vm->phase == VM_STARTING && !(vm->runtime->traits & RUNTIME_WALKS_AHEAD)
		       ? vm
		       : NULL;
}

/* A runtime that was not ready after a sample had no frames in it. */
static bool awaits_runtime(const struct resolver *resolver, const struct pending *pending)
{
	const struct vm *vm = starting_jit(resolver, pending);
	return detour_is_under_way(pending->detour) ||
	       (vm && vm->failed_ns < pending->value.last_ns);
}

/* The kernel must know a region to see that it has no file. */
static void note_claimed_region(const struct resolver *resolver, const struct pending *pending)
{
	const struct placement *placement = &resolver->placement;
	struct placed_frame claimed = { .frame.code = placement->claimed_at.pc };
	if (placement->vm->attachment.info.traits & RUNTIME_CLAIMS_ANONYMOUS &&
	    !address_space_find(&pending->process->space, claimed.frame.code,
				pending->value.first_ns, pending->value.last_ns, &claimed.region) &&
	    !binder_prepare(placement->binder, claimed.region, &placement->access))
		hot_processes_note_miss(resolver->parts.hot, pending->process, &claimed, 1);
}

/* As place_stack(), but takes the detours. */
static int place_pending(struct resolver *resolver, struct pending *pending)
{
	struct placement *placement = &resolver->placement;
	placement->resume_from = NULL;
	struct raw_stack stack = pending->detour
					 ? detour_progress(pending->detour, &placement->resume_from)
					 : pending->user;
	int err = place_stack(placement, stack, pending->miss);
	notice_runtimes(resolver, pending->process);
	if (err != -EINPROGRESS)
		return err ? err : look_behind_jit(resolver, pending);
	note_claimed_region(resolver, pending);
	detour_start(&pending->detour, placement, pending->miss);
	return detour_is_under_way(pending->detour) ? err : 0;
}

/* Leaves the result in resolver->placement, or returns -EAGAIN. */
static int place_user_stack(struct resolver *resolver, struct pending *pending, bool is_last_chance)
{
	const struct resolver_parts *parts = &resolver->parts;
	struct placement *placement = &resolver->placement;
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
	if (!is_last_chance && awaits_runtime(resolver, pending))
		return -EAGAIN;
	err = place_pending(resolver, pending);
	if (err == -EAGAIN)
		await_region(resolver, pending);
	if (err || (!is_last_chance && awaits_runtime(resolver, pending)))
		return -EAGAIN;
	if (placement->end == STACK_MAPPINGS_UNKNOWN)
		process_table_recheck(parts->processes, pending->process);
	/* With tables but no runtime, the kernel would cut the stacks that could have waited. */
	if (starting_jit(resolver, pending))
		return 0;
	if (pending->user.end == WALK_MISS)
		hot_processes_note_miss(parts->hot, pending->process, placement->frames,
					placement->nr_frames);
	else
		hot_processes_note_hit(parts->hot, pending->process, pending->value.last_ns);
	return 0;
}

static uint32_t add_anonymous_site(struct window *window, const struct placement *placement,
				   struct process *process, const struct placed_frame *placed)
{
	struct frame frame;
	struct vm *vm = vm_table_perf_map(placement->vms, process, placed->frame.code,
					  placement->value->last_ns, &frame);
	return vm ? window_perf_map_site(window, placed->region, vm, frame)
		  : window_user_site(window, placed->region, placed->frame.code);
}

static size_t add_user_sites(struct window *window, const struct placement *placement,
			     struct process *process, uint32_t *sites)
{
	bool is_past_runtime_frame = false;
	for (size_t i = 0; i < placement->nr_frames; i++) {
		const struct placed_frame *placed = &placement->frames[i];
		struct vm *vm = placement->vm;
		is_past_runtime_frame |= !placed->region;
		if (!placed->region)
			sites[i] = window_runtime_site(window, vm, placed->frame);
		else if (placed->region->file->source == SOURCE_ANONYMOUS)
			sites[i] = add_anonymous_site(window, placement, process, placed);
		else if (is_past_runtime_frame && placed->region->binary == vm->region->binary)
			sites[i] = window_plumbing_site(window, placed->region, placed->frame.code,
							vm->runtime);
		else
			sites[i] = window_user_site(window, placed->region, placed->frame.code);
	}
	return placement->nr_frames;
}

static struct label_answer labels_with_request(const struct resolver *resolver,
					       const struct pending *pending)
{
	struct label_answer labels = pending->labels;
	if (!pending->context)
		return labels;
	CLEANUP(label_list_drop) struct label_list published = { 0 };
	context_labels(pending->context, &pending->process->published.keys, &published);
	labels.label_set = request_labeler_add(resolver->parts.requests, &published,
					       pending->window->report.profile, labels.label_set,
					       clock_now_ns());
	return labels;
}

static void add_to_window(const struct resolver *resolver, const struct pending *pending)
{
	const struct placement *placement = &resolver->placement;
	const struct count_value *value = &pending->value;
	struct window *window = pending->window;
	struct account *account = window_account(window, &pending->key);
	if (!window_has_room(window)) {
		account->lost[LOSS_WINDOW_FULL] += value->count;
		return;
	}
	uint32_t sites[MAX_KERNEL_FRAMES + MAX_FRAMES + 2];
	size_t len = 0;
	for (size_t i = 0; i < MIN(pending->kernel.nr_frames, MAX_KERNEL_FRAMES); i++)
		sites[len++] = window_kernel_site(window, resolver->parts.kernel,
						  pending->kernel.frames[i].code);
	enum stack_end end = placement->end;
	if (pending->kernel.end != WALK_ROOT) {
		end = pending->kernel.end == WALK_MISS ? STACK_BUFFER_FULL : STACK_TOO_DEEP;
		sites[len++] = window_cut_site(window, end);
	}
	len += add_user_sites(window, placement, pending->process, sites + len);
	if (placement->end >= FIRST_TRUNCATED_END) {
		uint32_t cut = window_cut_site(window, placement->end);
		if (!len || sites[len - 1] != cut)
			sites[len++] = cut;
	}
	/* The kernel keeps the stacks of a few of its own threads to itself. */
	if (!len) {
		end = STACK_UNREADABLE;
		sites[len++] = window_cut_site(window, end);
	}

	window_add(window, sites, len, labels_with_request(resolver, pending), &pending->key,
		   value);
	account->ends[end] += value->count;
	account->finished_late += pending->miss ? value->count : 0;
}

/* A process's name comes from /proc along with its mappings, or from its memory. */
enum labeling resolver_label(const struct resolver_parts *parts, struct window *window,
			     const struct label_request *request, struct label_answer *ret)
{
	if (request->key->user_stack != STACK_ID_KERNEL_THREAD && !request->is_last_chance) {
		bool is_coming = labeler_may_look_into(parts->labeler, request->key->cgroup_id) &&
				 publishers_prepare(parts->publishers, request->process) == -EAGAIN;
		if (process_table_prepare(parts->processes, request->process, request->time_ns) ==
			    -EAGAIN ||
		    is_coming)
			return LABELS_COMING;
	}
	return labeler_label(parts->labeler, request, &window->labels, window->report.profile, ret);
}

static enum labeling label_sample(struct resolver *resolver, struct pending *pending,
				  bool is_last_chance)
{
	if (pending->has_labels)
		return LABELED;
	/* It came in the moment between the start of a window and that of a pause. */
	if (!(counted_types(pending->window->report.running_types) &
	      TYPE_BIT(pending->key.profile_type)))
		return LABELS_DROPPED;
	struct label_request request = { pending->process, &pending->key, pending->value.last_ns,
					 is_last_chance };
	enum labeling result =
		resolver_label(&resolver->parts, pending->window, &request, &pending->labels);
	pending->has_labels = result == LABELED;
	return result;
}

/* False if the sample must wait. Labels come first, so that no file is opened for one that is
 * dropped. */
static bool settle(struct resolver *resolver, struct pending *pending, bool is_last_chance)
{
	struct account *account = window_account(pending->window, &pending->key);
	switch (label_sample(resolver, pending, is_last_chance)) {
	case LABELS_COMING:
		/* A short-lived container may be gone by the time they come. */
		if (!pending->has_files && labeler_keeps_all(resolver->parts.labeler))
			pending->has_files = !place_user_stack(resolver, pending, false);
		return false;
	case LABELS_DROPPED:
		account->filtered_late += pending->value.count;
		return true;
	case LABELS_WITHHELD:
		account->lost[LOSS_LABELS_LATE] += pending->value.count;
		return true;
	default:
		if (place_user_stack(resolver, pending, is_last_chance))
			return false;
		add_to_window(resolver, pending);
		return true;
	}
}

static void run_queue(struct resolver *resolver, uint64_t overdue_ns, size_t max_size)
{
	for (struct pending **link = &resolver->first; *link;) {
		struct pending *pending = *link;
		if (!pending->process)
			pending->process =
				process_share(find_process(resolver->parts.processes, pending));
		uint64_t window_end_ns = pending->window->end_ns;
		bool is_last_chance = (window_end_ns && window_end_ns <= overdue_ns) ||
				      resolver->queue_size > max_size;
		if (settle(resolver, pending, is_last_chance))
			remove_pending(resolver, link);
		else
			link = &pending->next;
	}
}

void resolver_run(struct resolver *resolver, uint64_t overdue_ns)
{
	run_queue(resolver, overdue_ns, SIZE_MAX);
	if (resolver->queue_size > resolver->max_queue_size)
		run_queue(resolver, overdue_ns, resolver->max_queue_size / 4 * 3);
}

struct table_use resolver_use(const struct resolver *resolver)
{
	return (struct table_use){ "waiting_bytes", resolver->queue_size,
				   resolver->max_queue_size };
}
