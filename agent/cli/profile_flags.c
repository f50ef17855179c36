#include "cli/profile_flags.h"

#include "base/clock.h"
#include "collect/event_names.h"
#include "collect/trigger.h"
#include "collect/triggers/wait_states.h"
#include "profile/types.h"

#define SEPARATORS ", \t\n"

int flag_choose_type(const struct flag *flag, const char *name, enum profile_type *ret)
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

/* The label of single samples, such as their state, if the selector reads it; else NULL. */
static const char *sample_label_in(const struct type_rule *rule)
{
	const char *label;
	EACH_TYPE(type, counted_types(TYPE_BIT(rule->type)))
		for (size_t i = 0; (label = selector_label(rule->targets, i)); i++)
			if (triggers[type]->label && strcmp(label, triggers[type]->label) == 0)
				return triggers[type]->label;
	return NULL;
}

static void add_type(struct sampling_options *options, struct type_rule rule)
{
	if (!options->types)
		options->first_type = rule.type;
	options->types |= TYPE_BIT(rule.type);
	VEC_EACH(known, &options->choice) {
		if (known->type == rule.type && known->is_implied) {
			*known = rule;
			return;
		}
	}
	vec_push(&options->choice, rule);
}

/* Moves *@text past one type and its selector. */
static int add_rule(const struct flag *flag, const char **text, struct sampling_options *options)
{
	size_t len = strcspn(*text, SEPARATORS "{");
	CLEANUP(memory_drop) char *name = must_format("%.*s", (int)len, *text);
	enum profile_type types[2];
	if (flag_choose_type(flag, name, &types[0]))
		return -EINVAL;
	*text += len + strspn(*text + len, " ");
	len = **text == '{' ? selector_len(*text) : 0;
	CLEANUP(memory_drop) char *selector = must_format("%.*s", (int)len, *text);
	*text += len;
	/* The two sides of a lock are counted together. */
	bool is_pair = types[0] == PROFILE_LOCK || types[0] == PROFILE_HOLDER;
	types[1] = types[0] == PROFILE_LOCK ? PROFILE_HOLDER : PROFILE_LOCK;
	for (int i = 0; i <= is_pair; i++) {
		struct type_rule rule = { types[i] };
		CLEANUP(buffer_drop) struct buffer problem = { 0 };
		if (len && selector_parse(selector, &rule.targets, &problem))
			return flag_refuse(flag, "the targets of %s: %s", name, problem.data);
		add_type(options, rule);
		const char *label = sample_label_in(&rule);
		if (label)
			return flag_refuse(
				flag,
				"the selector of %s picks targets, and these have no %s; use %s",
				name, label,
				strcmp(label, LABEL_STATE) == 0 ? "--skip-states"
								: "--match in a view");
	}
	return 0;
}

int flag_set_event(const struct flag *flag, const char *text, void *field)
{
	struct sampling_options *options = field;
	struct event_code code;
	CLEANUP(buffer_drop) struct buffer problem = { 0 };
	if (event_code_parse(text, EVENT_DEVICES, &code, &problem))
		return flag_refuse(flag, "%s", problem.data);
	if (options->event && strcmp(options->event, text) != 0)
		return flag_refuse(flag, "one run takes one event, and %s was given",
				   options->event);
	options->event = text;
	if (!(options->types & TYPE_BIT(PROFILE_EVENT)))
		add_type(options, (struct type_rule){ PROFILE_EVENT, .is_implied = true });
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
