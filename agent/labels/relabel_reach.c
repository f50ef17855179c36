/* Follows a family of labels through the rules, to see what they can have a say in. */
#include <string.h>

#include "base/text.h"
#include "labels/relabel_rule.h"

/* The labels named so, or if @is_prefix all whose names start so. */
struct family {
	char *name;
	bool is_prefix;
};

struct reach {
	VEC(struct family) families;
	bool decides_drop;
};

static void reach_drop(struct reach *reach)
{
	VEC_EACH(family, &reach->families)
		free(family->name);
	vec_free(&reach->families);
}

static void add_family(struct reach *reach, const char *name, size_t len, bool is_prefix)
{
	vec_push(&reach->families, { must_format("%.*s", (int)len, name), is_prefix });
}

/* Only what comes before the first $ is known of the names that @template makes. */
static void add_template(struct reach *reach, const char *template)
{
	size_t len = strcspn(template, "$");
	add_family(reach, template, len, template[len] == '$');
}

static bool reaches_name(const struct reach *reach, const char *name)
{
	VEC_EACH(family, &reach->families)
		if (family->is_prefix ? text_starts_with(name, family->name)
				      : strcmp(name, family->name) == 0)
			return true;
	return false;
}

static bool reaches_pattern(const struct reach *reach, const struct pattern *pattern)
{
	VEC_EACH(family, &reach->families)
		if (pattern_may_start_with(pattern, family->name))
			return true;
	return false;
}

static void follow_rule(struct reach *reach, const struct relabel_rule *rule)
{
	bool reads = false;
	VEC_EACH(name, &rule->sources)
		reads |= reaches_name(reach, *name);
	switch (rule->action) {
	case RELABEL_KEEP:
	case RELABEL_DROP:
		reach->decides_drop |= reads;
		break;
	case RELABEL_KEEP_EQUAL:
	case RELABEL_DROP_EQUAL:
		reach->decides_drop |= reads || reaches_name(reach, rule->target);
		break;
	case RELABEL_REPLACE:
		if (reads)
			add_template(reach, rule->target);
		break;
	case RELABEL_HASHMOD:
	case RELABEL_LOWERCASE:
	case RELABEL_UPPERCASE:
		if (reads)
			add_family(reach, rule->target, strlen(rule->target), false);
		break;
	case RELABEL_LABEL_MAP:
		if (reaches_pattern(reach, rule->pattern))
			add_template(reach, rule->replacement);
		break;
	case RELABEL_LABEL_DROP:
	case RELABEL_LABEL_KEEP:
		break;
	}
}

static struct reach follow(const struct relabel_rules *rules, const char *prefix)
{
	struct reach reach = { 0 };
	add_family(&reach, prefix, strlen(prefix), true);
	for (size_t i = 0; rules && i < rules->len; i++)
		follow_rule(&reach, &rules->items[i]);
	return reach;
}

bool relabel_drop_depends_on(const struct relabel_rules *rules, const char *prefix)
{
	CLEANUP(reach_drop) struct reach reach = follow(rules, prefix);
	return reach.decides_drop;
}

bool relabel_value_depends_on(const struct relabel_rules *rules, const char *name,
			      const char *prefix)
{
	CLEANUP(reach_drop) struct reach reach = follow(rules, prefix);
	return reaches_name(&reach, name);
}
