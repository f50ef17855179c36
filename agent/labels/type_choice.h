/* Which types of profile each target gets. */
#pragma once
#include "bpf/records.h"
#include "labels/selector.h"

struct type_rule {
	enum profile_type type;
	struct selector *targets; /* NULL for all. */
	bool is_implied;	  /* By another flag, until --profile names the type. */
};

/* It owns the selectors. With no rule, every target gets CPU profiles. */
struct type_choice {
	struct type_rule *items;
	size_t len, cap;
};

static inline void type_choice_drop(struct type_choice *choice)
{
	VEC_EACH(rule, choice)
		selector_free(rule->targets);
	vec_free(choice);
}
