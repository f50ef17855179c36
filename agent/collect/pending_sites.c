#include "collect/pending_sites.h"

#include "base/clock.h"
#include "context/entries.h"

#define MAX_KERNEL_FRAMES 128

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

static struct label_answer labels_with_request(const struct resolver_parts *parts,
					       const struct pending *pending)
{
	struct label_answer labels = pending->labels;
	if (!pending->context)
		return labels;
	CLEANUP(label_list_drop) struct label_list published = { 0 };
	context_labels(pending->context, &pending->process->published.keys, &published);
	labels.label_set =
		request_labeler_add(parts->requests, &published, pending->window->report.profile,
				    labels.label_set, clock_now_ns());
	return labels;
}

void pending_add_to_window(const struct resolver_parts *parts, const struct placement *placement,
			   const struct pending *pending)
{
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
		sites[len++] =
			window_kernel_site(window, parts->kernel, pending->kernel.frames[i].code);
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

	window_add(window, sites, len, labels_with_request(parts, pending), &pending->key, value);
	account->ends[end] += value->count;
	account->finished_late += pending->miss ? value->count : 0;
}
