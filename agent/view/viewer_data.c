/*
 * Written as it goes, since a tree of JSON values would be many times the size of the profile.
 * Stacks are sorted, so that each only has to give the frames in which it differs from the last.
 */
#include "view/viewer_data.h"

#include <inttypes.h>
#include <math.h>

#include "base/clock.h"
#include "base/text.h"
#include "view/viewer_frames.h"

#define UNSET UINT32_MAX

/* One sample type. The noise model reads a profile's default, hence the shallow copy. */
struct column {
	struct profile profile;
	struct noise_model model;
};

struct side {
	const struct profile *profile;
	struct column columns[PROFILE_MAX_TYPES];
	unsigned nr_columns, default_column;
	uint32_t *chain_of_location, *number_of_label_set;
	VEC(uint32_t) samples, label_sets, frames, last_frames;
};

static void append_text_part(struct buffer *out, const char *text, size_t len)
{
	buffer_append_text(out, "\"");
	for (const char *at = text, *end = text + len; at < end; at++) {
		const char *plain = at;
		while (at < end && (unsigned char)*at >= ' ' && !strchr("\"\\<", *at))
			at++;
		text_append_valid(out, plain, at - plain);
		if (at < end)
			buffer_format(out, "\\u%04x", *at);
	}
	buffer_append_text(out, "\"");
}

static void append_text(struct buffer *out, const char *before, const char *text)
{
	buffer_append_text(out, before);
	append_text_part(out, text, strlen(text));
}

static void append_whole(struct buffer *out, int64_t number)
{
	buffer_append_number(out, number);
	buffer_append(out, ",", 1);
}

static void append_real(struct buffer *out, double number)
{
	if (fabs(number) < 1e15 && fabs(number - round(number)) <= 1e-9 * fabs(number))
		append_whole(out, llround(number));
	else
		buffer_format(out, "%.9g,", isfinite(number) ? number : 0);
}

/* Every item of a list is written with a comma after it. */
static void close_list(struct buffer *out, const char *closing)
{
	if (out->data[out->len - 1] == ',')
		buffer_truncate(out, out->len - 1);
	buffer_append_text(out, closing);
}

static void choose_columns(struct side *side, bool one_type)
{
	const struct profile *profile = side->profile;
	int counts = profile_find_type(profile, "samples");
	for (unsigned type = 0; type < profile->nr_types; type++) {
		if (type == profile->default_type)
			side->default_column = side->nr_columns;
		else if (one_type || (int)type == counts)
			continue;
		struct column *column = &side->columns[side->nr_columns++];
		memcpy(&column->profile, profile, sizeof(*profile));
		column->profile.default_type = type;
		column->model = noise_model_of(&column->profile);
	}
}

static uint32_t *unset_ids(size_t count)
{
	return memset(must_calloc(count + 1, sizeof(uint32_t)), 0xff, count * sizeof(uint32_t));
}

static bool has_value(const struct side *side, uint32_t sample)
{
	for (unsigned i = 0; i < side->nr_columns; i++)
		if (profile_values(side->profile, sample)[side->columns[i].profile.default_type])
			return true;
	return false;
}

static int compare_samples(const void *left, const void *right, void *context)
{
	const struct side *side = context;
	struct sample a = profile_sample(side->profile, *(const uint32_t *)left);
	struct sample b = profile_sample(side->profile, *(const uint32_t *)right);
	size_t a_len, b_len;
	const uint32_t *a_stack = profile_stack(side->profile, a.stack, &a_len);
	const uint32_t *b_stack = profile_stack(side->profile, b.stack, &b_len);
	const uint32_t *chains = side->chain_of_location;
	for (; a_len && b_len; a_len--, b_len--)
		if (chains[a_stack[a_len - 1]] != chains[b_stack[b_len - 1]])
			return COMPARE(chains[a_stack[a_len - 1]], chains[b_stack[b_len - 1]]);
	return COMPARE(a_len, b_len) ?: COMPARE(a.label_set, b.label_set);
}

static void sort_samples(struct side *side, struct viewer_frames *frames)
{
	const struct profile *profile = side->profile;
	side->chain_of_location = unset_ids(intern_count(&profile->locations));
	side->number_of_label_set = unset_ids(intern_count(&profile->label_sets));
	for (uint32_t sample = 0; sample < profile_nr_samples(profile); sample++) {
		if (!has_value(side, sample))
			continue;
		vec_push(&side->samples, sample);
		size_t len;
		const uint32_t *stack =
			profile_stack(profile, profile_sample(profile, sample).stack, &len);
		while (len--)
			if (side->chain_of_location[stack[len]] == UNSET)
				side->chain_of_location[stack[len]] =
					viewer_frames_add(frames, profile, stack[len]);
	}
	if (side->samples.len)
		qsort_r(side->samples.items, side->samples.len, sizeof(uint32_t), compare_samples,
			side);
}

