#include "cli/config/keys.h"

#include "base/text.h"

static enum key_shape shape_of(const struct flag *flag)
{
	if (!flag->value)
		return KEY_SWITCH;
	if (strcmp(flag->value, "KEY=VALUE") == 0)
		return KEY_MAP;
	bool repeats = strcasestr(flag->help, "repeatable") || text_ends_with(flag->value, "...");
	return repeats ? KEY_LIST : KEY_SINGLE;
}

static char *path_of(const struct key *key)
{
	const char *name = key->flag->name, *plural = key->shape == KEY_MAP ? "s" : "";
	const char *rest = key->section ? name + strlen(key->section) : NULL;
	char *path = rest ? must_format("%s.%s%s", key->section, *rest ? rest + 1 : "url", plural)
			  : must_format("%s%s", name, plural);
	for (char *hyphen = path; (hyphen = strchr(hyphen, '-'));)
		*hyphen = '_';
	return path;
}

struct keys keys_of(const struct flag_group *groups)
{
	struct keys keys = { 0 };
	for (const struct flag_group *group = groups; group->flags; group++) {
		for (const struct flag *flag = group->flags; flag->name; flag++) {
			struct key key = { flag, flag_field(group, flag), group->section,
					   shape_of(flag) };
			key.path = path_of(&key);
			vec_push(&keys, key);
		}
	}
	return keys;
}

void keys_drop(struct keys *keys)
{
	VEC_EACH(key, keys)
		free(key->path);
	vec_free(keys);
}

const struct key *keys_find(const struct keys *keys, const char *flag)
{
	VEC_EACH(key, keys)
		if (strcmp(key->flag->name, flag) == 0)
			return key;
	return NULL;
}
