/*
 * Finds the instructions by which a function returns, through its tail calls too. A breakpoint in
 * the middle of an instruction would wreck the program, so only code that control can reach is
 * read.
 */
#pragma once
#include "base/intern.h"
#include "binary/elf/symbols.h"
#include "binary/unwind/image.h"
#include "binary/unwind/table.h"

#define MAX_TRACED_INSTRUCTIONS 200000

/* Set the first four fields and zero the rest. */
struct return_search {
	const struct image *image;
	const struct unwind_table *table; /* For where functions end. */
	const struct symbol_set *places;  /* Settled, with the stubs of the PLT. */
	const struct symbol_set *aliases; /* Every name of every function. */
	struct intern seen;		  /* Addresses of instructions. */
	VEC(uint64_t) pending, returns;
	VEC(uint64_t) hand_overs; /* Tail calls of functions that return their first argument. */
	bool is_doubtful;	  /* Some code made no sense, so `returns` must not be used. */
};

/* Adds to `returns` those that @entry leads to. */
void return_search_from(struct return_search *search, uint64_t entry);
/* Call after the last entry. False if the result must not be used. */
bool return_search_check(const struct return_search *search);
void return_search_drop(struct return_search *search);
