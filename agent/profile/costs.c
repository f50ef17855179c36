#include "profile/costs.h"

#include <string.h>

#include "profile/frames.h"

struct slot {
	uint32_t row;	     /* Plus one. */
	uint32_t counted_in; /* The last sample, plus one: recursion must not count twice. */
};

static uint32_t label_value(const struct profile *profile, uint32_t label_set, const char *key)
{
	const char *text = profile_label(profile, label_set, key);
	uint32_t id = 0;
	intern_find(&profile->strings, text, strlen(text), &id);
	return id;
}

int cost_row_compare(const void *left, const void *right)
{
	const struct cost_row *a = left, *b = right;
	return strcmp(a->name, b->name) ?: COMPARE(a->is_kernel, b->is_kernel);
}

struct cost_table cost_table_of(const struct profile *profile, const char *label)
{
	struct cost_table table = { 0 };
	struct noise_model model = noise_model_of(profile);
	CLEANUP(memory_drop)
	struct slot *slots = must_calloc(frame_id_limit(profile), sizeof(*slots));
	CLEANUP(vec_drop) struct frame_list frames = { 0 };
	vec_reserve(&table.rows, 1);
	for (uint32_t id = 0; id < profile_nr_samples(profile); id++) {
		struct sample sample = profile_sample(profile, id);
		struct mass mass = mass_of_sample(&model, id);
		if (!mass.value)
			continue;
		mass_add(&table.total, mass);
		frames.len = 0;
		if (label)
			vec_push(&frames,
				 frame_id(label_value(profile, sample.label_set, label), false));
		else
			frames_of_stack(profile, sample.stack, &frames);
		VEC_EACH(frame, &frames) {
			struct slot *slot = &slots[*frame];
			if (!slot->row) {
				const char *name = frame_name(profile, *frame);
				vec_push(&table.rows, { label && !*name ? NO_LABEL_VALUE : name,
							frame_is_kernel(*frame) });
				slot->row = table.rows.len;
			}
			struct cost_row *row = &table.rows.items[slot->row - 1];
			if (frame == frames.items)
				mass_add(&row->flat, mass);
			if (slot->counted_in != id + 1)
				mass_add(&row->cumulative, mass);
			slot->counted_in = id + 1;
		}
	}
	vec_sort(&table.rows, cost_row_compare);
	return table;
}

void cost_table_drop(struct cost_table *table)
{
	vec_free(&table->rows);
}
