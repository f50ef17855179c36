#include "view/nameless.h"

#include <string.h>

#include "base/alloc.h"
#include "base/log.h"
#include "base/text.h"
#include "view/values.h"

#define MIN_SAMPLES 10
#define MIN_PERCENT 2
#define MAX_AT_ONCE 3
#define MAX_TOLD 256

/* Such a frame is called "libfoo.so+0x1a20". */
static bool is_nameless(const struct profile *profile, const struct location *location)
{
	if (location->mapping == PROFILE_NO_MAPPING || location->nr_lines != 1)
		return false;
	const struct mapping *mapping = profile_mapping(profile, location->mapping);
	const char *path = profile_string(profile, mapping->file), *base = text_base_name(path);
	/* A file that could not be read has no extent, and has had a message of its own. */
	if (*path != '/' || mapping->limit == INT64_MAX || mapping->limit <= mapping->start)
		return false;
	const struct function *function = profile_function(profile, location->lines[0].function);
	const char *name = profile_string(profile, function->name);
	return text_starts_with(name, base) && text_starts_with(name + strlen(base), "+0x");
}

/* A sample counts against the file of its innermost user frame. */
static int64_t *count_by_mapping(const struct profile *profile, int type)
{
	int64_t *counts = must_calloc(intern_count(&profile->mappings), sizeof(*counts));
	for (uint32_t sample = 0; sample < profile_nr_samples(profile); sample++) {
		size_t len, depth = 0;
		const uint32_t *stack =
			profile_stack(profile, profile_sample(profile, sample).stack, &len);
		while (depth < len &&
		       profile_is_kernel(profile, profile_location(profile, stack[depth])))
			depth++;
		const struct location *leaf =
			depth < len ? profile_location(profile, stack[depth]) : NULL;
		if (leaf && is_nameless(profile, leaf))
			counts[leaf->mapping] += profile_values(profile, sample)[type];
	}
	return counts;
}

static void advise(const char *path, const char *build_id, double share, bool uses_debuginfod)
{
	const char *remedy = "install its debug package (-dbgsym, -dbg or -debuginfo), or give "
			     "--debuginfod your distribution's server";
	if (!*build_id)
		remedy = "run a build that is not stripped";
	else if (uses_debuginfod)
		remedy =
			"debuginfod has not sent its debug file yet; record for longer, or install "
			"its debug package (-dbgsym, -dbg or -debuginfo)";
	log_info("%s has no names for %.0f%% of the samples; %s%s%s", path, share, remedy,
		 *build_id ? ". Its build id is " : "", build_id);
}

void nameless_tell(struct nameless_notes *notes, const struct profile *profile,
		   bool uses_debuginfod)
{
	int type = profile_find_type(profile, "samples");
	uint32_t nr_mappings = intern_count(&profile->mappings);
	if (type < 0 || !nr_mappings)
		return;
	CLEANUP(memory_drop) int64_t *counts = count_by_mapping(profile, type);
	int64_t total = profile_total(profile, type);
	for (unsigned left = MAX_AT_ONCE; left && intern_count(&notes->told) < MAX_TOLD;) {
		uint32_t hottest = 0;
		for (uint32_t id = 1; id < nr_mappings; id++)
			hottest = counts[id] > counts[hottest] ? id : hottest;
		double share = percent(counts[hottest], total);
		if (counts[hottest] < MIN_SAMPLES || share < MIN_PERCENT)
			return;
		counts[hottest] = 0;
		const struct mapping *mapping = profile_mapping(profile, hottest);
		const char *path = profile_string(profile, mapping->file);
		uint32_t nr_told = intern_count(&notes->told);
		if (intern_add(&notes->told, path, strlen(path)) < nr_told)
			continue;
		advise(path, profile_string(profile, mapping->build_id), share, uses_debuginfod);
		left--;
	}
}

void nameless_notes_drop(struct nameless_notes *notes)
{
	intern_drop(&notes->told);
}
