/*
 * Before 3.11 a code object knows only its bare name. The qualified one is in the function made
 * from it, or beside it among the constants of the code around it. Both can be reached from the
 * module's globals.
 */
#include "base/cleanup.h"
#include "runtime/python/python.h"

#define MAX_VISITS 4096
#define MAX_DEPTH 7
#define MAX_ITEMS 4096
#define WRAPPER_WORDS 8

/* A dict's table of keys, the same from 3.6 to 3.10 and in no header. */
struct dict_keys {
	uint64_t references, size, lookup, usable, nr_entries;
};

struct dict_entry {
	uint64_t hash, key, value;
};

#define TYPE_IS_HEAP_TYPE (1ULL << 9)
#define TYPE_IS_DICT (1ULL << 29)
#define TYPE_IS_TYPE (1ULL << 31)

enum object_kind {
	OBJECT_OTHER,
	OBJECT_CODE,
	OBJECT_FUNCTION,
	OBJECT_CLASS,
	OBJECT_DICT,
	OBJECT_WRAPPER, /* One of the interpreter's that holds a function. */
};

struct search {
	struct target_memory *memory;
	const struct python_offsets *at;
	const struct python_object_offsets *objects;
	uint16_t type_name;
	uint64_t code, name, file;
	bool only_by_name; /* Passes over what a class or module holds under another name. */
	unsigned visits;
	struct intern seen, types;
	VEC(uint8_t) kinds; /* Of those types' objects. */
	uint64_t found;
};

static uint64_t word(const struct search *search, uint64_t address)
{
	return memory_u64(search->memory, address);
}

static enum object_kind kind_by_type(const struct search *search, uint64_t type)
{
	static const struct {
		const char *name;
		enum object_kind kind;
	} known[] = {
		{ "code", OBJECT_CODE },	   { "function", OBJECT_FUNCTION },
		{ "cell", OBJECT_WRAPPER },	   { "property", OBJECT_WRAPPER },
		{ "classmethod", OBJECT_WRAPPER }, { "staticmethod", OBJECT_WRAPPER },
	};
	uint64_t flags = word(search, type + search->objects->type_flags);
	char name[16];
	memory_string(search->memory, word(search, type + search->type_name), name, sizeof(name));
	for (size_t i = 0; i < ARRAY_LEN(known) && !(flags & TYPE_IS_HEAP_TYPE); i++)
		if (strcmp(name, known[i].name) == 0)
			return known[i].kind;
	return flags & TYPE_IS_TYPE   ? OBJECT_CLASS
	       : flags & TYPE_IS_DICT ? OBJECT_DICT
				      : OBJECT_OTHER;
}

static enum object_kind kind_of(struct search *search, uint64_t object)
{
	uint64_t type = word(search, object + search->at->object_type);
	uint32_t id = intern_add(&search->types, &type, sizeof(type));
	if (id == search->kinds.len)
		vec_push(&search->kinds, kind_by_type(search, type));
	return search->kinds.items[id];
}

/* NULL if they cannot be read. */
static void *read_items(const struct search *search, uint64_t address, uint64_t count, size_t size)
{
	CLEANUP(memory_drop) void *items = must_calloc(count + 1, size);
	return memory_read(search->memory, address, items, count * size) ? MOVE(items) : NULL;
}

static void visit(struct search *search, uint64_t object, unsigned depth, bool has_its_name);

static void visit_tuple(struct search *search, uint64_t tuple, unsigned depth, bool has_its_name)
{
	if (!tuple)
		return;
	uint64_t count = MIN(word(search, tuple + search->at->object_size), MAX_ITEMS);
	CLEANUP(memory_drop)
	uint64_t *items = read_items(search, tuple + search->objects->tuple_items, count, 8);
	for (size_t i = 0; items && i + 1 < count && !search->found; i++)
		if (items[i] == search->code)
			search->found = items[i + 1];
	for (size_t i = 0; items && i < count; i++)
		visit(search, items[i], depth, has_its_name);
}

