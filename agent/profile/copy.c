#include "profile/copy.h"

/* Where a part of the source is in the target; void unless `round` is the copier's. */
struct copied {
	uint32_t id, round;
};

struct copier {
	const struct profile *source;
	struct profile *target;
	uint32_t round;
	struct copied *strings, *mappings, *locations, *stacks, *label_sets;
	VEC(struct line) lines;
	VEC(uint32_t) frames;
	VEC(struct label) labels;
};

static struct copied *new_memo(const struct intern *parts)
{
	return must_calloc(intern_count(parts), sizeof(struct copied));
}

struct copier *copier_new(const struct profile *source)
{
	struct copier *copier = NEW(struct copier);
	copier->source = source;
	copier->strings = new_memo(&source->strings);
	copier->mappings = new_memo(&source->mappings);
	copier->locations = new_memo(&source->locations);
	copier->stacks = new_memo(&source->stacks);
	copier->label_sets = new_memo(&source->label_sets);
	return copier;
}

void copier_free(struct copier *copier)
{
	if (!copier)
		return;
	free(copier->strings);
	free(copier->mappings);
	free(copier->locations);
	free(copier->stacks);
	free(copier->label_sets);
	vec_free(&copier->lines);
	vec_free(&copier->frames);
	vec_free(&copier->labels);
	free(copier);
}

void copier_set_target(struct copier *copier, struct profile *target)
{
	copier->target = target;
	copier->round++;
}

static uint32_t copy_once(struct copier *copier, struct copied *memo, uint32_t id,
			  uint32_t (*add)(struct copier *, uint32_t))
{
	if (memo[id].round != copier->round)
		memo[id] = (struct copied){ add(copier, id), copier->round };
	return memo[id].id;
}

static uint32_t add_string(struct copier *copier, uint32_t id)
{
	const struct intern *strings = &copier->source->strings;
	return intern_add(&copier->target->strings, intern_bytes(strings, id),
			  intern_len(strings, id));
}

uint32_t copy_string(struct copier *copier, uint32_t id)
{
	return copy_once(copier, copier->strings, id, add_string);
}

uint32_t copy_function(struct copier *copier, uint32_t id)
{
	struct function function = *profile_function(copier->source, id);
	function.name = copy_string(copier, function.name);
	function.system_name = copy_string(copier, function.system_name);
	function.file = copy_string(copier, function.file);
	return profile_add_function(copier->target, function);
}

static uint32_t add_mapping(struct copier *copier, uint32_t id)
{
	struct mapping mapping = *profile_mapping(copier->source, id);
	mapping.file = copy_string(copier, mapping.file);
	mapping.build_id = copy_string(copier, mapping.build_id);
	return profile_add_mapping(copier->target, mapping);
}

uint32_t copy_mapping(struct copier *copier, uint32_t id)
{
	return id == PROFILE_NO_MAPPING ? id : copy_once(copier, copier->mappings, id, add_mapping);
}

static uint32_t add_location(struct copier *copier, uint32_t id)
{
	const struct location *location = profile_location(copier->source, id);
	copier->lines.len = 0;
	for (const struct line *line = location->lines; line < location->lines + location->nr_lines;
	     line++)
		vec_push(&copier->lines, { copy_function(copier, line->function), line->number });
	uint32_t mapping = copy_mapping(copier, location->mapping);
	return profile_add_location(copier->target, mapping, location->address, copier->lines.items,
				    copier->lines.len);
}

static uint32_t add_stack(struct copier *copier, uint32_t id)
{
	size_t len;
	const uint32_t *locations = profile_stack(copier->source, id, &len);
	vec_reserve(&copier->frames, len);
	for (size_t i = 0; i < len; i++)
		copier->frames.items[i] =
			copy_once(copier, copier->locations, locations[i], add_location);
	return profile_add_stack(copier->target, copier->frames.items, len);
}

uint32_t copy_stack(struct copier *copier, uint32_t id)
{
	return copy_once(copier, copier->stacks, id, add_stack);
}

static uint32_t add_label_set(struct copier *copier, uint32_t id)
{
	size_t len;
	const struct label *labels = profile_label_set(copier->source, id, &len);
	copier->labels.len = 0;
	for (size_t i = 0; i < len; i++) {
		uint32_t key = copy_string(copier, labels[i].key);
		vec_push(&copier->labels, { key, copy_string(copier, labels[i].value) });
	}
	return profile_add_label_set(copier->target, copier->labels.items, len);
}

uint32_t copy_label_set(struct copier *copier, uint32_t id)
{
	return copy_once(copier, copier->label_sets, id, add_label_set);
}

static struct value_type copy_value_type(struct copier *copier, struct value_type source)
{
	uint32_t type = copy_string(copier, source.type);
	return (struct value_type){ type, copy_string(copier, source.unit) };
}

void copy_header(struct copier *copier)
{
	const struct profile *source = copier->source;
	struct profile *target = copier->target;
	target->time_ns = source->time_ns;
	target->duration_ns = source->duration_ns;
	target->period = source->period;
	target->period_type = copy_value_type(copier, source->period_type);
	target->nr_types = source->nr_types;
	target->default_type = source->default_type;
	for (unsigned i = 0; i < source->nr_types; i++)
		target->types[i] = copy_value_type(copier, source->types[i]);
	VEC_EACH(comment, &source->comments)
		vec_push(&target->comments, copy_string(copier, *comment));
}

void copy_sample(struct copier *copier, uint32_t id)
{
	struct sample sample = profile_sample(copier->source, id);
	sample.stack = copy_stack(copier, sample.stack);
	sample.label_set = copy_label_set(copier, sample.label_set);
	profile_add_sample(copier->target, sample, profile_values(copier->source, id));
}
