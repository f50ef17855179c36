/* Rules for Go's functions, from the frame sizes in its own table. */
#pragma once
#include "binary/unwind/layer.h"

/* Fills an empty layer and adds to the table's functions. False if the file holds no Go. */
bool go_rules_read(struct builder *builder, struct layer *layer);
