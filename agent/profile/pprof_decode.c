/* Unpacks one part at a time: whole, two bytes of a file could ask for a hundred of memory. */
#include "profile/pprof.h"

#include <inttypes.h>
#include <pprof.pb-c.h>

#include "base/cursor.h"
#include "base/text.h"

#define MAX_SAMPLE_LABELS 256
#define MAX_SAMPLES 8000000 /* And strings, since each sample may have a label of its own. */
#define MAX_OTHER_PARTS 2000000
#define MAX_PART_SIZE MIB

#define NOT_PPROF "it is cut short, or is not in the pprof format"
#define NO_EMPTY_STRING "its string table does not start with an empty string"

/* A file's ids may be sparse, so each kind of part has a table from those to ours. */
struct id_table {
	struct intern theirs;
	VEC(uint32_t) ours;
};

struct decoder {
	Pprof__Profile *wire; /* Without its tables. */
	struct profile *profile;
	VEC(uint32_t) strings;
	struct id_table functions, mappings, locations;
	const char *problem; /* The first one; decoding goes on with harmless values. */
};

static void id_table_drop(struct id_table *table)
{
	intern_drop(&table->theirs);
	vec_free(&table->ours);
}

static void decoder_drop(struct decoder *decoder)
{
	pprof__profile__free_unpacked(decoder->wire, NULL);
	profile_free(decoder->profile);
	vec_free(&decoder->strings);
	id_table_drop(&decoder->functions);
	id_table_drop(&decoder->mappings);
	id_table_drop(&decoder->locations);
}

static uint32_t refuse(struct decoder *decoder, const char *problem)
{
	if (!decoder->problem)
		decoder->problem = problem;
	return 0;
}

static uint32_t string_at(struct decoder *decoder, int64_t index)
{
	if (index < 0 || (uint64_t)index >= decoder->strings.len)
		return refuse(decoder, "a string index is out of range");
	return decoder->strings.items[index];
}

static void define_id(struct decoder *decoder, struct id_table *table, uint64_t theirs,
		      uint32_t ours)
{
	if (!theirs || intern_add(&table->theirs, &theirs, sizeof(theirs)) < table->ours.len)
		refuse(decoder, "an id is zero or repeated");
	vec_push(&table->ours, ours);
}

static bool find_id(const struct id_table *table, uint64_t theirs, uint32_t *ret)
{
	uint32_t position;
	if (!intern_find(&table->theirs, &theirs, sizeof(theirs), &position))
		return false;
	*ret = table->ours.items[position];
	return true;
}

static struct value_type decode_value_type(struct decoder *decoder, const Pprof__ValueType *wire)
{
	return (struct value_type){ string_at(decoder, wire->type),
				    string_at(decoder, wire->unit) };
}

static void decode_header(struct decoder *decoder)
{
	const Pprof__Profile *wire = decoder->wire;
	struct profile *profile = decoder->profile;
	if (!decoder->strings.len)
		refuse(decoder, NO_EMPTY_STRING);
	if (!wire->n_sample_type || wire->n_sample_type > PROFILE_MAX_TYPES) {
		refuse(decoder, "it must have 1 to 16 sample types");
		return;
	}
	profile->nr_types = wire->n_sample_type;
	profile->default_type = profile->nr_types - 1;
	for (unsigned i = 0; i < profile->nr_types; i++) {
		profile->types[i] = decode_value_type(decoder, wire->sample_type[i]);
		if (profile->types[i].type == string_at(decoder, wire->default_sample_type))
			profile->default_type = i;
	}
	if (wire->period_type)
		profile->period_type = decode_value_type(decoder, wire->period_type);
	profile->period = wire->period;
	profile->time_ns = MAX(wire->time_nanos, 0);
	profile->duration_ns = MAX(wire->duration_nanos, 0);
	for (size_t i = 0; i < wire->n_comment; i++)
		vec_push(&profile->comments, string_at(decoder, wire->comment[i]));
}

static void decode_function(struct decoder *decoder, const Pprof__Function *wire)
{
	struct function function = {
		.name = string_at(decoder, wire->name ? wire->name : wire->system_name),
		.system_name = string_at(decoder, wire->system_name),
		.file = string_at(decoder, wire->filename),
		.start_line = CLAMP(wire->start_line, 0, UINT32_MAX),
	};
	define_id(decoder, &decoder->functions, wire->id,
		  profile_add_function(decoder->profile, function));
}