static void side_drop(struct side *side)
{
	free(side->chain_of_location);
	free(side->number_of_label_set);
	vec_free(&side->samples);
	vec_free(&side->label_sets);
	vec_free(&side->frames);
	vec_free(&side->last_frames);
}

static void append_stack(struct side *side, const struct viewer_frames *frames, uint32_t stack_id,
			 struct buffer *out)
{
	size_t len, shared = 0;
	const uint32_t *stack = profile_stack(side->profile, stack_id, &len);
	side->frames.len = 0;
	while (len--) {
		uint32_t chain = side->chain_of_location[stack[len]];
		const uint32_t *ids = intern_bytes(&frames->chains, chain);
		for (size_t i = 0; i < intern_len(&frames->chains, chain) / sizeof(*ids); i++)
			vec_push(&side->frames, ids[i]);
	}
	while (shared < MIN(side->frames.len, side->last_frames.len) &&
	       side->frames.items[shared] == side->last_frames.items[shared])
		shared++;
	append_whole(out, (int64_t)shared);
	append_whole(out, (int64_t)(side->frames.len - shared));
	for (side->last_frames.len = shared; shared < side->frames.len; shared++) {
		append_whole(out, side->frames.items[shared]);
		vec_push(&side->last_frames, side->frames.items[shared]);
	}
}

/* One row for the samples from @first up to @end, which differ only in addresses and lines. */
static void append_row(struct side *side, const struct viewer_frames *frames, const uint32_t *first,
		       const uint32_t *end, struct buffer *out)
{
	struct sample sample = profile_sample(side->profile, *first);
	append_stack(side, frames, sample.stack, out);
	if (side->number_of_label_set[sample.label_set] == UNSET) {
		side->number_of_label_set[sample.label_set] = side->label_sets.len;
		vec_push(&side->label_sets, sample.label_set);
	}
	append_whole(out, side->number_of_label_set[sample.label_set]);
	for (unsigned i = 0; i < side->nr_columns; i++) {
		struct mass mass = { 0 };
		for (const uint32_t *id = first; id < end; id++)
			mass_add(&mass, mass_of_sample(&side->columns[i].model, *id));
		double value = (double)mass.value;
		append_whole(out, mass.value);
		append_real(out, mass.draws);
		append_real(out, mass.value ? mass.variance * mass.draws / value / value : 0);
	}
}

static void append_label_sets(const struct side *side, struct buffer *out)
{
	VEC_EACH(id, &side->label_sets) {
		size_t len;
		const struct label *labels = profile_label_set(side->profile, *id, &len);
		buffer_append_text(out, "[");
		for (size_t i = 0; i < len; i++) {
			append_text(out, "[", profile_string(side->profile, labels[i].key));
			append_text(out, ",", profile_string(side->profile, labels[i].value));
			buffer_append_text(out, "],");
		}
		close_list(out, "],");
	}
}

static void append_side(struct side *side, struct viewer_frames *frames, const char *title,
			double scale, struct buffer *out)
{
	const struct profile *profile = side->profile;
	sort_samples(side, frames);
	append_text(out, "{\"title\":", title ?: "");
	buffer_format(out,
		      ",\"startMs\":%" PRIu64 ",\"seconds\":%.12g,\"scale\":%.17g,\"comments\":[",
		      (uint64_t)(profile->time_ns / MILLISECOND),
		      (double)profile->duration_ns / SECOND, scale);
	VEC_EACH(comment, &profile->comments) {
		append_text(out, "", profile_string(profile, *comment));
		buffer_append_text(out, ",");
	}
	close_list(out, "],\"rows\":[");
	const uint32_t *samples = side->samples.items;
	for (size_t first = 0, end = 1; first < side->samples.len; first = end++) {
		while (end < side->samples.len &&
		       !compare_samples(&samples[first], &samples[end], side))
			end++;
		append_row(side, frames, &samples[first], &samples[end], out);
	}
	close_list(out, "],\"labelSets\":[");
	append_label_sets(side, out);
	close_list(out, "]},");
}

