/* Sampled and evented profiles. The keys under "wick" are those that view/speedscope.c adds. */
#include <jansson.h>
#include <math.h>
#include <string.h>

#include "profile/readers.h"

#define MAX_OPEN_FRAMES 65536

struct speedscope_frame {
	uint32_t location;
	uint32_t comm; /* If the frame is no function but a process's name. */
};

struct speedscope_reader {
	json_t *file;
	struct profile *profile;
	VEC(struct speedscope_frame) frames;
	VEC(uint32_t) open; /* Indexes of frames, root first. */
	VEC(uint32_t) stack;
	struct label source; /* Which of several profiles is being read; zeros if there is one. */
	double scale;
	size_t nr_frames_read;
};

static const struct speedscope_unit {
	const char *name, *type, *unit;
	double scale;
} units[] = {
	{ "none", "samples", "count", 1 },
	{ "nanoseconds", "time", "nanoseconds", 1 },
	{ "microseconds", "time", "nanoseconds", 1e3 },
	{ "milliseconds", "time", "nanoseconds", 1e6 },
	{ "seconds", "time", "nanoseconds", 1e9 },
	{ "bytes", "space", "bytes", 1 },
};

static void speedscope_reader_drop(struct speedscope_reader *reader)
{
	json_decref(reader->file);
	profile_free(reader->profile);
	vec_free(&reader->frames);
	vec_free(&reader->open);
	vec_free(&reader->stack);
}

static const char *text_at(const json_t *object, const char *key)
{
	return json_string_value(json_object_get(object, key)) ?: "";
}

static int64_t count_at(const json_t *object, const char *key)
{
	return MAX(json_integer_value(json_object_get(object, key)), 0);
}

static void read_frames(struct speedscope_reader *reader, const json_t *frames)
{
	struct profile *profile = reader->profile;
	for (size_t i = 0; i < json_array_size(frames); i++) {
		const json_t *frame = json_array_get(frames, i);
		const char *name = text_at(frame, "name"), *kind = text_at(frame, "wick");
		struct function function = { profile_add_string(profile,
								*name ? name : "[unknown]") };
		function.system_name = function.name;
		function.file = profile_add_string(profile, text_at(frame, "file"));
		if (strcmp(kind, "process") == 0) {
			vec_push(&reader->frames, { .comm = function.name });
			continue;
		}
		struct line line = { profile_add_function(profile, function),
				     MIN(count_at(frame, "line"), UINT32_MAX) };
		uint32_t mapping = strcmp(kind, "kernel") == 0 ? profile_add_kernel_mapping(profile)
							       : PROFILE_NO_MAPPING;
		vec_push(&reader->frames, { profile_add_location(profile, mapping, 0, &line, 1) });
	}
}

/* This and those that follow return NULL, or what is wrong. */
static const char *open_frame(struct speedscope_reader *reader, const json_t *index)
{
	if (!json_is_integer(index) || (uint64_t)json_integer_value(index) >= reader->frames.len)
		return "names a frame that is not there";
	if (reader->open.len == MAX_OPEN_FRAMES)
		return "has a stack of more than 65536 frames";
	vec_push(&reader->open, json_integer_value(index));
	return NULL;
}

static const char *charge_open_frames(struct speedscope_reader *reader, double weight)
{
	struct profile *profile = reader->profile;
	if (!(weight >= 0 && weight * reader->scale < 0x1p63))
		return "has a weight that is negative or too large, or events out of order";
	reader->nr_frames_read += reader->open.len;
	if (reader->nr_frames_read > MAX_PROFILE_FRAMES / 4)
		return "has too many frames in all; record for a shorter time";
	struct label labels[2] = { reader->source };
	size_t nr_labels = !!reader->source.key;
	uint32_t comm = 0;
	reader->stack.len = 0;
	for (size_t i = reader->open.len; i--;) {
		const struct speedscope_frame *frame = &reader->frames.items[reader->open.items[i]];
		if (frame->comm)
			comm = frame->comm;
		else
			vec_push(&reader->stack, frame->location);
	}
	if (comm)
		labels[nr_labels++] =
			(struct label){ profile_add_string(profile, LABEL_COMM), comm };
	struct sample sample = { profile_add_stack(profile, reader->stack.items, reader->stack.len),
				 profile_add_label_set(profile, labels, nr_labels) };
	int64_t value = llround(weight * reader->scale);
	int64_t ticks = profile->period
				? llround(fmin((double)value / (double)profile->period, 0x1p62))
				: 1;
	profile_add_sample(profile, sample,
			   profile->nr_types == 2 ? (int64_t[]){ ticks, value } : &value);
	return NULL;
}

