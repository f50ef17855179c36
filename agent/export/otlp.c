/* Entry 0 of every OTLP table is empty, so a part's id N becomes index N + 1. Strings keep theirs.
 */
#include <otlp.pb-c.h>
#include <string.h>

#include "base/clock.h"
#include "base/protobuf.h"
#include "export/otlp_decode.h"

#define EXPORT "/opentelemetry.proto.collector.profiles.v1development.ProfilesService/Export"
#define BUILD_ID_KEY "process.executable.build_id.gnu"

/* Field numbers in Dictionary, and in Profile. */
enum {
	FIELD_MAPPING = 1,
	FIELD_LOCATION,
	FIELD_FUNCTION,
	FIELD_LINK,
	FIELD_STRING,
	FIELD_ATTRIBUTE,
	FIELD_STACK,
};
enum {
	FIELD_SAMPLE = 2,
};

static Otlp__AnyValue text_value(const char *text)
{
	Otlp__AnyValue value = OTLP__ANY_VALUE__INIT;
	value.string_value = (char *)text;
	return value;
}

/* Every message without fields, and the empty string, is the same on the wire. */
static void encode_empty_entries(struct buffer *out)
{
	Otlp__Link empty = OTLP__LINK__INIT;
	for (unsigned field = FIELD_MAPPING; field <= FIELD_STACK; field++)
		protobuf_append_field(out, field, &empty.base);
}

static void encode_mappings(struct profile *profile, struct buffer *out)
{
	int32_t nr_attributes = 0;
	for (uint32_t id = 0; id < intern_count(&profile->mappings); id++) {
		const struct mapping *mapping = profile_mapping(profile, id);
		Otlp__Mapping wire = OTLP__MAPPING__INIT;
		wire.memory_start = mapping->start;
		wire.memory_limit = mapping->limit;
		wire.file_offset = mapping->file_offset;
		wire.filename = (int32_t)mapping->file;
		if (mapping->build_id) {
			Otlp__Attribute attribute = OTLP__ATTRIBUTE__INIT;
			attribute.key = (int32_t)profile_add_string(profile, BUILD_ID_KEY);
			Otlp__AnyValue value =
				text_value(profile_string(profile, mapping->build_id));
			attribute.value = &value;
			protobuf_append_field(out, FIELD_ATTRIBUTE, &attribute.base);
			nr_attributes++;
			wire.n_attributes = 1;
			wire.attributes = &nr_attributes;
		}
		protobuf_append_field(out, FIELD_MAPPING, &wire.base);
	}
}

/*
 * Parca reads the function before the one that a line names. So each function is written twice and
 * lines name the second copy, which is right for either kind of reader.
 */
static int32_t function_index(uint32_t id)
{
	return (int32_t)(2 * id + 2);
}

static void encode_functions(const struct profile *profile, struct buffer *out)
{
	for (uint32_t id = 0; id < intern_count(&profile->functions); id++) {
		const struct function *function = profile_function(profile, id);
		Otlp__Function wire = OTLP__FUNCTION__INIT;
		wire.name = (int32_t)function->name;
		wire.system_name = (int32_t)function->system_name;
		wire.filename = (int32_t)function->file;
		wire.start_line = function->start_line;
		protobuf_append_field(out, FIELD_FUNCTION, &wire.base);
		protobuf_append_field(out, FIELD_FUNCTION, &wire.base);
	}
}

