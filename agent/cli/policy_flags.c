#include "cli/flags.h"
#include "labels/policy.h"

#define AT(member) offsetof(struct label_policy, member)

int flag_set_selector(const struct flag *flag, const char *text, void *field)
{
	struct selector **match = field;
	CLEANUP(buffer_drop) struct buffer problem = { 0 };
	if (*match)
		return flag_refuse(flag, "it is given twice; join the conditions with a comma");
	return selector_parse(text, match, &problem) ? flag_refuse(flag, "%s", problem.data) : 0;
}

static int set_pods(const struct flag *flag, const char *text, void *field)
{
	int choice =
		flag_choose(flag, text, (const char *const[]){ "all", "opt-out", "opt-in", NULL });
	*(enum pod_choice *)field = MAX(choice, 0);
	return MIN(choice, 0);
}

const struct flag policy_flags[] = {
	{ "match", 0, "SELECTOR", "only targets with these labels, as in 'unit=\"nginx.service\"'",
	  flag_set_selector, AT(match) },
	{ "pods", 0, "all|opt-out|opt-in",
	  "whether a pod's wick/profile annotation decides (default all)", set_pods, AT(pods) },
	{ "max-series", 0, "N", "label sets in an hour; more go under \"other\" (default 1000)",
	  flag_set_count, AT(max_series), 1, 1000000 },
	{ 0 },
};
