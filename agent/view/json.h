#pragma once
#include <jansson.h>

#include "base/buffer.h"

/* Appends @value, of any kind, and releases it. */
void append_json(struct buffer *out, json_t *value, size_t flags);
