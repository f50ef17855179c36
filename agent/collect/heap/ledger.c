#include "collect/heap/ledger.h"

#include <bpf/bpf.h>

#include "base/log.h"
#include "profile/copy.h"

#define BLOCK_BATCH 1024

struct block_batch {
	struct block_id ids[BLOCK_BATCH];
	struct live_block blocks[BLOCK_BATCH];
};

static void count_block(struct census *census, const struct census_request *request,
			const struct block_id *id, const struct live_block *block)
{
	if (block->round == request->next_round)
		return;
	enum block_fate fate = watcher_judge(request->watcher, block);
	if (fate == BLOCK_GONE) {
		bpf_map_delete_elem(request->blocks_fd, id);
		return;
	}
	uint32_t site = intern_add(&census->sites, &block->site, sizeof(block->site));
	if (site == census->totals.len)
		vec_push(&census->totals, { 0 });
	if (fate == BLOCK_IN_USE || request->counts_exits) {
		census->totals.items[site].objects += (int64_t)block->objects;
		census->totals.items[site].bytes += (int64_t)block->bytes;
	}
}

void ledger_take_census(struct ledger *ledger, const struct census_request *request)
{
	struct census census = { 0 };
	CLEANUP(memory_drop) struct block_batch *batch = NEW(struct block_batch);
	uint32_t position = 0;
	int err = 0;
	for (uint32_t *from = NULL; !err; from = &position) {
		uint32_t len = BLOCK_BATCH;
		err = bpf_map_lookup_batch(request->blocks_fd, from, &position, batch->ids,
					   batch->blocks, &len, NULL);
		for (uint32_t i = 0; (!err || err == -ENOENT) && i < len; i++)
			count_block(&census, request, &batch->ids[i], &batch->blocks[i]);
	}
	if (err != -ENOENT)
		log_warning("cannot read the kernel's list of blocks (%s), so too little is in use",
			    strerror(-err));
	vec_push(&ledger->waiting, census);
}

static void census_drop(struct census *census)
{
	intern_drop(&census->sites);
	vec_free(&census->totals);
}

static void site_stacks_drop(struct site_stacks *stacks)
{
	intern_drop(&stacks->sites);
	vec_free(&stacks->samples);
}

static struct sample copy_place(struct copier *copier, struct sample sample)
{
	return (struct sample){ copy_stack(copier, sample.stack),
				copy_label_set(copier, sample.label_set) };
}

/* Keeps a site's @sample, which is in the copier's source, if the census has the site. */
static void keep_site(struct site_stacks *kept, const struct census *census, uint64_t site,
		      struct copier *copier, struct sample sample)
{
	uint32_t id;
	if (intern_find(&census->sites, &site, sizeof(site), &id) &&
	    intern_add(&kept->sites, &site, sizeof(site)) == kept->samples.len)
		vec_push(&kept->samples, copy_place(copier, sample));
}

static uint64_t site_at(const struct intern *sites, uint32_t id)
{
	return *(const uint64_t *)intern_bytes(sites, id);
}

static void renew_stacks(struct ledger *ledger, const struct census *census,
			 const struct window *window)
{
	struct site_stacks kept = { 0 };
	struct profile *names = profile_new();
	CLEANUP(copier_drop)
	struct copier *from_window = copier_new(window->report.types[PROFILE_HEAP].profile);
	copier_set_target(from_window, names);
	for (uint32_t id = 0; id < intern_count(&window->rows); id++) {
		const struct row *row = intern_bytes(&window->rows, id);
		const struct row_sum *sum = &window->sums.items[id];
		if (row->type == PROFILE_HEAP && sum->is_placed)
			keep_site(&kept, census, row->tag, from_window, sum->place);
	}
	if (ledger->names) {
		CLEANUP(copier_drop) struct copier *from_before = copier_new(ledger->names);
		copier_set_target(from_before, names);
		for (uint32_t id = 0; id < ledger->stacks.samples.len; id++)
			keep_site(&kept, census, site_at(&ledger->stacks.sites, id), from_before,
				  ledger->stacks.samples.items[id]);
	}
	site_stacks_drop(&ledger->stacks);
	profile_free(ledger->names);
	ledger->stacks = kept;
	ledger->names = names;
}

void ledger_fill(struct ledger *ledger, struct window *window)
{
	if (!ledger->waiting.len)
		return;
	CLEANUP(census_drop) struct census census = vec_shift(&ledger->waiting);
	renew_stacks(ledger, &census, window);
	struct profile *profile = window->report.types[PROFILE_HEAP].profile;
	CLEANUP(copier_drop) struct copier *copier = copier_new(ledger->names);
	copier_set_target(copier, profile);
	for (uint32_t id = 0; id < census.totals.len; id++) {
		const struct site_total *total = &census.totals.items[id];
		uint64_t site = site_at(&census.sites, id);
		uint32_t known;
		/* A site is unknown if its sample was filtered out, or was counted as lost. */
		if (total->objects &&
		    intern_find(&ledger->stacks.sites, &site, sizeof(site), &known))
			profile_add_sample(profile,
					   copy_place(copier, ledger->stacks.samples.items[known]),
					   (const int64_t[]){ 0, 0, total->objects, total->bytes });
	}
}

void ledger_drop(struct ledger *ledger)
{
	VEC_EACH(census, &ledger->waiting)
		census_drop(census);
	vec_free(&ledger->waiting);
	site_stacks_drop(&ledger->stacks);
	profile_free(ledger->names);
}
