#include "binary/dwarf/function_names.h"

#include "base/cleanup.h"
#include "base/text.h"
#include "binary/demangle/demangle.h"
#include "binary/dwarf/forms.h"

#define MAX_HOPS 8     /* From an entry to its declaration. */
#define MAX_NESTING 24 /* Of namespaces, classes and functions. */

struct declaration {
	const char *name, *linkage_name;
	uint32_t line;
	struct unit *unit; /* With `offset`, the last entry that was reached. */
	uint64_t offset;
};

static struct declaration find_declaration(struct unit *unit, struct die die)
{
	struct declaration found = { "", "" };
	for (unsigned hop = 0; hop < MAX_HOPS; hop++) {
		if (!*found.name)
			found.name = value_string(unit, die_value(&die, FIELD_NAME), DEBUG_INFO);
		if (!*found.linkage_name)
			found.linkage_name =
				value_string(unit, die_value(&die, FIELD_LINKAGE_NAME), DEBUG_INFO);
		if (!found.line)
			found.line = die_value(&die, FIELD_DECL_LINE).number;
		found.unit = unit;
		found.offset = die.offset;
		struct value link = die_value(&die, FIELD_ORIGIN);
		uint64_t offset;
		unit = value_target(unit, link.form ? link : die_value(&die, FIELD_SPECIFICATION),
				    &offset);
		if (!unit || !unit_die_at(unit, offset, &die))
			break;
	}
	return found;
}

static bool is_container(uint32_t tag)
{
	return tag == DW_TAG_namespace || tag == DW_TAG_structure_type ||
	       tag == DW_TAG_class_type || tag == DW_TAG_union_type || tag == DW_TAG_subprogram;
}

/* An entry does not point at its parent, so finding that takes a pass over the unit. */
static void find_containers(struct unit *unit)
{
	CLEANUP(vec_drop) VEC(uint32_t) levels = { 0 }; /* The container that each one opened. */
	uint32_t innermost = 0;
	struct die die;
	for (struct cursor bytes = unit->children; unit_next_die(unit, &bytes, &die);) {
		if (die.has_children && is_container(die.tag)) {
			vec_push(&unit->containers, { die.offset, UINT64_MAX, innermost });
			innermost = vec_push(&levels, unit->containers.len);
		} else if (die.has_children) {
			vec_push(&levels, 0);
		} else if (!die.tag && levels.len && levels.items[--levels.len]) {
			struct container *closed = &unit->containers.items[innermost - 1];
			closed->end = die.offset;
			innermost = closed->parent;
			/* Most functions hold nothing but their parameters. */
			bool is_last = closed == &unit->containers.items[unit->containers.len - 1];
			if (is_last && unit_die_at(unit, closed->start, &die) &&
			    die.tag == DW_TAG_subprogram)
				unit->containers.len--;
		}
	}
	unit->has_containers = true;
	unit->file->memory += unit->containers.cap * sizeof(struct container);
}

static const struct container *container_of(struct unit *unit, uint64_t offset)
{
	if (!unit->has_containers)
		find_containers(unit);
	size_t low = 0, high = unit->containers.len;
	while (low < high) {
		size_t middle = low + (high - low) / 2;
		if (unit->containers.items[middle].start < offset)
			low = middle + 1;
		else
			high = middle;
	}
	while (low && unit->containers.items[low - 1].end < offset)
		low = unit->containers.items[low - 1].parent;
	return low ? &unit->containers.items[low - 1] : NULL;
}

/* GCC gives no mangled name to what has internal linkage: lambdas, and all that they go into. */
static void append_qualified(struct buffer *out, const struct declaration *declaration,
			     const char *if_unnamed, unsigned depth)
{
	struct unit *unit = declaration->unit;
	const struct container *outer = container_of(unit, declaration->offset);
	struct die die;
	if (outer && depth < MAX_NESTING && unit_die_at(unit, outer->start, &die)) {
		bool is_lambda = text_starts_with(declaration->name, "operator()");
		const char *unnamed = is_lambda ? "{lambda}" : "{unnamed type}";
		struct declaration parent = find_declaration(unit, die);
		append_qualified(out, &parent,
				 die.tag == DW_TAG_namespace ? "(anonymous namespace)" : unnamed,
				 depth + 1);
		buffer_append_text(out, "::");
	}
	const char *name = *declaration->name ? declaration->name : if_unnamed;
	buffer_append(out, name, strnlen(name, MAX_NAME_LEN));
}

static string_ref readable_name(struct function_namer *namer, const char *mangled, string_ref key)
{
	uint32_t number = intern_add(&namer->mangled, &key, sizeof(key));
	if (number == namer->by_mangled.len) {
		bool done = demangle(mangled, namer->demangling, &namer->text);
		vec_push(&namer->by_mangled,
			 done ? lines_string(namer->builder, namer->text.data) : key);
	}
	return namer->by_mangled.items[number];
}

static struct function_name look_up(struct function_namer *namer, struct unit *unit,
				    const struct die *die)
{
	namer->nr_lookups++;
	struct declaration found = find_declaration(unit, *die);
	const char *raw = *found.linkage_name ? found.linkage_name : found.name;
	struct function_name result = { 0, lines_string(namer->builder, raw), found.line };
	if (is_mangled(raw)) {
		result.name = readable_name(namer, raw, result.system_name);
	} else if (namer->qualifies && *found.name && namer->demangling != DEMANGLE_NONE) {
		buffer_truncate(&namer->text, 0);
		append_qualified(&namer->text, &found, "", 0);
		if (namer->demangling == DEMANGLE_SHORT)
			shorten_cpp_name(&namer->text);
		result.name = lines_string(namer->builder, namer->text.data);
	} else {
		/* In C a linkage name is an assembler's alias, such as __GI___libc_malloc. */
		result.name = lines_string(namer->builder, *found.name ? found.name : raw);
	}
	return result;
}

struct function_name function_name_of(struct function_namer *namer, struct unit *unit,
				      const struct die *die)
{
	uint64_t key[2];
	const struct unit *origin = NULL;
	if (die->tag == DW_TAG_inlined_subroutine)
		origin = value_target(unit, die_value(die, FIELD_ORIGIN), &key[0]);
	if (!origin)
		return look_up(namer, unit, die);
	key[1] = origin->file != unit->file;
	uint32_t number = intern_add(&namer->origins, key, sizeof(key));
	if (number == namer->by_origin.len)
		vec_push(&namer->by_origin, look_up(namer, unit, die));
	return namer->by_origin.items[number];
}

void function_namer_forget(struct function_namer *namer)
{
	intern_drop(&namer->origins);
	vec_free(&namer->by_origin);
}

void function_namer_drop(struct function_namer *namer)
{
	function_namer_forget(namer);
	intern_drop(&namer->mangled);
	vec_free(&namer->by_mangled);
	buffer_drop(&namer->text);
}
