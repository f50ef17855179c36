/* The code that no table covers, with what a first pass over it shows. */
#pragma once
#include "binary/unwind/instruction.h"
#include "binary/unwind/layer.h"

struct gap {
	uint32_t start, end; /* In the file. */
	uint32_t first_byte; /* Its place among the bytes of its batch. */
	bool is_plt;
};

struct gap_list {
	VEC(struct gap) gaps;  /* Ascending, and none over GAP_BATCH_SIZE. */
	VEC(uint32_t) entries; /* Where the file says that functions start. */
};

/* Gaps are analysed so many bytes at a time, which bounds the memory it takes. */
#define GAP_BATCH_SIZE (1U << 20)

void gap_list_find(struct builder *builder, const struct layer *known, struct gap_list *ret);
void gap_list_add_symbols(const struct image *image, struct gap_list *list);
void gap_list_drop(struct gap_list *list);

enum byte_mark {
	MARK_INSTRUCTION = 1,
	MARK_BLOCK = 2,	    /* Nothing falls through to it, unless by returning from a call. */
	MARK_ENTRY = 4,	    /* A symbol or a call says that a function starts here. */
	MARK_NO_RETURN = 8, /* A call that is thought not to return. */
	MARK_FUNCTION = 16, /* It was followed from here as a function's start. */
};

struct gap_batch {
	const struct builder *builder;
	struct gap *gaps;
	size_t nr_gaps;
	uint32_t nr_bytes;
	uint8_t *marks;
};

#define OUTSIDE_GAPS UINT32_MAX

/* Takes as many gaps from @first on as fit, and marks their bytes. */
void gap_batch_open(const struct builder *builder, struct gap_list *list, size_t first,
		    struct gap_batch *ret);
void gap_batch_drop(struct gap_batch *batch);
/* The index into `marks` of a file offset, or OUTSIDE_GAPS. */
uint32_t gap_batch_byte(const struct gap_batch *batch, uint64_t offset);
struct instruction gap_batch_decode(const struct gap_batch *batch, uint32_t offset);
/* The first offset from @offset on that is not padding within a gap. */
uint64_t gap_batch_skip_padding(const struct gap_batch *batch, uint64_t offset);
