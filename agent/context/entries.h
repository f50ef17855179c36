/* Turns the bytes of a thread's context into labels. All of it is text from outside. */
#pragma once
#include <stdbool.h>

#include "base/buffer.h"
#include "bpf/context/layout.h"
#include "labels/list.h"

/* In both, @keys are those of the process context, each ended by a NUL. */
bool context_lacks_keys(const struct context *context, const struct buffer *keys);
/* Sets the ids and the attributes, under names that are valid for a label. */
void context_labels(const struct context *context, const struct buffer *keys,
		    struct label_list *out);

/* Appends the name that the label of @key gets: http_route for http.route. */
void context_label_name(const char *key, size_t len, struct buffer *out);
