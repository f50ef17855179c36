/* Writes one part at a time, so that no second copy of the profile is built in memory. */
#include "profile/pprof.h"

#include <pprof.pb-c.h>
#include <string.h>

#include "base/gzip.h"
#include "base/protobuf.h"
#include "base/text.h"
#include "profile/pprof_samples.h"

/* What the locations of a mapping turned out to have. */
struct detail {
	bool lacks_functions, files, lines, inline_frames;
};

/* The mapping that most stacks start in. pprof takes the first mapping for the executable. */
static uint32_t find_main_mapping(const struct profile *profile)
{
	CLEANUP(memory_drop)
	uint32_t *nr_roots = must_calloc(intern_count(&profile->mappings), sizeof(*nr_roots));
	uint32_t best = 0;
	for (uint32_t id = 0; id < intern_count(&profile->stacks); id++) {
		size_t len;
		const uint32_t *stack = profile_stack(profile, id, &len);
		const struct location *root =
			len ? profile_location(profile, stack[len - 1]) : NULL;
		if (!root || root->mapping == PROFILE_NO_MAPPING)
			continue;
		const char *file =
			profile_string(profile, profile_mapping(profile, root->mapping)->file);
		if (*file != '[' && !strstr(text_base_name(file), ".so") &&
		    ++nr_roots[root->mapping] > nr_roots[best])
			best = root->mapping;
	}
	return best;
}

/* Trades the main mapping's place with the first one's, in either direction. */
static uint32_t reordered(uint32_t mapping, uint32_t main_mapping)
{
	if (mapping == main_mapping)
		return 0;
	return mapping ? mapping : main_mapping;
}

static Pprof__ValueType wire_value_type(struct value_type type)
{
	Pprof__ValueType wire = PPROF__VALUE_TYPE__INIT;
	wire.type = type.type;
	wire.unit = type.unit;
	return wire;
}

static void note_detail(const struct profile *profile, const struct location *location,
			struct detail *detail)
{
	detail->lacks_functions |= location->nr_lines == 0;
	detail->inline_frames |= location->nr_lines > 1;
	for (size_t i = 0; i < location->nr_lines; i++) {
		detail->files |= profile_function(profile, location->lines[i].function)->file != 0;
		detail->lines |= location->lines[i].number != 0;
	}
}

static void encode_locations(const struct profile *profile, uint32_t main_mapping,
			     struct detail *details, struct buffer *out)
{
	CLEANUP(vec_drop) VEC(Pprof__Line) lines = { 0 };
	CLEANUP(vec_drop) VEC(Pprof__Line *) pointers = { 0 };
	for (uint32_t id = 0; id < intern_count(&profile->locations); id++) {
		const struct location *location = profile_location(profile, id);
		Pprof__Location wire = PPROF__LOCATION__INIT;
		wire.id = id + 1;
		wire.address = location->address;
		if (location->mapping != PROFILE_NO_MAPPING) {
			wire.mapping_id = reordered(location->mapping, main_mapping) + 1;
			note_detail(profile, location, &details[location->mapping]);
		}
		wire.n_line = location->nr_lines;
		vec_reserve(&lines, wire.n_line);
		wire.line = vec_reserve(&pointers, wire.n_line);
		for (size_t i = 0; i < wire.n_line; i++) {
			wire.line[i] = &lines.items[i];
			pprof__line__init(wire.line[i]);
			wire.line[i]->function_id = location->lines[i].function + 1;
			wire.line[i]->line = location->lines[i].number;
		}
		protobuf_append_field(out, PPROF_LOCATION, &wire.base);
	}
}

static void encode_mappings(const struct profile *profile, uint32_t main_mapping,
			    const struct detail *details, struct buffer *out)
{
	for (uint32_t place = 0; place < intern_count(&profile->mappings); place++) {
		uint32_t id = reordered(place, main_mapping);
		const struct mapping *mapping = profile_mapping(profile, id);
		Pprof__Mapping wire = PPROF__MAPPING__INIT;
		wire.id = place + 1;
		wire.memory_start = mapping->start;
		wire.memory_limit = mapping->limit;
		wire.file_offset = mapping->file_offset;
		wire.filename = mapping->file;
		wire.build_id = mapping->build_id;
		wire.has_functions = !details[id].lacks_functions;
		wire.has_filenames = details[id].files;
		wire.has_line_numbers = details[id].lines;
		wire.has_inline_frames = details[id].inline_frames;
		protobuf_append_field(out, PPROF_MAPPING, &wire.base);
	}
}

static void encode_functions(const struct profile *profile, struct buffer *out)
{
	for (uint32_t id = 0; id < intern_count(&profile->functions); id++) {
		const struct function *function = profile_function(profile, id);
		Pprof__Function wire = PPROF__FUNCTION__INIT;
		wire.id = id + 1;
		wire.name = function->name;
		wire.system_name = function->system_name;
		wire.filename = function->file;
		wire.start_line = function->start_line;
		protobuf_append_field(out, PPROF_FUNCTION, &wire.base);
	}
}

static void encode_strings_and_header(const struct profile *profile, struct buffer *out)
{
	CLEANUP(vec_drop) VEC(ProtobufCBinaryData) strings = { 0 };
	for (uint32_t id = 0; id < intern_count(&profile->strings); id++)
		vec_push(&strings, { intern_len(&profile->strings, id),
				     (uint8_t *)profile_string(profile, id) });
	CLEANUP(vec_drop) VEC(int64_t) comments = { 0 };
	VEC_EACH(comment, &profile->comments)
		vec_push(&comments, *comment);
	Pprof__ValueType period_type = wire_value_type(profile->period_type);

	Pprof__Profile wire = PPROF__PROFILE__INIT;
	wire.n_string_table = strings.len;
	wire.string_table = strings.items;
	wire.n_comment = comments.len;
	wire.comment = comments.items;
	wire.time_nanos = (int64_t)profile->time_ns;
	wire.duration_nanos = (int64_t)profile->duration_ns;
	wire.period = profile->period;
	wire.period_type = period_type.type ? &period_type : NULL;
	if (profile->default_type + 1 < profile->nr_types)
		wire.default_sample_type = profile->types[profile->default_type].type;
	protobuf_append(out, &wire.base);
}

/* With @gzip, only the end stays in @out. */
static void encode(const struct profile *profile, struct gzip_writer *gzip, struct buffer *out)
{
	for (unsigned i = 0; i < profile->nr_types; i++) {
		Pprof__ValueType wire = wire_value_type(profile->types[i]);
		protobuf_append_field(out, PPROF_SAMPLE_TYPE, &wire.base);
	}
	CLEANUP(memory_drop)
	struct detail *details = must_calloc(intern_count(&profile->mappings), sizeof(*details));
	pprof_encode_samples(profile, gzip, out);
	uint32_t main_mapping = find_main_mapping(profile);
	encode_locations(profile, main_mapping, details, out);
	encode_mappings(profile, main_mapping, details, out);
	encode_functions(profile, out);
	encode_strings_and_header(profile, out);
}

void pprof_encode(const struct profile *profile, struct buffer *out)
{
	encode(profile, NULL, out);
}

void pprof_encode_gzipped(const struct profile *profile, struct buffer *out)
{
	CLEANUP(buffer_drop) struct buffer plain = { 0 };
	struct gzip_writer *gzip = gzip_writer_new(out);
	encode(profile, gzip, &plain);
	gzip_writer_finish(gzip, plain.data, plain.len);
}
