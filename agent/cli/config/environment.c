#include "cli/config/environment.h"

#include <ctype.h>

#include "base/cleanup.h"
#include "base/log.h"
#include "base/text.h"

#define PREFIX "WICK_"

struct variable {
	char name[96];
};

static struct variable variable_for(const char *name)
{
	struct variable variable;
	(void)snprintf(variable.name, sizeof(variable.name), PREFIX "%s", name);
	for (char *at = variable.name; *at; at++)
		*at = (char)(isalnum((unsigned char)*at) ? toupper((unsigned char)*at) : '_');
	return variable;
}

/* The variable that holds a secret in place of @key's file; an empty name if there is none. */
static struct variable secret_for(const struct key *key)
{
	struct variable variable = { 0 };
	if (text_ends_with(key->path, ".token_file") ||
	    text_ends_with(key->path, ".password_file")) {
		variable = variable_for(key->path);
		*strrchr(variable.name, '_') = '\0';
	}
	return variable;
}

/* Templates leave variables empty, which counts as unset. */
static const char *value_of(const struct variable *variable)
{
	const char *value = getenv(variable->name);
	return value && *value ? value : NULL;
}

static char *trim(char *text)
{
	size_t len = strlen(text);
	while (len && isspace((unsigned char)text[len - 1]))
		text[--len] = '\0';
	return text + strspn(text, " \t");
}

static int add_values(const struct key *key, const struct variable *variable,
		      struct assignments *out)
{
	CLEANUP(memory_drop) char *values = must_strdup(value_of(variable));
	bool several = key->shape == KEY_LIST || key->shape == KEY_MAP;
	const char *separator = !several ? "" : strchr(values, '\n') ? "\n" : ",";
	size_t before = out->len;
	for (char *rest = values, *value; (value = strsep(&rest, separator));) {
		value = trim(value);
		if (*value &&
		    assignments_add_spelled(out, FROM_ENVIRONMENT, key, value, variable->name))
			return -EINVAL;
		if (out->len - before > MAX_VALUES_OF_A_KEY)
			return log_failure(-EINVAL, "%s: there are over %d values; give fewer",
					   variable->name, MAX_VALUES_OF_A_KEY);
	}
	return 0;
}

int environment_read(const struct keys *keys, struct assignments *out)
{
	VEC_EACH(key, keys) {
		struct variable by_flag = variable_for(key->flag->name);
		struct variable by_key = variable_for(key->path), secret = secret_for(key);
		if (value_of(&by_flag) && value_of(&by_key) &&
		    strcmp(by_flag.name, by_key.name) != 0)
			return log_failure(-EINVAL, "%s and %s mean the same; keep one",
					   by_flag.name, by_key.name);
		const struct variable *given = value_of(&by_flag) ? &by_flag : &by_key;
		if (value_of(&secret))
			assignments_add(out, FROM_ENVIRONMENT, key->flag->name, NULL, secret.name);
		if (value_of(given) && add_values(key, given, out))
			return -EINVAL;
	}
	return 0;
}

/* Kubernetes sets these for every Service of the namespace that is called wick or wick-something.
 */
static bool is_service_link(const char *name, const char *value)
{
	const char *port = strstr(name, "_PORT_");
	return text_ends_with(name, "_SERVICE_HOST") || strstr(name, "_SERVICE_PORT") ||
	       (port && isdigit((unsigned char)port[strlen("_PORT_")])) ||
	       (text_ends_with(name, "_PORT") && strstr(value, "p://"));
}

void environment_warn_of_strays(const struct keys *keys)
{
	CLEANUP(vec_drop) VEC(struct variable) known = { 0 };
	VEC_EACH(key, keys) {
		vec_push(&known, variable_for(key->flag->name));
		vec_push(&known, variable_for(key->path));
		if (*secret_for(key).name)
			vec_push(&known, secret_for(key));
	}
	for (char **entry = environ; *entry; entry++) {
		if (!text_starts_with(*entry, PREFIX))
			continue;
		int len = (int)strcspn(*entry, "=");
		CLEANUP(memory_drop) char *name = must_format("%.*s", len, *entry);
		const char *typed = name + strlen(PREFIX), *nearest = NULL;
		VEC_EACH(variable, &known)
			options_consider(typed, variable->name + strlen(PREFIX), &nearest);
		if ((nearest && strcmp(nearest, typed) == 0) || is_service_link(name, *entry + len))
			continue;
		if (nearest)
			log_warning("the variable %s sets nothing; did you mean " PREFIX "%s?",
				    name, nearest);
		else
			log_warning("the variable %s sets nothing; see `wick agent --help`", name);
	}
}
