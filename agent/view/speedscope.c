/* Keys called "wick", which speedscope ignores, keep what is needed to read the file back. */
#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "view/json.h"
#include "view/values.h"
#include "view/view.h"

/* A frame's index in the file is the id of its JSON text. */
struct speedscope_writer {
	const struct profile *profile;
	struct intern *frames;
	uint32_t *functions; /* For each function in user space and in the kernel, its index plus
				one. */
	uint32_t *processes; /* For each label set. */
};

static uint32_t add_frame(struct intern *frames, const char *name, const char *file,
			  const char *kind)
{
	CLEANUP(buffer_drop) struct buffer text = { 0 };
	append_json(
		&text,
		json_pack("{ss ss* ss*}", "name", name, "file", *file ? file : NULL, "wick", kind),
		JSON_COMPACT);
	return intern_add(frames, text.data, text.len);
}

static uint32_t function_frame(struct speedscope_writer *writer, uint32_t id, bool is_kernel)
{
	const struct profile *profile = writer->profile;
	const struct function *function = profile_function(profile, id);
	uint32_t *known = &writer->functions[2 * (size_t)id + is_kernel];
	if (!*known)
		*known = 1 + add_frame(writer->frames, profile_string(profile, function->name),
				       profile_string(profile, function->file),
				       is_kernel ? "kernel" : NULL);
	return *known - 1;
}

static void append_stack(struct speedscope_writer *writer, struct sample sample, struct buffer *out)
{
	const struct profile *profile = writer->profile;
	const char *comm = profile_label(profile, sample.label_set, LABEL_COMM), *separator = "";
	buffer_append_text(out, "[");
	if (*comm) {
		uint32_t *known = &writer->processes[sample.label_set];
		*known = *known ?: 1 + add_frame(writer->frames, comm, "", "process");
		buffer_append_number(out, *known - 1);
		separator = ",";
	}
	size_t len;
	const uint32_t *stack = profile_stack(profile, sample.stack, &len);
	while (len--) {
		const struct location *location = profile_location(profile, stack[len]);
		bool is_kernel = profile_is_kernel(profile, location);
		for (size_t i = location->nr_lines; i--; separator = ",") {
			buffer_append_text(out, separator);
			buffer_append_number(
				out,
				function_frame(writer, location->lines[i].function, is_kernel));
		}
	}
	buffer_append_text(out, "]");
}

static const char *speedscope_unit(const char *unit)
{
	static const char *const known[] = { "nanoseconds", "microseconds", "milliseconds",
					     "seconds", "bytes" };
	for (size_t i = 0; i < ARRAY_LEN(known); i++)
		if (strcmp(unit, known[i]) == 0)
			return unit;
	return "none";
}

static void append_profile(const struct profile *profile, const char *side, struct intern *frames,
			   struct buffer *out)
{
	CLEANUP(memory_drop)
	uint32_t *functions =
		must_calloc(2 * (size_t)intern_count(&profile->functions), sizeof(*functions));
	CLEANUP(memory_drop)
	uint32_t *processes = must_calloc(intern_count(&profile->label_sets), sizeof(*processes));
	struct speedscope_writer writer = { profile, frames, functions, processes };
	CLEANUP(buffer_drop) struct buffer weights = { 0 };
	int64_t total = 0;
	buffer_append_text(out, "{\"type\":\"sampled\",\"samples\":[");
	for (uint32_t id = 0; id < profile_nr_samples(profile); id++) {
		int64_t value = profile_values(profile, id)[profile->default_type];
		if (value <= 0)
			continue;
		buffer_append_text(out, total ? ",\n" : "\n");
		append_stack(&writer, profile_sample(profile, id), out);
		buffer_append_text(&weights, total ? "," : "");
		buffer_append_number(&weights, value);
		total = saturating_sum(total, value);
	}
	buffer_format(
		out,
		"],\n\"weights\":[%s],\n\"unit\":\"%s\",\"startValue\":0,\"endValue\":%" PRId64
		",\"name\":",
		weights.len ? weights.data : "", speedscope_unit(shown_unit(profile)), total);
	CLEANUP(buffer_drop) struct buffer basis = { 0 };
	describe_basis(profile, &basis);
	append_json(out, json_string(side ?: basis.data), 0);
	buffer_append_text(out, ",\"wick\":");
	struct noise_model model = noise_model_of(profile);
	double period = model.count < 0 ? model.size_period : 0;
	period = fmin(period > 0 ? period : mass_grain(mass_of_profile(profile)), 0x1p62);
	append_json(out,
		    json_pack("{ss sI sI sI}", "type", shown_type(profile), "period",
			      (json_int_t)llround(period), "time_ns", (json_int_t)profile->time_ns,
			      "duration_ns", (json_int_t)profile->duration_ns),
		    JSON_COMPACT);
	buffer_append_text(out, "}");
}

static void append_file(const struct profile *before, const struct profile *profile,
			struct buffer *out)
{
	CLEANUP(intern_drop) struct intern frames = { 0 };
	buffer_append_text(out,
			   "{\"$schema\":\"https://www.speedscope.app/file-format-schema.json\","
			   "\"exporter\":\"wick@" WICK_VERSION "\",\"profiles\":[\n");
	if (before) {
		append_profile(before, "before", &frames, out);
		buffer_append_text(out, ",\n");
	}
	append_profile(profile, before ? "after" : NULL, &frames, out);
	buffer_append_text(out, "],\n\"shared\":{\"frames\":[");
	for (uint32_t id = 0; id < intern_count(&frames); id++)
		buffer_format(out, "%s\n%s", id ? "," : "",
			      (const char *)intern_bytes(&frames, id));
	buffer_append_text(out, "]}}\n");
}

void view_speedscope(const struct profile *profile, const struct view_options *options,
		     struct buffer *out)
{
	append_file(NULL, profile, out);
}

void view_speedscope_diff(const struct diff *diff, const struct view_options *options,
			  struct buffer *out)
{
	append_file(diff->before, diff->after, out);
}
