#include "store/parts.h"

#include "store/packing.h"

static void pack_value_type(struct buffer *out, const struct profile *profile,
			    struct value_type type)
{
	pack_string(out, profile_string(profile, type.type));
	pack_string(out, profile_string(profile, type.unit));
}

void header_encode(const struct profile *profile, struct buffer *out)
{
	pack_number(out, profile->nr_types);
	for (unsigned i = 0; i < profile->nr_types; i++)
		pack_value_type(out, profile, profile->types[i]);
	pack_number(out, profile->default_type);
	pack_value_type(out, profile, profile->period_type);
}

struct profile *header_decode(struct cursor in)
{
	CLEANUP(profile_drop) struct profile *header = profile_new();
	for (unsigned left = unpack_below(&in, PROFILE_MAX_TYPES + 1); left; left--) {
		const char *type = cursor_string(&in);
		profile_add_type(header, type, cursor_string(&in));
	}
	header->default_type = unpack_below(&in, header->nr_types);
	const char *type = cursor_string(&in), *unit = cursor_string(&in);
	profile_set_period(header, type, unit, 0);
	return in.failed || cursor_left(&in) ? NULL : MOVE(header);
}

struct tree_mark tree_mark(const struct tree *tree)
{
	const struct profile *parts = tree->parts;
	return (struct tree_mark){ intern_count(&parts->strings), intern_count(&parts->mappings),
				   intern_count(&parts->functions), intern_count(&parts->locations),
				   tree->nodes.len };
}

/* Parts are numbered as they are first used, so "the next new one" is written as 0. */
static void pack_id(struct buffer *out, uint32_t *next_new, uint32_t id)
{
	pack_number(out, id == *next_new ? 0 : id + 1ULL);
	*next_new = MAX(*next_new, id + 1);
}

static uint32_t unpack_id(struct cursor *in, uint32_t *next_new, uint32_t count)
{
	uint64_t code = unpack_number(in), id = code ? code - 1 : *next_new;
	if (id >= count) {
		cursor_fail(in);
		return 0;
	}
	*next_new = MAX(*next_new, id + 1);
	return id;
}

static void encode_mappings(const struct profile *parts, struct tree_mark since, struct buffer *out)
{
	pack_number(out, intern_count(&parts->mappings) - since.mappings);
	for (uint32_t id = since.mappings; id < intern_count(&parts->mappings); id++) {
		const struct mapping *mapping = profile_mapping(parts, id);
		pack_number(out, mapping->start);
		pack_number(out, mapping->limit);
		pack_number(out, mapping->file_offset);
		pack_number(out, mapping->file);
		pack_number(out, mapping->build_id);
	}
}

static void encode_functions(const struct profile *parts, struct tree_mark since,
			     struct buffer *out)
{
	pack_number(out, intern_count(&parts->functions) - since.functions);
	for (uint32_t id = since.functions; id < intern_count(&parts->functions); id++) {
		const struct function *function = profile_function(parts, id);
		pack_id(out, &since.strings, function->name);
		pack_number(out, function->system_name != function->name);
		if (function->system_name != function->name)
			pack_id(out, &since.strings, function->system_name);
		pack_id(out, &since.strings, function->file);
		pack_number(out, function->start_line);
	}
}

static void encode_locations(const struct profile *parts, struct tree_mark since,
			     struct buffer *out)
{
	pack_number(out, intern_count(&parts->locations) - since.locations);
	for (uint32_t id = since.locations; id < intern_count(&parts->locations); id++) {
		const struct location *location = profile_location(parts, id);
		pack_number(out, location->address);
		pack_number(out, (uint32_t)(location->mapping + 1));
		pack_number(out, location->nr_lines);
		for (uint32_t i = 0; i < location->nr_lines; i++) {
			pack_id(out, &since.functions, location->lines[i].function);
			pack_number(out, location->lines[i].number);
		}
	}
}

