/*
 * DWARF call frame information. cfi_records.c finds a file's records, cfi_program.c runs their
 * instructions, and cfi_rule.c says each resulting state as a rule.
 */
#pragma once
#include "binary/unwind/layer.h"

/* Both fill an empty layer, and add to the table's functions. */
void cfi_read_eh_frame(struct builder *builder, struct layer *layer);
void cfi_read_debug_frame(struct builder *builder, struct layer *layer);

#define CFI_COLUMNS 32 /* The general registers of both machines; others are ignored. */

enum cfi_how {
	CFI_SAME,
	CFI_UNDEFINED,
	CFI_AT_CFA,	 /* *(CFA + offset) */
	CFI_IS_CFA,	 /* CFA + offset */
	CFI_AT_REGISTER, /* *(base + offset) */
	CFI_IS_REGISTER, /* base + offset */
	CFI_OPAQUE,
};

struct cfi_column {
	int32_t offset;
	uint8_t how, base;
};

struct cfi_state {
	/* Only its kind and the fields that give the CFA are set. */
	struct unwind_rule cfa;
	struct cfi_column plain_cfa; /* The last one that was no expression. */
	struct cfi_column columns[CFI_COLUMNS];
};

/* What the functions under one CIE have in common. */
struct cfi_common {
	uint64_t code_factor, return_column;
	int64_t data_factor;
	uint8_t pointer_encoding;
	bool has_augmentation_data, is_signal_frame;
	struct cfi_state initial;
};

/* Both give false for a damaged program. Rows before the damage are kept. */
bool cfi_run_initial(struct builder *builder, struct cfi_common *common, struct cursor program);
bool cfi_run_function(struct builder *builder, const struct cfi_common *common,
		      struct cursor program, struct function_extent code, struct layer *layer);

struct unwind_rule cfi_register_cfa(uint64_t base, int64_t offset);
struct unwind_rule cfi_expression_cfa(struct cursor expression, bool is_arm64);
/* @is_value: the expression gives the register's value, not the address where it is saved. */
struct cfi_column cfi_expression_column(struct cursor expression, bool is_value);
struct unwind_rule cfi_rule(const struct cfi_state *state, uint64_t return_column, bool is_arm64);
