#include "view/grouping.h"

#include <string.h>

#include "base/text.h"
#include "profile/copy.h"
#include "profile/costs.h"

enum grouping {
	BY_FUNCTION,
	BY_LINE,
	BY_FILE,
	BY_MODULE,
	BY_LABEL
};

struct regrouper {
	const struct profile *source;
	struct profile *target;
	struct copier *copier;
	enum grouping by;
	uint32_t *locations; /* For each of the source's, the target's plus one. */
};

static enum grouping grouping_named(const char *by)
{
	static const char *const names[] = { "function", "line", "file", "module" };
	enum grouping grouping = BY_FUNCTION;
	while (by && grouping < BY_LABEL && strcmp(by, names[grouping]) != 0)
		grouping++;
	return grouping;
}

bool grouping_is_label(const char *by)
{
	return grouping_named(by) == BY_LABEL;
}

const char *grouping_label(const char *by)
{
	return grouping_is_label(by) ? by : NULL;
}

static const char *module_name(const struct profile *profile, const struct location *location)
{
	const char *file = profile_mapped_file(profile, location);
	if (!profile_is_kernel(profile, location))
		return text_base_name(file);
	return file[strlen(KERNEL_MAPPING_PREFIX)] ? file + strlen(KERNEL_MAPPING_PREFIX)
						   : "vmlinux";
}

static char *name_frame(const struct regrouper *regrouper, const struct location *location,
			const struct line *line)
{
	const struct profile *source = regrouper->source;
	const struct function *function = profile_function(source, line->function);
	const char *name = profile_string(source, function->name);
	const char *file = profile_string(source, function->file);
	const char *module = module_name(source, location);
	if (regrouper->by == BY_LINE && *file && line->number)
		return must_format("%s %s:%u", name, text_base_name(file), line->number);
	if (regrouper->by == BY_LINE || text_starts_with(name, TRUNCATED_PREFIX))
		return must_strdup(name);
	if (regrouper->by == BY_FILE && *file)
		return must_strdup(file);
	return must_strdup(*module ? module : "[unknown]");
}

static uint32_t add_location(struct regrouper *regrouper, const struct location *location)
{
	struct profile *target = regrouper->target;
	CLEANUP(vec_drop) VEC(struct line) lines = { 0 };
	for (size_t i = 0; i < location->nr_lines; i++) {
		CLEANUP(memory_drop)
		char *name = name_frame(regrouper, location, &location->lines[i]);
		struct function function = { profile_add_string(target, name) };
		function.system_name = function.name;
		struct line line = { 0 };
		if (regrouper->by == BY_LINE) {
			uint32_t original = location->lines[i].function;
			function.file =
				copy_string(regrouper->copier,
					    profile_function(regrouper->source, original)->file);
			line.number = location->lines[i].number;
		}
		line.function = profile_add_function(target, function);
		if (regrouper->by == BY_LINE || !lines.len ||
		    lines.items[lines.len - 1].function != line.function)
			vec_push(&lines, line);
	}
	uint32_t mapping = PROFILE_NO_MAPPING;
	if (location->mapping != PROFILE_NO_MAPPING) {
		uint32_t file = profile_mapping(regrouper->source, location->mapping)->file;
		mapping = profile_add_mapping(
			target, (struct mapping){ .file = copy_string(regrouper->copier, file) });
	}
	return profile_add_location(target, mapping, 0, lines.items, lines.len);
}

/* Calls within one file or module become one frame. */
static uint32_t rename_stack(struct regrouper *regrouper, uint32_t id)
{
	size_t len;
	const uint32_t *stack = profile_stack(regrouper->source, id, &len);
	CLEANUP(vec_drop) VEC(uint32_t) renamed = { 0 };
	vec_reserve(&renamed, len);
	for (size_t depth = 0; depth < len; depth++) {
		uint32_t *known = &regrouper->locations[stack[depth]];
		if (!*known)
			*known = 1 + add_location(regrouper, profile_location(regrouper->source,
									      stack[depth]));
		if (regrouper->by == BY_LINE || !depth ||
		    renamed.items[renamed.len - 1] != *known - 1)
			vec_push(&renamed, *known - 1);
	}
	return profile_add_stack(regrouper->target, renamed.items, renamed.len);
}

static uint32_t root_at_label(struct regrouper *regrouper, struct sample sample, const char *key)
{
	struct profile *target = regrouper->target;
	const char *value = profile_label(regrouper->source, sample.label_set, key);
	CLEANUP(memory_drop)
	char *name = must_format("%s=%s", key, *value ? value : NO_LABEL_VALUE);
	size_t len;
	const uint32_t *stack =
		profile_stack(target, copy_stack(regrouper->copier, sample.stack), &len);
	CLEANUP(memory_drop) uint32_t *rooted = must_calloc(len + 1, sizeof(*rooted));
	memcpy(rooted, stack, len * sizeof(*stack));
	rooted[len] = profile_add_named_location(target, PROFILE_NO_MAPPING, 0, name);
	return profile_add_stack(target, rooted, len + 1);
}

struct profile *group_frames(struct profile *profile, const char *by)
{
	if (grouping_named(by) == BY_FUNCTION)
		return profile_share(profile);
	CLEANUP(copier_drop) struct copier *copier = copier_new(profile);
	CLEANUP(memory_drop)
	uint32_t *locations = must_calloc(intern_count(&profile->locations), sizeof(*locations));
	struct regrouper regrouper = { profile, profile_new(), copier, grouping_named(by),
				       locations };
	copier_set_target(copier, regrouper.target);
	copy_header(copier);
	for (uint32_t id = 0; id < profile_nr_samples(profile); id++) {
		struct sample sample = profile_sample(profile, id);
		sample.stack = regrouper.by == BY_LABEL ? root_at_label(&regrouper, sample, by)
							: rename_stack(&regrouper, sample.stack);
		sample.label_set = copy_label_set(copier, sample.label_set);
		profile_add_sample(regrouper.target, sample, profile_values(profile, id));
	}
	return regrouper.target;
}
