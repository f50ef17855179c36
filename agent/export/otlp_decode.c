/* The tables were written in the order of a profile's ids, so adding them in turn restores those.
 */
#include "export/otlp_decode.h"

#include <otlp.pb-c.h>
#include <string.h>

#include "base/text.h"

struct reader {
	Otlp__Dictionary *tables;
	struct profile *profile;
	bool bad;
};

static uint32_t id_in(struct reader *reader, const struct intern *table, int64_t id)
{
	reader->bad |= id < 0 || id >= intern_count(table);
	return (uint32_t)id;
}

static uint32_t string_at(struct reader *reader, int32_t index)
{
	return id_in(reader, &reader->profile->strings, index);
}

static struct value_type read_value_type(struct reader *reader, const Otlp__ValueType *wire)
{
	return (struct value_type){ string_at(reader, wire->type), string_at(reader, wire->unit) };
}

static void read_mapping(struct reader *reader, const Otlp__Mapping *wire)
{
	struct mapping mapping = { wire->memory_start, wire->memory_limit, wire->file_offset,
				   string_at(reader, wire->filename) };
	size_t index = wire->n_attributes ? wire->attributes[0] : 0;
	if (index < reader->tables->n_attribute_table &&
	    reader->tables->attribute_table[index]->value)
		mapping.build_id = profile_add_string(
			reader->profile,
			reader->tables->attribute_table[index]->value->string_value);
	profile_add_mapping(reader->profile, mapping);
}

static void read_function(struct reader *reader, const Otlp__Function *wire)
{
	struct function function = { string_at(reader, wire->name),
				     string_at(reader, wire->system_name),
				     string_at(reader, wire->filename),
				     (uint32_t)wire->start_line };
	profile_add_function(reader->profile, function);
}

static void read_location(struct reader *reader, const Otlp__Location *wire)
{
	struct profile *profile = reader->profile;
	CLEANUP(vec_drop) VEC(struct line) lines = { 0 };
	for (size_t i = 0; i < wire->n_lines; i++) {
		/* Each function was written twice. */
		uint32_t function =
			id_in(reader, &profile->functions, wire->lines[i]->function / 2 - 1);
		vec_push(&lines, { function, (uint32_t)wire->lines[i]->line });
	}
	uint32_t mapping = wire->mapping ? id_in(reader, &profile->mappings, wire->mapping - 1LL)
					 : PROFILE_NO_MAPPING;
	profile_add_location(profile, mapping, wire->address, lines.items, lines.len);
}

static void read_stack(struct reader *reader, const Otlp__Stack *wire)
{
	CLEANUP(memory_drop) uint32_t *stack = must_calloc(wire->n_locations, sizeof(*stack));
	for (size_t i = 0; i < wire->n_locations; i++)
		stack[i] = id_in(reader, &reader->profile->locations, wire->locations[i] - 1LL);
	profile_add_stack(reader->profile, stack, wire->n_locations);
}

static void read_id(struct reader *reader, const char *name, ProtobufCBinaryData bytes,
		    struct label *labels, size_t *len)
{
	char digits[33];
	reader->bad |= bytes.len > sizeof(digits) / 2;
	if (!bytes.len || reader->bad)
		return;
	labels[*len].key = profile_add_string(reader->profile, name);
	labels[(*len)++].value =
		profile_add_string(reader->profile, text_hex(digits, bytes.data, bytes.len));
}

static void read_link(struct reader *reader, const Otlp__Link *wire)
{
	struct label labels[2];
	size_t len = 0;
	read_id(reader, LABEL_TRACE_ID, wire->trace_id, labels, &len);
	read_id(reader, LABEL_SPAN_ID, wire->span_id, labels, &len);
	profile_add_label_set(reader->profile, labels, len);
}

static void read_tables(struct reader *reader)
{
	const Otlp__Dictionary *tables = reader->tables;
	for (size_t i = 1; i < tables->n_string_table; i++)
		reader->bad |= profile_add_string(reader->profile, tables->string_table[i]) != i;
	for (size_t i = 1; i < tables->n_mapping_table; i++)
		read_mapping(reader, tables->mapping_table[i]);
	for (size_t i = 1; i < tables->n_function_table; i++)
		read_function(reader, tables->function_table[i]);
	for (size_t i = 1; i < tables->n_location_table; i++)
		read_location(reader, tables->location_table[i]);
	for (size_t i = 1; i < tables->n_stack_table; i++)
		read_stack(reader, tables->stack_table[i]);
	for (size_t i = 0; i < tables->n_link_table; i++)
		read_link(reader, tables->link_table[i]);
}

static bool read_profile(struct reader *reader, const Otlp__Profile *wire)
{
	if (!reader->tables || !wire || !wire->sample_type || !wire->period_type)
		return false;
	read_tables(reader);
	struct profile *profile = reader->profile;
	profile->nr_types = 1;
	profile->types[0] = read_value_type(reader, wire->sample_type);
	profile->period_type = read_value_type(reader, wire->period_type);
	profile->period = wire->period;
	profile->time_ns = wire->time_unix_nano;
	profile->duration_ns = wire->duration_nano;
	for (size_t i = 0; i < wire->n_samples; i++) {
		const Otlp__Sample *sample = wire->samples[i];
		if (sample->n_values != 1)
			return false;
		uint32_t stack = id_in(reader, &profile->stacks, sample->stack - 1LL);
		uint32_t ids = id_in(reader, &profile->label_sets, sample->link);
		profile_add_sample(profile, (struct sample){ stack, ids }, sample->values);
	}
	return !reader->bad;
}

static bool read_request(const Otlp__ExportRequest *request, struct decoded *out)
{
	if (!request || request->n_resource_profiles != 1)
		return false;
	const Otlp__ResourceProfiles *of_resource = request->resource_profiles[0];
	if (!of_resource->resource || of_resource->n_scope_profiles != 1)
		return false;
	const Otlp__ScopeProfiles *of_scope = of_resource->scope_profiles[0];
	if (!of_scope->scope || of_scope->n_profiles != 1)
		return false;
	out->type_name = must_strdup(of_scope->scope->name);
	for (size_t i = 0; i < of_resource->resource->n_attributes; i++) {
		const Otlp__KeyValue *pair = of_resource->resource->attributes[i];
		decoded_add_label(out,
				  strcmp(pair->key, OTLP_SERVICE_KEY) ? pair->key : LABEL_SERVICE,
				  pair->value ? pair->value->string_value : "");
	}

	out->profile = profile_new();
	struct reader reader = { otlp__dictionary__unpack(NULL, request->dictionary.len,
							  request->dictionary.data),
				 out->profile };
	Otlp__Profile *wire =
		otlp__profile__unpack(NULL, of_scope->profiles[0].len, of_scope->profiles[0].data);
	bool good = read_profile(&reader, wire);
	otlp__profile__free_unpacked(wire, NULL);
	otlp__dictionary__free_unpacked(reader.tables, NULL);
	return good;
}

bool otlp_decode(const void *message, size_t len, struct decoded *out)
{
	Otlp__ExportRequest *request = otlp__export_request__unpack(NULL, len, message);
	bool good = read_request(request, out);
	otlp__export_request__free_unpacked(request, NULL);
	return good;
}