static void append_heading(const struct side *side, const char *basis,
			   const struct viewer_remarks *remarks, struct buffer *out)
{
	buffer_format(out, "{\"basis\":\"%s\",\"defaultType\":%u,\"types\":[", basis,
		      side->default_column);
	for (unsigned i = 0; i < side->nr_columns; i++) {
		const struct column *column = &side->columns[i];
		struct value_type type = column->profile.types[column->profile.default_type];
		append_text(out, "{\"name\":", profile_string(side->profile, type.type));
		append_text(out, ",\"unit\":", profile_string(side->profile, type.unit));
		buffer_format(out, ",\"isEstimated\":%s,\"isLevel\":%s},",
			      column->model.samples < 0 ? "true" : "false",
			      profile_is_level(&column->profile) ? "true" : "false");
	}
	close_list(out, "],\"notes\":[");
	for (const char *note = remarks->notes; note && *note; note += strspn(note, "\n")) {
		size_t len = strcspn(note, "\n");
		append_text_part(out, note, len);
		buffer_append_text(out, ",");
		note += len;
	}
	close_list(out, "],\"sides\":[");
}

/* The viewer counts shares from 0 to 1. */
static double unit_of_measure(const struct diff *diff)
{
	return diff->options.measure == DIFF_SHARE ? 0.01 : 1;
}

static void append_change(const struct diff *diff, const char *name, const struct change *change,
			  struct buffer *out)
{
	if (change->before <= 0 && change->after <= 0)
		return;
	buffer_format(out, ",\"%s\":[", name);
	append_real(out, unit_of_measure(diff) * change_size(change));
	append_real(out, unit_of_measure(diff) * change->low);
	append_real(out, unit_of_measure(diff) * change->high);
	buffer_append_text(out, change->is_significant ? "true]" : "false]");
}

/* Where the values of a label are compared, each has a frame named LABEL=VALUE. */
static const struct diff_row *row_of_frame(const struct diff *diff,
					   const struct viewer_frame *frame)
{
	const char *label = diff->options.label;
	if (!label)
		return diff_find(diff, frame->name, frame->is_kernel);
	if (!text_starts_with(frame->name, label) || frame->name[strlen(label)] != '=')
		return NULL;
	return diff_find(diff, frame->name + strlen(label) + 1, false);
}

static void append_frames(const struct viewer_frames *frames, const struct diff *diff,
			  struct buffer *out)
{
	close_list(out, "],\"frames\":[");
	for (uint32_t id = 0; id < frames->list.len; id++) {
		const struct viewer_frame *frame = &frames->list.items[id];
		append_text(out, "{\"name\":", frame->name);
		append_text(out, ",\"kind\":", viewer_frame_kind(frames, id));
		append_text(out, ",\"module\":", frame->module);
		append_text(out, ",\"file\":", frame->file);
		const struct diff_row *row = diff ? row_of_frame(diff, frame) : NULL;
		if (row) {
			append_change(diff, "flat", &row->flat, out);
			append_change(diff, "cumulative", &row->cumulative, out);
		}
		buffer_append_text(out, "},");
	}
	close_list(out, "]}");
}

void viewer_data(const struct profile *profile, const struct viewer_remarks *remarks,
		 struct buffer *out)
{
	CLEANUP(viewer_frames_drop) struct viewer_frames frames = { 0 };
	CLEANUP(side_drop) struct side side = { profile };
	choose_columns(&side, remarks->one_type);
	append_heading(&side, "share", remarks, out);
	append_side(&side, &frames, remarks->titles[0], 1, out);
	append_frames(&frames, NULL, out);
}

void viewer_data_diff(const struct diff *diff, const struct viewer_remarks *remarks,
		      struct buffer *out)
{
	static const char *const bases[] = {
		[DIFF_SHARE] = "share",
		[DIFF_RATE] = "rate",
		[DIFF_TOTAL] = "total",
		[DIFF_PER_OPERATION] = "operation",
	};
	CLEANUP(viewer_frames_drop) struct viewer_frames frames = { 0 };
	for (int i = 0; i < 2; i++) {
		CLEANUP(side_drop) struct side side = { i ? diff->after : diff->before };
		choose_columns(&side, true);
		if (!i)
			append_heading(&side, bases[diff->options.measure], remarks, out);
		append_side(&side, &frames, remarks->titles[i],
			    diff->scales[i] * unit_of_measure(diff), out);
	}
	append_frames(&frames, diff, out);
}
