#include "cli/profile_flags.h"

#include "collect/trigger.h"
#include "collect/triggers/wait_states.h"
#include "profile/types.h"

#define SEPARATORS ", \t\n"

static int choose_type(const struct flag *flag, const char *name, enum profile_type *ret)
{
	const char *names[NR_PROFILE_TYPES + 1] = { 0 };
	size_t len = 0;
	EACH_TYPE(type, available_types())
		names[len++] = profile_types[type].name;
	if (flag_choose(flag, name, names) < 0)
		return -EINVAL;
	*ret = profile_type_named(name) - profile_types;
	return 0;
}

/* Up to and with the closing brace. Without one it takes all, and the parser says what is wrong. */
static size_t selector_len(const char *text)
{
	size_t len = 0;
	for (char quote = 0; text[len] && (quote || text[len] != '}'); len++) {
		if (!quote && strchr("\"'`", text[len]))
			quote = text[len];
		else if (text[len] == quote)
			quote = 0;
		else if (quote != '`' && text[len] == '\\' && text[len + 1])
			len++;
	}
	return len + (text[len] != '\0');
}

static bool reads_state(const struct type_rule *rule)
{
	const char *label;
	for (size_t i = 0; (label = selector_label(rule->targets, i)); i++)
		if (strcmp(label, LABEL_STATE) == 0)
			return counted_types(TYPE_BIT(rule->type)) & TYPE_BIT(PROFILE_OFFCPU);
	return false;
}

/* Moves *@text past one type and its selector. */
static int add_rule(const struct flag *flag, const char **text, struct sampling_options *options)
{
	size_t len = strcspn(*text, SEPARATORS "{");
	CLEANUP(memory_drop) char *name = must_format("%.*s", (int)len, *text);
	struct type_rule rule = { 0 };
	if (choose_type(flag, name, &rule.type))
		return -EINVAL;
	*text += len + strspn(*text + len, " ");
	if (**text == '{') {
		len = selector_len(*text);
		CLEANUP(memory_drop) char *selector = must_format("%.*s", (int)len, *text);
		CLEANUP(buffer_drop) struct buffer problem = { 0 };
		if (selector_parse(selector, &rule.targets, &problem))
			return flag_refuse(flag, "the targets of %s: %s", name, problem.data);
		*text += len;
	}
	if (reads_state(&rule)) {
		selector_free(rule.targets);
		return flag_refuse(
			flag,
			"the selector of %s picks targets, and these have no " LABEL_STATE
			"; use --skip-states",
			name);
	}
	if (!options->types)
		options->first_type = rule.type;
	options->types |= TYPE_BIT(rule.type);
	vec_push(&options->choice, rule);
	return 0;
}

int flag_add_profile_types(const struct flag *flag, const char *text, void *field)
{
	text += strspn(text, SEPARATORS);
	do {
		if (add_rule(flag, &text, field))
			return -EINVAL;
		text += strspn(text, SEPARATORS);
	} while (*text);
	return 0;
}

int flag_add_wait_states(const struct flag *flag, const char *text, void *field)
{
	CLEANUP(memory_drop) char *list = must_strdup(text);
	char *rest = list, *name = strtok_r(NULL, SEPARATORS, &rest);
	do {
		int state = flag_choose(flag, name ? name : "", wait_state_names);
		if (state < 0)
			return state;
		*(uint32_t *)field |= 1U << state;
	} while ((name = strtok_r(NULL, SEPARATORS, &rest)));
	return 0;
}
