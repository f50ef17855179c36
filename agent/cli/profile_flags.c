#include "cli/profile_flags.h"

#include "collect/trigger.h"
#include "profile/types.h"

static int add_type(const struct flag *flag, const char *name, struct sampling_options *options)
{
	const char *names[NR_PROFILE_TYPES + 1] = { 0 };
	size_t len = 0;
	EACH_TYPE(type, available_types())
		names[len++] = profile_types[type].name;
	if (flag_choose(flag, name, names) < 0)
		return -EINVAL;
	enum profile_type type = profile_type_named(name) - profile_types;
	if (!options->types)
		options->first_type = type;
	options->types |= TYPE_BIT(type);
	return 0;
}

int flag_add_profile_types(const struct flag *flag, const char *text, void *field)
{
	CLEANUP(memory_drop) char *list = must_strdup(text);
	char *rest = list, *name = strtok_r(NULL, ", ", &rest);
	int err = name ? 0 : add_type(flag, "", field);
	for (; name && !err; name = strtok_r(NULL, ", ", &rest))
		err = add_type(flag, name, field);
	return err;
}
