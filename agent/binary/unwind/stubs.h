/* Code that no call leads to: the entry point, signal trampolines, the start of a coroutine. */
#pragma once
#include "binary/unwind/layer.h"

/* Corrects @layer, which holds the file's own tables. */
void stubs_find(struct builder *builder, struct layer *layer);
/* These come last, since they mark whichever rules lie before the stubs. */
void stubs_mark_clones(struct builder *builder, struct layer *layer);
void stubs_mark_returns(struct builder *builder, struct layer *layer);
