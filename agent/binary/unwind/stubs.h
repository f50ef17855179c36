/* Code that no call leads to: the entry point, signal trampolines, the start of a coroutine. */
#pragma once
#include "binary/unwind/layer.h"

/* Corrects @layer, which holds the file's own tables. */
void stubs_find(struct builder *builder, struct layer *layer);
/* Comes last, since it marks whichever rules lie before the stubs. */
void stubs_mark_returns(struct builder *builder, struct layer *layer);
