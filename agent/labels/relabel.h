/* Prometheus's relabel rules. */
#pragma once
#include <stdbool.h>
#include <stdint.h>

#include "base/buffer.h"
#include "base/cleanup.h"
#include "labels/list.h"

/* A rule as it is written. NULL and zero stand for what was left out. */
struct relabel_config {
	const char *action;
	const char *const *source_labels; /* Ends with NULL. */
	const char *separator, *regex, *target_label, *replacement;
	uint64_t modulus;
};

struct relabel_rules;

/*
 * Appends a rule to *@rules, which may be NULL at first. Returns 0, or -EINVAL with "KEY: " for the
 * key at fault, the cause and the remedy appended to @problem.
 */
int relabel_rules_add(struct relabel_rules **rules, const struct relabel_config *config,
		      struct buffer *problem);
void relabel_rules_free(struct relabel_rules *rules);
DEFINE_DROP(relabel_rules)

/*
 * Applies the rules in order, of which NULL has none. False if they drop the target, and also if
 * one runs into a limit: what it would have done might have led to a drop.
 */
bool relabel_apply(const struct relabel_rules *rules, struct label_list *labels);
/* Applies all but the rules that keep. True if one of them drops the target. */
bool relabel_bars(const struct relabel_rules *rules, struct label_list *labels);

/* Whether a label whose name starts with @prefix could have a say in dropping a target, */
bool relabel_drop_depends_on(const struct relabel_rules *rules, const char *prefix);
/* or in the value of @name, which includes passing through unchanged. Both may err towards yes. */
bool relabel_value_depends_on(const struct relabel_rules *rules, const char *name,
			      const char *prefix);
