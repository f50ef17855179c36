/* Prometheus's label selector: service_name="api",pod=~"web-.*", with or without braces. */
#pragma once
#include <stdbool.h>

#include "base/buffer.h"
#include "base/cleanup.h"
#include "labels/list.h"

struct selector;

/* 0, or -EINVAL with the place, the cause and the remedy appended to @problem. */
int selector_parse(const char *text, struct selector **ret, struct buffer *problem);
void selector_free(struct selector *selector);
DEFINE_DROP(selector)

/* NULL matches everything and reads nothing. */
bool selector_matches(const struct selector *selector, const struct label_list *labels);
/* Whether a condition with != or !~ fails. */
bool selector_bars(const struct selector *selector, const struct label_list *labels);
/* The name that its condition number @index looks at; NULL past the last. */
const char *selector_label(const struct selector *selector, size_t index);
/* Adds the conditions of @more to @selector, which may be NULL, and returns it. Frees @more. */
struct selector *selector_join(struct selector *selector, struct selector *more);
