#include <string.h>

#include "base/text.h"
#include "binary/demangle/demangle.h"
#include "binary/elf/symbols.h"

void symbol_set_add(struct symbol_set *set, struct symbol symbol)
{
	if (set->symbols.len >= MAX_SYMBOLS)
		set->overflowed = true;
	else if (*symbol.name && symbol.address + symbol.size > symbol.address)
		vec_push(&set->symbols, symbol);
}

char *symbol_set_keep(struct symbol_set *set, char *block)
{
	return vec_push(&set->owned, block);
}

/* Which of two aliases people know: malloc rather than __libc_malloc, free rather than cfree. */
static bool is_better_known(const struct symbol *a, const struct symbol *b)
{
	/* The shortest is the usual one, but for these relics of glibc. */
	static const char *const obscure[] = { "bcmp", "index", "rindex", "cfree", "gsignal" };
	const struct symbol *const both[] = { a, b };
	size_t ranks[2][5];
	for (size_t i = 0; i < 2; i++) {
		const char *name = both[i]->name;
		ranks[i][0] = STANDING_LANGUAGE - both[i]->standing;
		ranks[i][1] = text_starts_with(name, "__GI_");
		for (size_t j = 0; j < ARRAY_LEN(obscure); j++)
			ranks[i][1] += strcmp(name, obscure[j]) == 0;
		ranks[i][2] = is_mangled(name) ? 0 : strspn(name, "_");
		ranks[i][3] = strstr(name, ".localalias") != NULL;
		ranks[i][4] = strcspn(name, "@");
	}
	for (size_t j = 0; j < ARRAY_LEN(ranks[0]); j++)
		if (ranks[0][j] != ranks[1][j])
			return ranks[0][j] < ranks[1][j];
	return strncmp(a->name, b->name, MAX_NAME_LEN) < 0;
}

static void merge_alias(struct symbol *kept, const struct symbol *alias)
{
	if (kept->size_is_limit == alias->size_is_limit ? alias->size > kept->size
							: kept->size_is_limit) {
		kept->size = alias->size;
		kept->size_is_limit = alias->size_is_limit;
	}
	if (is_better_known(alias, kept)) {
		kept->name = alias->name;
		kept->standing = alias->standing;
	}
}

static int compare_addresses(const void *a, const void *b)
{
	return COMPARE(((const struct symbol *)a)->address, ((const struct symbol *)b)->address);
}

void symbol_set_settle(struct symbol_set *set)
{
	vec_sort(&set->symbols, compare_addresses);
	size_t len = 0;
	VEC_EACH(next, &set->symbols) {
		struct symbol *last = len ? &set->symbols.items[len - 1] : NULL;
		if (last && last->address == next->address) {
			merge_alias(last, next);
			continue;
		}
		if (last && next->address - last->address < last->size) {
			if (last->size_is_limit)
				last->size = next->address - last->address;
			else if (next->size_is_limit)
				continue; /* A label within a function. */
		}
		set->symbols.items[len++] = *next;
	}
	set->symbols.len = len;
}

const struct symbol *symbol_set_find(const struct symbol_set *set, uint64_t address)
{
	const struct symbol key = { .address = address };
	if (!set->symbols.len)
		return NULL;
	return bsearch(&key, set->symbols.items, set->symbols.len, sizeof(key), compare_addresses);
}

/* .symtab spells a versioned symbol "memcpy@@GLIBC_2.14". */
static string_ref write_name(struct index_writer *writer, const struct symbol *symbol)
{
	const char *at = memchr(symbol->name, '@', strnlen(symbol->name, MAX_NAME_LEN));
	if (!at || at == symbol->name || strcmp(at, "@plt") == 0 ||
	    symbol->standing == STANDING_LANGUAGE)
		return index_add_string(writer, symbol->name);
	char bare[MAX_NAME_LEN];
	memcpy(bare, symbol->name, at - symbol->name);
	bare[at - symbol->name] = '\0';
	return index_add_string(writer, bare);
}

void symbol_set_write_names(const struct symbol_set *set, struct index_writer *writer,
			    struct symbol_table *table)
{
	/* A function that has others inside it goes on between them and after them. */
	uint64_t outer_end = 0;
	string_ref outer_name = 0;
	vec_reserve(&table->symbols, set->symbols.len);
	for (size_t i = 0; i < set->symbols.len; i++) {
		const struct symbol *symbol = &set->symbols.items[i];
		uint64_t next = i + 1 < set->symbols.len ? symbol[1].address : UINT64_MAX;
		uint64_t end = symbol->address + symbol->size;
		string_ref name = write_name(writer, symbol);
		table->has_mangled_names |= is_mangled(symbol->name);
		vec_push(&table->symbols,
			 { symbol->address, MIN(end, next) - symbol->address, name });
		if (end > outer_end) {
			outer_end = end;
			outer_name = name;
		} else if (end < MIN(next, outer_end)) {
			vec_push(&table->symbols, { end, MIN(next, outer_end) - end, outer_name });
		}
	}
}

void symbol_set_drop(struct symbol_set *set)
{
	VEC_EACH(block, &set->owned)
		free(*block);
	vec_free(&set->owned);
	vec_free(&set->symbols);
}