/* In an object's own dict any key may lead on; in a class's or module's, the function's name. */
static void visit_dict(struct search *search, uint64_t dict, unsigned depth, bool is_namespace)
{
	struct dict_keys keys;
	uint64_t table = word(search, dict + search->objects->dict_keys);
	uint64_t split = word(search, dict + search->objects->dict_values);
	if (!memory_read(search->memory, table, &keys, sizeof(keys)))
		return;
	uint64_t count = MIN(keys.nr_entries, MAX_ITEMS);
	uint64_t index_size = keys.size <= 0xff ? 1 : keys.size <= 0xffff ? 2 : 4;
	CLEANUP(memory_drop)
	struct dict_entry *entries = read_items(
		search, table + sizeof(keys) + keys.size * index_size, count, sizeof(*entries));
	for (size_t i = 0; entries && i < count; i++)
		if (!is_namespace || entries[i].key == search->name)
			visit(search, split ? word(search, split + 8 * i) : entries[i].value, depth,
			      is_namespace);
	/* By name, only the module's classes are worth a look. */
	for (size_t i = 0;
	     entries && i < count && is_namespace && (!search->only_by_name || !depth); i++)
		visit(search, entries[i].value, depth, false);
}

static void visit_function(struct search *search, uint64_t function, unsigned depth)
{
	uint64_t code = word(search, function + search->objects->function_code);
	if (code == search->code) {
		search->found = word(search, function + search->objects->function_name);
		return;
	}
	if (!search->only_by_name)
		visit(search, code, depth, false);
	visit_tuple(search, word(search, function + search->objects->function_closure), depth,
		    false);
}

static void visit_fields(struct search *search, uint64_t object, unsigned depth, bool opens_dict)
{
	uint64_t words[WRAPPER_WORDS];
	memory_read(search->memory, object + search->at->object_size, words, sizeof(words));
	for (size_t i = 0; i < WRAPPER_WORDS; i++)
		if (opens_dict && words[i] && kind_of(search, words[i]) == OBJECT_DICT)
			visit_dict(search, words[i], depth, false);
		else
			visit(search, words[i], depth, false);
}

static void visit(struct search *search, uint64_t object, unsigned depth, bool has_its_name)
{
	uint32_t nr_seen = intern_count(&search->seen);
	if (search->found || !object || object % 8 || ++depth > MAX_DEPTH ||
	    search->visits >= MAX_VISITS ||
	    (intern_add(&search->seen, &object, sizeof(object)) < nr_seen && !has_its_name))
		return;
	search->visits++;
	enum object_kind kind = kind_of(search, object);
	if (kind == OBJECT_FUNCTION)
		visit_function(search, object, depth);
	else if (kind == OBJECT_CODE &&
		 word(search, object + search->at->code_file) == search->file)
		visit_tuple(search, word(search, object + search->objects->code_constants), depth,
			    false);
	else if (kind == OBJECT_CLASS &&
		 word(search, object + search->objects->type_flags) & TYPE_IS_HEAP_TYPE)
		visit_dict(search, word(search, object + search->objects->type_dict), depth, true);
	else if (kind == OBJECT_WRAPPER || (kind == OBJECT_OTHER && has_its_name))
		visit_fields(search, object, depth, kind == OBJECT_OTHER);
}

uint64_t python_find_qualified_name(const struct python_reader *reader, uint64_t code,
				    uint64_t globals)
{
	const struct python_version *version = reader->state->version;
	struct search search = { reader->memory, &reader->layout->at, &version->objects,
				 version->type_name, code };
	search.name = word(&search, code + search.at->code_name);
	search.file = word(&search, code + search.at->code_file);
	for (int pass = 0; pass < 2 && !search.found; pass++) {
		search.only_by_name = pass == 0;
		search.visits = 0;
		visit_dict(&search, globals, 0, true);
		intern_drop(&search.seen);
	}
	intern_drop(&search.types);
	vec_free(&search.kinds);
	return search.found;
}
