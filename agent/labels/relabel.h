/* Prometheus's relabel rules. */
#pragma once
#include <stdbool.h>

#include "base/cleanup.h"
#include "labels/list.h"

struct relabel_rules;

void relabel_rules_free(struct relabel_rules *rules);
DEFINE_DROP(relabel_rules)

/* Applies the rules in order, of which NULL has none. False if they drop the target. */
bool relabel_apply(const struct relabel_rules *rules, struct label_list *labels);

/* Whether a label whose name starts with @prefix could have a say in dropping a target, */
bool relabel_drop_depends_on(const struct relabel_rules *rules, const char *prefix);
/* or in the value of @name, which includes passing through unchanged. Both may err towards yes. */
bool relabel_value_depends_on(const struct relabel_rules *rules, const char *name,
			      const char *prefix);
