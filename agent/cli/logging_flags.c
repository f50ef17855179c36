#include "base/log.h"
#include "cli/flags.h"

static int set_level(const struct flag *flag, const char *text, void *field)
{
	int level = flag_choose(flag, text, log_level_names);
	if (level >= 0 && field)
		((struct logging_options *)field)->level = level;
	else if (level >= 0)
		log_set_level(level);
	return MIN(level, 0);
}

static int set_format(const struct flag *flag, const char *text, void *field)
{
	int format = flag_choose(flag, text, log_format_names);
	if (format >= 0 && field)
		((struct logging_options *)field)->format = format;
	else if (format >= 0)
		log_set_format(format);
	return MIN(format, 0);
}

const struct flag logging_flags[] = {
	{ "log-level", 0, "LEVEL", "Log at error, warning, info or debug (info).", set_level },
	{ "log-format", 0, "FORMAT", "Log as text or json (text).", set_format },
	{ 0 },
};
