/* The tables in which HotSpot describes its own structures for debuggers. */
#pragma once
#include "base/intern.h"
#include "runtime/runtime.h"

struct vm_structs {
	struct intern names;
	VEC(uint64_t) values;
	const char *missing; /* The first that was needed and is not there. */
};

/* -EAGAIN until the library's constructors have run. */
int vm_structs_read(struct attach_request *request, struct vm_structs *out);
void vm_structs_drop(struct vm_structs *structs);

/*
 * "Type::field" gives an offset, or the address of a static field; "Type" a size; a constant's name
 * its value. Of several names with a space between them, the first that is there counts. Both give
 * zero if none is, and vm_structs_need() then sets `missing`.
 */
uint64_t vm_structs_need(struct vm_structs *structs, const char *names);
uint64_t vm_structs_get(const struct vm_structs *structs, const char *names);