static void decode_mapping(struct decoder *decoder, const Pprof__Mapping *wire)
{
	struct mapping mapping = { wire->memory_start, wire->memory_limit, wire->file_offset,
				   string_at(decoder, wire->filename),
				   string_at(decoder, wire->build_id) };
	define_id(decoder, &decoder->mappings, wire->id,
		  profile_add_mapping(decoder->profile, mapping));
}

/* Every location gets a name, so that no view needs a case for one without. */
static uint32_t add_unnamed_location(struct profile *profile, uint32_t mapping_id, uint64_t address)
{
	const char *file = "[unknown]";
	uint64_t offset = address;
	if (mapping_id != PROFILE_NO_MAPPING) {
		const struct mapping *mapping = profile_mapping(profile, mapping_id);
		file = text_base_name(profile_string(profile, mapping->file));
		offset = address - mapping->start + mapping->file_offset;
	}
	CLEANUP(memory_drop) char *name = must_format("%.255s+0x%" PRIx64, file, offset);
	return profile_add_named_location(profile, mapping_id, address, name);
}

static void decode_location(struct decoder *decoder, const Pprof__Location *wire)
{
	CLEANUP(vec_drop) VEC(struct line) lines = { 0 };
	for (size_t i = 0; i < wire->n_line; i++) {
		struct line line = { .number = CLAMP(wire->line[i]->line, 0, UINT32_MAX) };
		/* Tools that leave naming for later write lines with no function, or no name. */
		if (!wire->line[i]->function_id)
			continue;
		if (!find_id(&decoder->functions, wire->line[i]->function_id, &line.function))
			refuse(decoder, "a location names a function that is not there");
		else if (profile_function(decoder->profile, line.function)->name)
			vec_push(&lines, line);
	}
	uint32_t mapping = PROFILE_NO_MAPPING;
	find_id(&decoder->mappings, wire->mapping_id, &mapping);
	struct profile *profile = decoder->profile;
	uint32_t id = lines.len ? profile_add_location(profile, mapping, wire->address, lines.items,
						       lines.len)
				: add_unnamed_location(profile, mapping, wire->address);
	define_id(decoder, &decoder->locations, wire->id, id);
}

static uint32_t decode_labels(struct decoder *decoder, const Pprof__Sample *wire)
{
	if (wire->n_label > MAX_SAMPLE_LABELS)
		return refuse(decoder, "a sample has more than 256 labels");
	struct label labels[MAX_SAMPLE_LABELS];
	size_t len = 0;
	for (size_t i = 0; i < wire->n_label; i++) {
		const Pprof__Label *given = wire->label[i];
		struct label label = { string_at(decoder, given->key),
				       string_at(decoder, given->str) };
		if (!given->str && given->num) {
			char number[24];
			(void)snprintf(number, sizeof(number), "%" PRId64, given->num);
			label.value = profile_add_string(decoder->profile, number);
		}
		bool wanted = label.value;
		for (size_t earlier = 0; earlier < len; earlier++)
			wanted &= labels[earlier].key != label.key;
		if (wanted)
			labels[len++] = label;
	}
	return profile_add_label_set(decoder->profile, labels, len);
}

static void decode_sample(struct decoder *decoder, const Pprof__Sample *wire)
{
	if (wire->n_value != decoder->profile->nr_types) {
		refuse(decoder, "a sample has the wrong number of values");
		return;
	}
	CLEANUP(memory_drop) uint32_t *stack = must_calloc(wire->n_location_id, sizeof(*stack));
	for (size_t i = 0; i < wire->n_location_id; i++)
		if (!find_id(&decoder->locations, wire->location_id[i], &stack[i]))
			refuse(decoder, "a sample names a location that is not there");
	struct sample sample = { profile_add_stack(decoder->profile, stack, wire->n_location_id),
				 decode_labels(decoder, wire) };
	profile_add_sample(decoder->profile, sample, wire->value);
}

static void decode_string(struct decoder *decoder, struct cursor text)
{
	if (!decoder->strings.len && text.len)
		refuse(decoder, NO_EMPTY_STRING);
	vec_push(&decoder->strings,
		 profile_add_bytes(decoder->profile, (const char *)text.data, text.len));
}

