/* What a function is called. Its entry may only refer to the one that says, in another unit. */
#pragma once
#include "binary/dwarf/unit.h"
#include "binary/library.h"
#include "binary/lines/builder.h"

struct function_name {
	string_ref name, system_name;
	uint32_t start_line;
};

struct function_namer {
	struct lines_builder *builder;
	enum demangling demangling;
	bool qualifies; /* Whether the unit at hand is in a language with namespaces. */
	/* Memos, each a table of keys and the values by their numbers. */
	struct intern origins, mangled;
	VEC(struct function_name) by_origin;
	VEC(string_ref) by_mangled;
	struct buffer text;
	size_t nr_lookups; /* Each may have touched new pages. */
};

struct function_name function_name_of(struct function_namer *namer, struct unit *unit,
				      const struct die *die);
/* Clears the memo of entries, which later units seldom refer to. */
void function_namer_forget(struct function_namer *namer);
void function_namer_drop(struct function_namer *namer);
