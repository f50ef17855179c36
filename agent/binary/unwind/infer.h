/* Makes up rules for code that has no table, by following what it does to the stack. */
#pragma once
#include "binary/unwind/layer.h"

/* Fills an empty @layer wherever it is sure, and adds to the table's functions. */
void infer_rules(struct builder *builder, const struct layer *known, struct layer *layer);
