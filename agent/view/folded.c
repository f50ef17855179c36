#include <string.h>

#include "base/text.h"
#include "profile/noise.h"
#include "profile/periods.h"
#include "view/values.h"
#include "view/view.h"

struct folded_line {
	const char *text;
	int64_t values[2];
};

/* Each location's text is made once. */
struct folder {
	const struct profile *profile;
	struct buffer texts;
	struct text_place {
		size_t start, len; /* Zeros until it is made. */
	} *places;
};

/* A semicolon or a line break in a name would read as structure. */
static void append_name(struct buffer *out, const char *name)
{
	size_t room = 4 * strlen(name) + 5;
	char *printed = text_printable(buffer_reserve(out, room), room, name);
	for (char *semicolon = printed; (semicolon = strchr(semicolon, ';'));)
		*semicolon = ':';
	buffer_truncate(out, out->len + strlen(printed));
}

/* With a semicolon before each frame. */
static struct text_place fold_location(struct folder *folder, uint32_t id)
{
	const struct profile *profile = folder->profile;
	const struct location *location = profile_location(profile, id);
	struct buffer *texts = &folder->texts;
	size_t start = texts->len;
	for (size_t i = location->nr_lines; i--;) {
		uint32_t name = profile_function(profile, location->lines[i].function)->name;
		buffer_append_text(texts, ";");
		append_name(texts, profile_string(profile, name));
		if (profile_is_kernel(profile, location))
			buffer_append_text(texts, "_[k]");
	}
	return (struct text_place){ start, texts->len - start };
}

/* Returns the stack's text, which lies in @line. */
static const char *fold_sample(struct folder *folder, struct sample sample, struct buffer *line)
{
	buffer_truncate(line, 0);
	append_name(line, profile_label(folder->profile, sample.label_set, LABEL_COMM));
	size_t len;
	const uint32_t *stack = profile_stack(folder->profile, sample.stack, &len);
	while (len--) {
		struct text_place *place = &folder->places[stack[len]];
		if (!place->len)
			*place = fold_location(folder, stack[len]);
		if (place->len)
			buffer_append(line, folder->texts.data + place->start, place->len);
	}
	const char *text = line->data + strspn(line->data, ";");
	return *text ? text : "[unknown]";
}

static int compare_lines(const void *a, const void *b)
{
	return strcmp(((const struct folded_line *)a)->text, ((const struct folded_line *)b)->text);
}

struct folded_type {
	unsigned index;
	int64_t divisor;
};

/* Tools that read folded text expect CPU time as a number of samples. */
static struct folded_type folded_type(const struct profile *profile,
				      const struct view_options *options)
{
	int samples = profile_find_type(profile, "samples");
	if (samples < 0 || strcmp(shown_type(profile), "cpu") != 0 || options->type_is_chosen)
		return (struct folded_type){ profile->default_type, 1 };
	/* Where a budget halved the rate for a part of the time, count at the highest rate. */
	int64_t shortest = profile_common_divisor(profile, profile->default_type);
	if (shortest && shortest < profile->period && profile->period >> MAX_RATE_SHIFT <= shortest)
		return (struct folded_type){ profile->default_type, shortest };
	return (struct folded_type){ samples, 1 };
}

static void fold(const struct profile *const *profiles, size_t nr_profiles,
		 const struct view_options *options, struct buffer *out)
{
	CLEANUP(intern_drop) struct intern texts = { 0 };
	CLEANUP(vec_drop) VEC(struct folded_line) lines = { 0 };
	CLEANUP(buffer_drop) struct buffer line = { 0 };
	for (size_t column = 0; column < nr_profiles; column++) {
		const struct profile *profile = profiles[column];
		struct folded_type type = folded_type(profile, options);
		struct folder folder = { profile };
		folder.places =
			must_calloc(intern_count(&profile->locations), sizeof(*folder.places));
		for (uint32_t sample = 0; sample < profile_nr_samples(profile); sample++) {
			const char *text =
				fold_sample(&folder, profile_sample(profile, sample), &line);
			uint32_t id = intern_add(&texts, text, strlen(text));
			while (lines.len <= id)
				vec_push(&lines, { 0 });
			int64_t *sum = &lines.items[id].values[column];
			int64_t value = profile_values(profile, sample)[type.index];
			*sum = saturating_sum(*sum, value / type.divisor);
		}
		buffer_drop(&folder.texts);
		free(folder.places);
	}
	for (uint32_t id = 0; id < lines.len; id++)
		lines.items[id].text = intern_bytes(&texts, id);
	vec_sort(&lines, compare_lines);
	VEC_EACH(folded, &lines) {
		if (!folded->values[0] && !folded->values[1])
			continue;
		buffer_append_text(out, folded->text);
		for (size_t column = 0; column < nr_profiles; column++) {
			buffer_append_text(out, " ");
			buffer_append_number(out, folded->values[column]);
		}
		buffer_append_text(out, "\n");
	}
}

void view_folded(const struct profile *profile, const struct view_options *options,
		 struct buffer *out)
{
	fold(&profile, 1, options, out);
}

void view_folded_diff(const struct diff *diff, const struct view_options *options,
		      struct buffer *out)
{
	fold((const struct profile *[]){ diff->before, diff->after }, 2, options, out);
}