static const char *read_samples(struct speedscope_reader *reader, const json_t *wire)
{
	const json_t *samples = json_object_get(wire, "samples"),
		     *weights = json_object_get(wire, "weights");
	if (!json_is_array(samples) || json_array_size(samples) != json_array_size(weights))
		return "does not have one weight for each sample";
	const char *fault = NULL;
	for (size_t i = 0; !fault && i < json_array_size(samples); i++) {
		const json_t *stack = json_array_get(samples, i),
			     *weight = json_array_get(weights, i);
		if (!json_is_array(stack) || !json_is_number(weight))
			return "has a sample that is no list, or a weight that is no number";
		reader->open.len = 0;
		for (size_t depth = 0; !fault && depth < json_array_size(stack); depth++)
			fault = open_frame(reader, json_array_get(stack, depth));
		fault = fault ?: charge_open_frames(reader, json_number_value(weight));
	}
	return fault;
}

static const char *read_events(struct speedscope_reader *reader, const json_t *wire)
{
	const json_t *events = json_object_get(wire, "events");
	const char *fault = NULL;
	double since = 0;
	reader->open.len = 0;
	for (size_t i = 0; !fault && i < json_array_size(events); i++) {
		const json_t *event = json_array_get(events, i);
		double at = json_number_value(json_object_get(event, "at"));
		if (reader->open.len && at != since &&
		    (fault = charge_open_frames(reader, at - since)))
			break;
		since = at;
		if (strcmp(text_at(event, "type"), "O") == 0)
			fault = open_frame(reader, json_object_get(event, "frame"));
		else if (!reader->open.len ||
			 reader->open.items[--reader->open.len] != count_at(event, "frame"))
			fault = "closes a frame that is not the last one opened";
	}
	return fault ?: reader->open.len ? "ends with frames still open" : NULL;
}

static void add_types(struct speedscope_reader *reader, const struct speedscope_unit *unit,
		      const json_t *wire)
{
	struct profile *profile = reader->profile;
	const json_t *extra = json_object_get(wire, "wick");
	const char *type = *text_at(extra, "type") ? text_at(extra, "type") : unit->type;
	if (count_at(extra, "period"))
		profile_set_period(profile, type, unit->unit, count_at(extra, "period"));
	/* An entry of a sampled time is at least one sample, and that is all that others' files
	 * say. */
	bool counts_entries =
		!extra && unit != units && strcmp(text_at(wire, "type"), "sampled") == 0;
	if (counts_entries || (profile->period && strcmp(type, "cpu") == 0))
		profile_add_type(profile, "samples", "count");
	profile_add_type(profile, type, unit->unit);
	profile->time_ns = count_at(extra, "time_ns");
	profile->duration_ns = count_at(extra, "duration_ns");
}

static const char *read_profile(struct speedscope_reader *reader, const json_t *wire)
{
	struct profile *profile = reader->profile;
	const struct speedscope_unit *unit = units;
	while (strcmp(unit->name, text_at(wire, "unit")) != 0)
		if (++unit == units + ARRAY_LEN(units))
			return "has no unit that speedscope defines";
	if (!profile->nr_types)
		add_types(reader, unit, wire);
	if (profile->types[profile->default_type].unit != profile_add_string(profile, unit->unit))
		return "has another kind of unit than the first; save them as separate files";
	reader->scale = unit->scale;
	if (strcmp(text_at(wire, "type"), "evented") == 0)
		return read_events(reader, wire);
	return read_samples(reader, wire);
}

static int refuse(struct buffer *problem, const char *text)
{
	buffer_append_text(problem, text);
	return -EBADMSG;
}

int speedscope_decode(const char *text, size_t len, struct profile **ret, struct buffer *problem)
{
	if (len > MAX_SPEEDSCOPE_SIZE)
		return refuse(
			problem,
			"it is JSON of more than 64MiB, the most that wick reads; give a pprof file");
	json_error_t error;
	CLEANUP(speedscope_reader_drop)
	struct speedscope_reader reader = { json_loadb(text, len, 0, &error), profile_new() };
	if (!reader.file) {
		buffer_format(problem, "its JSON is damaged at line %d, column %d: %s", error.line,
			      error.column, error.text);
		return -EBADMSG;
	}
	const json_t *frames = json_object_get(json_object_get(reader.file, "shared"), "frames");
	const json_t *profiles = json_object_get(reader.file, "profiles");
	if (!json_is_array(frames) || !json_array_size(profiles))
		return refuse(
			problem,
			"it is JSON, but has no frames and profiles as a speedscope file has");
	read_frames(&reader, frames);
	for (size_t i = 0; i < json_array_size(profiles); i++) {
		const json_t *wire = json_array_get(profiles, i);
		if (json_array_size(profiles) > 1) {
			reader.source.value =
				profile_add_string(reader.profile, text_at(wire, "name"));
			reader.source.key = reader.source.value
						    ? profile_add_string(reader.profile, "profile")
						    : 0;
		}
		const char *fault = read_profile(&reader, wire);
		if (fault) {
			buffer_format(problem, "as a speedscope file, its profile %zu %s", i + 1,
				      fault);
			return -EBADMSG;
		}
	}
	*ret = MOVE(reader.profile);
	return 0;
}
