/* What the filters say of a target, which may have two names: the host's, and one it publishes. */
#pragma once
#include "labels/policy.h"
#include "labels/type_choice.h"

struct ruling {
	struct label_list labels; /* After the rules. */
	bool is_chosen;
	bool is_barred; /* By a drop rule or a negated condition, so no other name can help. */
};

/* @service replaces the target's own, unless it is NULL. */
struct ruling ruling_on(const struct label_policy *policy, const struct label_list *target,
			const char *service);
void ruling_drop(struct ruling *ruling);

/* The ruling whose labels the target gets; NULL if it is dropped. The two may be the same. */
struct ruling *ruling_choose(struct ruling *given, struct ruling *published);
/* A set of TYPE_BIT(). */
uint32_t ruling_types(const struct type_choice *choice, const struct ruling *given,
		      const struct ruling *published);
