/* Checks rules as Prometheus 3 does, where any UTF-8 text but the empty one can name a label. */
#include <string.h>
#include <strings.h>

#include "labels/relabel_rule.h"

#define DEFAULT_SEPARATOR ";"
#define DEFAULT_REGEX "(.*)"
#define DEFAULT_REPLACEMENT "$1"
#define MAX_RULES 1000

static const char *const relabel_action_names[] = {
	"replace",  "keep",	 "drop",      "keepequal", "dropequal", "hashmod",
	"labelmap", "labeldrop", "labelkeep", "lowercase", "uppercase", NULL,
};

static const char *or_default(const char *text, const char *fallback)
{
	return text ? text : fallback;
}

static bool differs(const char *text, const char *fallback)
{
	return text && strcmp(text, fallback) != 0;
}

static int find_action(const char *name, struct buffer *problem)
{
	for (int i = 0; relabel_action_names[i]; i++)
		if (strcasecmp(name, relabel_action_names[i]) == 0)
			return i;
	buffer_format(problem, "action: \"%.64s\" is not known; give one of", name);
	for (int i = 0; relabel_action_names[i]; i++)
		buffer_format(problem, "%s %s", i ? "," : "", relabel_action_names[i]);
	return -EINVAL;
}

static int check_keys(const struct relabel_config *config, enum relabel_action action,
		      struct buffer *problem)
{
	bool compares = action == RELABEL_KEEP_EQUAL || action == RELABEL_DROP_EQUAL;
	bool prunes = action == RELABEL_LABEL_DROP || action == RELABEL_LABEL_KEEP;
	bool recases = action == RELABEL_LOWERCASE || action == RELABEL_UPPERCASE;
	bool hashes = action == RELABEL_HASHMOD;
	const struct {
		const char *name;
		bool is_set, needed, refused;
	} keys[] = {
		{ "source_labels", config->source_labels != NULL, .refused = prunes },
		{ "separator", differs(config->separator, DEFAULT_SEPARATOR),
		  .refused = compares || prunes },
		{ "regex", config->regex != NULL, .refused = compares },
		{ "modulus", config->modulus != 0, hashes, compares || prunes },
		{ "target_label", differs(config->target_label, ""),
		  action == RELABEL_REPLACE || hashes || recases || compares, prunes },
		{ "replacement", differs(config->replacement, DEFAULT_REPLACEMENT),
		  .refused = compares || prunes || recases },
	};
	for (size_t i = 0; i < ARRAY_LEN(keys); i++) {
		if (keys[i].is_set ? !keys[i].refused : !keys[i].needed)
			continue;
		buffer_format(problem, "%s: the action %s %s", keys[i].name,
			      relabel_action_names[action],
			      keys[i].is_set ? "takes none; remove it" : "needs one; add it");
		return -EINVAL;
	}
	return 0;
}

static int check_names(const struct relabel_config *config, enum relabel_action action,
		       struct buffer *problem)
{
	const char *key = NULL;
	if (action == RELABEL_LABEL_MAP && config->replacement && !*config->replacement)
		key = "replacement";
	for (const char *const *name = config->source_labels; name && *name; name++)
		if (!**name)
			key = "source_labels";
	if (key)
		buffer_format(problem, "%s: a label's name is empty; name a label", key);
	return key ? -EINVAL : 0;
}

int relabel_rules_add(struct relabel_rules **rules, const struct relabel_config *config,
		      struct buffer *problem)
{
	if (*rules && (*rules)->len == MAX_RULES) {
		buffer_format(problem, "action: there are over %d rules; join some", MAX_RULES);
		return -EINVAL;
	}
	int action = find_action(or_default(config->action, "replace"), problem);
	if (action < 0 || check_keys(config, action, problem) ||
	    check_names(config, action, problem))
		return -EINVAL;
	struct relabel_rule rule = { .action = action, .modulus = config->modulus };
	CLEANUP(buffer_drop) struct buffer cause = { 0 };
	if (pattern_compile(or_default(config->regex, DEFAULT_REGEX), &rule.pattern, &cause)) {
		buffer_format(problem, "regex: %s", cause.data);
		return -EINVAL;
	}
	for (const char *const *name = config->source_labels; name && *name; name++)
		vec_push(&rule.sources, must_strdup(*name));
	rule.separator = must_strdup(or_default(config->separator, DEFAULT_SEPARATOR));
	rule.target = must_strdup(or_default(config->target_label, ""));
	rule.replacement = must_strdup(or_default(config->replacement, DEFAULT_REPLACEMENT));
	if (!*rules)
		*rules = NEW(struct relabel_rules);
	vec_push(*rules, rule);
	return 0;
}

void relabel_rules_free(struct relabel_rules *rules)
{
	if (!rules)
		return;
	VEC_EACH(rule, rules) {
		VEC_EACH(name, &rule->sources)
			free(*name);
		vec_free(&rule->sources);
		free(rule->separator);
		free(rule->target);
		free(rule->replacement);
		pattern_free(rule->pattern);
	}
	vec_free(rules);
	free(rules);
}
