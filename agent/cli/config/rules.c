/* relabel_configs, written as in Prometheus. */
#include "base/text.h"
#include "base/units.h"
#include "cli/config/file.h"

#define SOURCES_KEY "source_labels"
#define MODULUS_KEY "modulus"
#define MAX_SOURCES 64

struct draft_rule {
	struct relabel_config config;
	const char *sources[MAX_SOURCES + 1];
	const char *modulus;
};

static int read_sources(const struct document *document, const struct node *list,
			struct draft_rule *rule)
{
	if (list->kind == NODE_NULL)
		return 0;
	if (list->kind == NODE_TEXT)
		return document_refuse(document, list->line,
				       SOURCES_KEY ": a list must come here; write [%.100s]",
				       list->text);
	if (document_expect(document, SOURCES_KEY, list, NODE_LIST))
		return -EINVAL;
	if (list->entries.len > MAX_SOURCES)
		return document_refuse(document, list->line,
				       SOURCES_KEY ": there are over %d; give fewer", MAX_SOURCES);
	for (size_t i = 0; i < list->entries.len; i++) {
		const struct node *name = list->entries.items[i].value;
		if (document_expect(document, SOURCES_KEY, name, NODE_TEXT))
			return -EINVAL;
		rule->sources[i] = name->text;
	}
	rule->config.source_labels = rule->sources;
	return 0;
}

static int read_field(const struct document *document, const struct entry *entry,
		      struct draft_rule *rule)
{
	const struct {
		const char *key, **text;
	} fields[] = {
		{ "action", &rule->config.action },
		{ "separator", &rule->config.separator },
		{ "regex", &rule->config.regex },
		{ "target_label", &rule->config.target_label },
		{ "replacement", &rule->config.replacement },
		{ MODULUS_KEY, &rule->modulus },
	};
	const char *key = entry->key->text, *nearest = NULL;
	if (strcmp(key, SOURCES_KEY) == 0)
		return read_sources(document, entry->value, rule);
	options_consider(key, SOURCES_KEY, &nearest);
	for (size_t i = 0; i < ARRAY_LEN(fields); i++) {
		options_consider(key, fields[i].key, &nearest);
		if (strcmp(key, fields[i].key) != 0)
			continue;
		/* Prometheus reads a key without a value as the empty text, not as the default. */
		bool is_null = entry->value->kind == NODE_NULL;
		*fields[i].text = is_null ? "" : entry->value->text;
		return is_null ? 0 : document_expect(document, key, entry->value, NODE_TEXT);
	}
	if (nearest)
		return document_refuse(document, entry->key->line,
				       "%.100s: a rule has no such key; did you mean %s?", key,
				       nearest);
	return document_refuse(document, entry->key->line,
			       "%.100s: a rule has no such key; give action, " SOURCES_KEY
			       ", separator, regex, target_label, replacement or " MODULUS_KEY,
			       key);
}

/* The line of the key that @problem starts with, or else of the rule. */
static unsigned line_of(const struct node *map, const char *problem)
{
	VEC_EACH(entry, &map->entries)
		if (text_starts_with(problem, entry->key->text))
			return entry->key->line;
	return map->line;
}

static int read_rule(const struct document *document, const struct node *map,
		     struct relabel_rules **rules)
{
	if (document_expect(document, RULES_KEY, map, NODE_MAP))
		return -EINVAL;
	struct draft_rule rule = { .modulus = "" };
	VEC_EACH(entry, &map->entries)
		if (read_field(document, entry, &rule))
			return -EINVAL;
	CLEANUP(buffer_drop) struct buffer problem = { 0 };
	if (*rule.modulus && parse_count(rule.modulus, &rule.config.modulus))
		buffer_append_text(&problem, MODULUS_KEY ": that is no whole number; give digits");
	else if (!relabel_rules_add(rules, &rule.config, &problem))
		return 0;
	return document_refuse(document, line_of(map, problem.data), "%s", problem.data);
}

int config_rules_read(const struct document *document, const struct node *list,
		      struct relabel_rules **rules)
{
	if (list->kind == NODE_NULL)
		return 0;
	if (document_expect(document, RULES_KEY, list, NODE_LIST))
		return -EINVAL;
	VEC_EACH(item, &list->entries)
		if (read_rule(document, item->value, rules))
			return -EINVAL;
	return 0;
}
