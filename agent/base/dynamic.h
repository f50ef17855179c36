/*
 * Libraries that are opened when first needed. Linking them would make every run, and every indexer
 * child, pay for their start-up and memory.
 */
#pragma once
#include <stddef.h>

struct dynamic_library {
	const char *const *files; /* Tried in turn; ends with NULL. */
	const char *package;	  /* Debian's name for it. */
	const char *purpose;	  /* Completes "cannot ...". */
	const char *const *symbols;
	size_t nr_symbols;
};

/* Applied to one list of functions, these give a struct of pointers and the matching symbols. */
#define DYNAMIC_POINTER(prefix, name) __typeof__(prefix##name) *(name);
#define DYNAMIC_SYMBOL(prefix, name) #prefix #name,

/*
 * Fills @functions with one pointer for each symbol. The library stays open for good. On failure it
 * has logged the cause and the remedy.
 */
int dynamic_open(const struct dynamic_library *library, void *functions);