void parts_encode(const struct tree *tree, struct tree_mark since, struct buffer *out)
{
	struct tree_mark now = tree_mark(tree);
	/* With this a reader notices that the slice before is missing. */
	pack_number(out, since.nodes);
	pack_number(out, now.strings - since.strings);
	for (uint32_t id = since.strings; id < now.strings; id++)
		pack_string(out, profile_string(tree->parts, id));
	encode_mappings(tree->parts, since, out);
	encode_functions(tree->parts, since, out);
	encode_locations(tree->parts, since, out);
	pack_number(out, now.nodes - since.nodes);
	for (uint32_t node = since.nodes; node < now.nodes; node++) {
		pack_number(out, node - 1 - tree_parent(tree, node));
		pack_id(out, &since.locations, tree_location(tree, node));
	}
}

/* A part that was there already would shift every later id. */
static void expect_new(struct cursor *in, uint32_t id, uint32_t *count)
{
	if (id != (*count)++)
		cursor_fail(in);
}

static void decode_mappings(struct cursor *in, struct profile *parts, struct tree_mark since)
{
	for (uint32_t left = unpack_count(in); left && !in->failed; left--) {
		struct mapping mapping = { unpack_number(in) };
		mapping.limit = unpack_number(in);
		mapping.file_offset = unpack_number(in);
		mapping.file = unpack_below(in, intern_count(&parts->strings));
		mapping.build_id = unpack_below(in, intern_count(&parts->strings));
		expect_new(in, profile_add_mapping(parts, mapping), &since.mappings);
	}
}

static void decode_functions(struct cursor *in, struct profile *parts, struct tree_mark since)
{
	uint32_t nr_strings = intern_count(&parts->strings);
	for (uint32_t left = unpack_count(in); left && !in->failed; left--) {
		struct function function = { unpack_id(in, &since.strings, nr_strings) };
		function.system_name = unpack_number(in) ? unpack_id(in, &since.strings, nr_strings)
							 : function.name;
		function.file = unpack_id(in, &since.strings, nr_strings);
		function.start_line = unpack_below(in, UINT64_MAX);
		expect_new(in, profile_add_function(parts, function), &since.functions);
	}
}

static void decode_locations(struct cursor *in, struct profile *parts, struct tree_mark since)
{
	CLEANUP(vec_drop) VEC(struct line) lines = { 0 };
	for (uint32_t left = unpack_count(in); left && !in->failed; left--) {
		uint64_t address = unpack_number(in);
		uint32_t mapping = unpack_below(in, intern_count(&parts->mappings) + 1ULL) - 1;
		lines.len = 0;
		for (uint32_t nr_lines = unpack_count(in); nr_lines && !in->failed; nr_lines--) {
			uint32_t function =
				unpack_id(in, &since.functions, intern_count(&parts->functions));
			vec_push(&lines, { function, unpack_below(in, UINT64_MAX) });
		}
		if (!in->failed)
			expect_new(in,
				   profile_add_location(parts, mapping, address, lines.items,
							lines.len),
				   &since.locations);
	}
}

static void decode_nodes(struct cursor *in, struct stored_tree *stored, struct tree_mark since)
{
	struct pairs *nodes = &stored->tree.nodes;
	uint32_t nr_locations = intern_count(&stored->tree.parts->locations);
	for (uint32_t left = unpack_count(in); left; left--) {
		uint32_t parent = nodes->len - 1 - unpack_below(in, nodes->len);
		uint32_t location = unpack_id(in, &since.locations, nr_locations);
		if (stored->depths.items[parent] == TREE_MAX_DEPTH)
			cursor_fail(in);
		if (in->failed)
			return;
		vec_push(nodes, { parent, location });
		vec_push(&stored->depths, stored->depths.items[parent] + 1);
	}
}

bool parts_decode(struct cursor in, struct stored_tree *stored)
{
	if (!stored->depths.len)
		vec_push(&stored->depths, 0);
	struct profile *parts = stored->tree.parts;
	struct tree_mark since = tree_mark(&stored->tree);
	if (unpack_number(&in) != since.nodes)
		return false;
	uint32_t nr_strings = since.strings;
	for (uint32_t left = unpack_count(&in); left && !in.failed; left--)
		expect_new(&in, profile_add_string(parts, cursor_string(&in)), &nr_strings);
	decode_mappings(&in, parts, since);
	decode_functions(&in, parts, since);
	decode_locations(&in, parts, since);
	decode_nodes(&in, stored, since);
	return !in.failed && !cursor_left(&in);
}

void stored_tree_drop(struct stored_tree *stored)
{
	tree_drop(&stored->tree);
	vec_free(&stored->depths);
}
