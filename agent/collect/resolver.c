#include "collect/resolver.h"

#include <string.h>

#include "collect/detour.h"
#include "collect/pending_sites.h"
#include "collect/pending_stack.h"
#include "context/entries.h"

#define MIN_QUEUE_SIZE (16 * MIB)

struct resolver {
	struct resolver_parts parts;
	struct pending *first, **end;
	size_t queue_size, max_queue_size;
	struct placement placement;
	struct rule_cache rules;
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
	resolver->placement.rules = &resolver->rules;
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

static struct process *find_process(struct process_table *table, const struct pending *pending)
{
	const struct count_key *key = &pending->key;
	/* Inside exec, the kernel's count of execs and its record of this one are out of step. */
	if (!has_user_stack(key))
		return process_table_at(table, (pid_t)key->process.pid, pending->value.last_ns);
	return process_table_identify(table, &key->process, pending->value.first_ns);
}

bool resolver_awaits_name(const struct resolver_parts *parts, const struct label_request *request)
{
	if (request->key->user_stack == STACK_ID_KERNEL_THREAD || request->is_last_chance)
		return false;
	bool is_coming = !routines_cover(parts->routines, request->key, request->time_ns) &&
			 labeler_may_look_into(parts->labeler, request->key->cgroup_id) &&
			 publishers_prepare(parts->publishers, request->process) == -EAGAIN;
	int err = process_table_prepare(parts->processes, request->process, request->time_ns);
	return is_coming || err == -EAGAIN;
}

enum labeling resolver_label(const struct resolver_parts *parts, struct window *window,
			     const struct label_request *request, struct label_answer *ret)
{
	if (resolver_awaits_name(parts, request))
		return LABELS_COMING;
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
	const struct resolver_parts *parts = &resolver->parts;
	struct placement *placement = &resolver->placement;
	struct account *account = window_account(pending->window, &pending->key);
	switch (label_sample(resolver, pending, is_last_chance)) {
	case LABELS_COMING:
		/* A short-lived container may be gone by the time they come. */
		if (!pending->has_files && labeler_keeps_all(parts->labeler))
			pending->has_files = !pending_place(parts, placement, pending, false);
		return false;
	case LABELS_DROPPED:
		account->filtered_late += pending->value.count;
		return true;
	case LABELS_WITHHELD:
		account->lost[LOSS_LABELS_LATE] += pending->value.count;
		return true;
	default:
		if (pending_place(parts, placement, pending, is_last_chance))
			return false;
		pending_add_to_window(parts, placement, pending);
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
