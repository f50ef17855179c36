#include "labels/ruling.h"

#include "profile/profile.h"

static void name_target(struct label_list *out, const struct label_list *target,
			const char *service)
{
	label_list_drop(out);
	label_list_merge(out, target);
	if (service)
		label_list_set(out, LABEL_SERVICE, service);
}

struct ruling ruling_on(const struct label_policy *policy, const struct label_list *target,
			const char *service)
{
	struct ruling ruling = { 0 };
	struct label_list *labels = &ruling.labels;
	name_target(labels, target, service);
	ruling.is_chosen =
		relabel_apply(policy->rules, labels) && selector_matches(policy->match, labels);
	if (ruling.is_chosen)
		return ruling;
	name_target(labels, target, service);
	ruling.is_barred =
		relabel_bars(policy->rules, labels) || selector_bars(policy->match, labels);
	return ruling;
}

void ruling_drop(struct ruling *ruling)
{
	label_list_drop(&ruling->labels);
}

struct ruling *ruling_choose(struct ruling *given, struct ruling *published)
{
	if (given->is_barred || published->is_barred)
		return NULL;
	if (published->is_chosen)
		return published;
	return given->is_chosen ? given : NULL;
}

uint32_t ruling_types(const struct type_choice *choice, const struct ruling *given,
		      const struct ruling *published)
{
	uint32_t types = choice->len ? 0 : TYPE_BIT(PROFILE_CPU);
	VEC_EACH(rule, choice) {
		const struct selector *targets = rule->targets;
		if ((selector_matches(targets, &given->labels) ||
		     selector_matches(targets, &published->labels)) &&
		    !selector_bars(targets, &given->labels) &&
		    !selector_bars(targets, &published->labels))
			types |= TYPE_BIT(rule->type);
	}
	return types;
}