static void encode_locations(const struct profile *profile, struct buffer *out)
{
	CLEANUP(vec_drop) VEC(Otlp__Line) lines = { 0 };
	CLEANUP(vec_drop) VEC(Otlp__Line *) pointers = { 0 };
	for (uint32_t id = 0; id < intern_count(&profile->locations); id++) {
		const struct location *location = profile_location(profile, id);
		Otlp__Location wire = OTLP__LOCATION__INIT;
		if (location->mapping != PROFILE_NO_MAPPING)
			wire.mapping = (int32_t)location->mapping + 1;
		wire.address = location->address;
		wire.n_lines = location->nr_lines;
		wire.lines = vec_reserve(&pointers, wire.n_lines);
		Otlp__Line *line = vec_reserve(&lines, wire.n_lines);
		for (size_t i = 0; i < wire.n_lines; i++) {
			otlp__line__init(wire.lines[i] = &line[i]);
			line[i].function = function_index(location->lines[i].function);
			line[i].line = location->lines[i].number;
		}
		protobuf_append_field(out, FIELD_LOCATION, &wire.base);
	}
}

static void encode_stacks(const struct profile *profile, struct buffer *out)
{
	CLEANUP(vec_drop) VEC(int32_t) indexes = { 0 };
	for (uint32_t id = 0; id < intern_count(&profile->stacks); id++) {
		Otlp__Stack wire = OTLP__STACK__INIT;
		const uint32_t *stack = profile_stack(profile, id, &wire.n_locations);
		wire.locations = vec_reserve(&indexes, wire.n_locations);
		for (size_t i = 0; i < wire.n_locations; i++)
			wire.locations[i] = (int32_t)stack[i] + 1;
		protobuf_append_field(out, FIELD_STACK, &wire.base);
	}
}

static ProtobufCBinaryData id_bytes(const char *digits, uint8_t *out)
{
	size_t len = 0;
	for (; digits[0] && digits[1]; digits += 2)
		out[len++] = strtoul((char[]){ digits[0], digits[1], 0 }, NULL, 16);
	return (ProtobufCBinaryData){ len, out };
}

/* A part's label sets hold only ids, and set 0 none, so each is the link of the same number. */
static void encode_links(const struct profile *profile, struct buffer *out)
{
	for (uint32_t id = 1; id < intern_count(&profile->label_sets); id++) {
		uint8_t trace_id[16], span_id[8];
		Otlp__Link wire = OTLP__LINK__INIT;
		wire.trace_id = id_bytes(profile_label(profile, id, LABEL_TRACE_ID), trace_id);
		wire.span_id = id_bytes(profile_label(profile, id, LABEL_SPAN_ID), span_id);
		protobuf_append_field(out, FIELD_LINK, &wire.base);
	}
}

static void encode_dictionary(struct profile *profile, struct buffer *out)
{
	encode_empty_entries(out);
	encode_mappings(profile, out);
	encode_functions(profile, out);
	encode_locations(profile, out);
	encode_stacks(profile, out);
	encode_links(profile, out);
	CLEANUP(vec_drop) VEC(char *) strings = { 0 };
	for (uint32_t id = 1; id < intern_count(&profile->strings); id++)
		vec_push(&strings, (char *)profile_string(profile, id));
	Otlp__Dictionary wire = OTLP__DICTIONARY__INIT;
	wire.n_string_table = strings.len;
	wire.string_table = strings.items;
	protobuf_append(out, &wire.base);
}

static Otlp__ValueType value_type(struct value_type type)
{
	Otlp__ValueType wire = OTLP__VALUE_TYPE__INIT;
	wire.type = (int32_t)type.type;
	wire.unit = (int32_t)type.unit;
	return wire;
}

static void encode_profile(const struct profile *profile, struct buffer *out)
{
	Otlp__ValueType sample_type = value_type(profile->types[0]);
	Otlp__ValueType period_type = value_type(profile->period_type);
	Otlp__Profile wire = OTLP__PROFILE__INIT;
	wire.sample_type = &sample_type;
	wire.period_type = &period_type;
	wire.period = profile->period;
	wire.time_unix_nano = profile->time_ns;
	wire.duration_nano = profile->duration_ns;
	protobuf_append(out, &wire.base);
	for (uint32_t id = 0; id < profile_nr_samples(profile); id++) {
		Otlp__Sample sample = OTLP__SAMPLE__INIT;
		sample.stack = (int32_t)profile_sample(profile, id).stack + 1;
		sample.link = (int32_t)profile_sample(profile, id).label_set;
		sample.n_values = 1;
		sample.values = (int64_t *)profile_values(profile, id);
		protobuf_append_field(out, FIELD_SAMPLE, &sample.base);
	}
}