/* Steps over one field. Returns its number and content if it has a length, and else 0. */
static uint64_t take_field(struct cursor *in, struct cursor *ret_content)
{
	uint64_t tag = cursor_uleb128(in);
	switch (tag & 7) {
	case PROTOBUF_C_WIRE_TYPE_LENGTH_PREFIXED:
		*ret_content = cursor_slice(in, cursor_uleb128(in));
		return tag >> 3;
	case PROTOBUF_C_WIRE_TYPE_VARINT:
		cursor_uleb128(in);
		break;
	case PROTOBUF_C_WIRE_TYPE_64BIT:
		cursor_take(in, 8);
		break;
	case PROTOBUF_C_WIRE_TYPE_32BIT:
		cursor_take(in, 4);
		break;
	default:
		cursor_fail(in);
	}
	if (!(tag >> 3))
		cursor_fail(in);
	return 0;
}

/* Checks the limits before anything is built, and gathers all that is not in a table. */
static void survey(struct decoder *decoder, struct cursor in, struct buffer *header)
{
	size_t counts[PPROF_STRING + 1] = { 0 };
	while (cursor_left(&in) && !decoder->problem) {
		size_t start = in.at;
		struct cursor content = { 0 };
		uint64_t field = take_field(&in, &content);
		bool is_in_table = field >= PPROF_SAMPLE && field <= PPROF_STRING;
		size_t size = in.at - start + (is_in_table ? 0 : header->len);
		if (in.failed)
			refuse(decoder, NOT_PPROF);
		else if (size > MAX_PART_SIZE && field != PPROF_STRING)
			refuse(decoder, "one sample or other part of it is larger than 1MiB");
		else if (!is_in_table)
			buffer_append(header, in.data + start, in.at - start);
		else if (++counts[field] > (field == PPROF_SAMPLE || field == PPROF_STRING
						    ? MAX_SAMPLES
						    : MAX_OTHER_PARTS))
			refuse(decoder,
			       "it has more than 8 million samples or strings, or 2 million functions or locations");
	}
}

static void decode_part(struct decoder *decoder, enum pprof_field field, struct cursor content)
{
	static const ProtobufCMessageDescriptor *const descriptors[] = {
		[PPROF_SAMPLE] = &pprof__sample__descriptor,
		[PPROF_MAPPING] = &pprof__mapping__descriptor,
		[PPROF_LOCATION] = &pprof__location__descriptor,
		[PPROF_FUNCTION] = &pprof__function__descriptor,
	};
	void *part = protobuf_c_message_unpack(descriptors[field], NULL, content.len, content.data);
	if (!part)
		refuse(decoder, NOT_PPROF);
	else if (field == PPROF_SAMPLE)
		decode_sample(decoder, part);
	else if (field == PPROF_MAPPING)
		decode_mapping(decoder, part);
	else if (field == PPROF_LOCATION)
		decode_location(decoder, part);
	else
		decode_function(decoder, part);
	protobuf_c_message_free_unpacked(part, NULL);
}

static void decode_table(struct decoder *decoder, struct cursor in, enum pprof_field field)
{
	while (cursor_left(&in) && !decoder->problem) {
		struct cursor content = { 0 };
		if (take_field(&in, &content) != field)
			continue;
		if (field == PPROF_STRING)
			decode_string(decoder, content);
		else
			decode_part(decoder, field, content);
	}
}

int pprof_decode(const void *bytes, size_t len, struct profile **ret, const char **ret_problem)
{
	CLEANUP(decoder_drop) struct decoder decoder = { .profile = profile_new() };
	CLEANUP(buffer_drop) struct buffer header = { 0 };
	struct cursor in = cursor_over(bytes, len);
	survey(&decoder, in, &header);
	decode_table(&decoder, in, PPROF_STRING);
	decoder.wire = pprof__profile__unpack(NULL, header.len, (const uint8_t *)header.data);
	if (decoder.wire)
		decode_header(&decoder);
	else
		refuse(&decoder, NOT_PPROF);
	decode_table(&decoder, in, PPROF_FUNCTION);
	decode_table(&decoder, in, PPROF_MAPPING);
	decode_table(&decoder, in, PPROF_LOCATION);
	decode_table(&decoder, in, PPROF_SAMPLE);
	if (decoder.problem) {
		*ret_problem = decoder.problem;
		return -EBADMSG;
	}
	*ret = MOVE(decoder.profile);
	return 0;
}