struct resource {
	Otlp__Resource wire;
	Otlp__KeyValue pairs[MAX_SERIES_LABELS], *pair_list[MAX_SERIES_LABELS];
	Otlp__AnyValue values[MAX_SERIES_LABELS];
};

static void describe_resource(const struct part *part, struct resource *resource)
{
	otlp__resource__init(&resource->wire);
	resource->wire.attributes = resource->pair_list;
	resource->wire.n_attributes = part->nr_labels;
	for (size_t i = 0; i < part->nr_labels; i++) {
		const char *name = part->labels[i].name;
		Otlp__KeyValue *pair = resource->pair_list[i] = &resource->pairs[i];
		otlp__key_value__init(pair);
		pair->key = (char *)(strcmp(name, LABEL_SERVICE) ? name : OTLP_SERVICE_KEY);
		resource->values[i] = text_value(part->labels[i].value);
		pair->value = &resource->values[i];
	}
}

static void encode(const struct part *part, const char *type_name, struct buffer *out)
{
	CLEANUP(buffer_drop) struct buffer dictionary = { 0 };
	CLEANUP(buffer_drop) struct buffer profile = { 0 };
	encode_dictionary(part->profile, &dictionary);
	encode_profile(part->profile, &profile);

	/* Parca names a profile after its scope. */
	Otlp__Scope scope = OTLP__SCOPE__INIT;
	scope.name = (char *)type_name;
	scope.version = WICK_VERSION;
	Otlp__ScopeProfiles of_scope = OTLP__SCOPE_PROFILES__INIT;
	of_scope.scope = &scope;
	of_scope.n_profiles = 1;
	of_scope.profiles = (ProtobufCBinaryData[]){ protobuf_bytes(&profile) };

	struct resource resource;
	describe_resource(part, &resource);
	Otlp__ResourceProfiles of_resource = OTLP__RESOURCE_PROFILES__INIT;
	of_resource.resource = &resource.wire;
	of_resource.n_scope_profiles = 1;
	of_resource.scope_profiles = (Otlp__ScopeProfiles *[]){ &of_scope };

	Otlp__ExportRequest request = OTLP__EXPORT_REQUEST__INIT;
	request.dictionary = protobuf_bytes(&dictionary);
	request.n_resource_profiles = 1;
	request.resource_profiles = (Otlp__ResourceProfiles *[]){ &of_resource };
	protobuf_append(out, &request.base);
}

static bool refuses(const void *message, size_t len, struct buffer *reason)
{
	Otlp__ExportResponse *response = otlp__export_response__unpack(NULL, len, message);
	bool refused = response && response->partial_success &&
		       response->partial_success->rejected_profiles > 0;
	if (refused)
		buffer_append_text(reason, response->partial_success->error_message);
	otlp__export_response__free_unpacked(response, NULL);
	return refused;
}

const struct backend otlp_backend = {
	.name = "otlp",
	.title = "OTLP profiles",
	.example = "http://localhost:4318",
	.paths = { "/v1development/profiles", EXPORT, EXPORT },
	.content_type = "application/x-protobuf",
	.gzipped = true,
	.own_types =
		(const struct sent_type[]){
			{ "samples", "process_cpu" },
			{ "offcpu", "off_cpu", "off_cpu", "", "" },
			{ 0 },
		},
	/* Pyroscope's, which are the tightest among the receivers. */
	.limits = { 16000, MIB, IDS_ALL },
	.max_age_ns = HOUR,
	.encode = encode,
	.decode = otlp_decode,
	.refuses = refuses,
};
