#include "base/cleanup.h"
#include "base/clock.h"
#include "base/units.h"
#include "cli/flags.h"
#include "cli/profile_flags.h"
#include "schedule/duty_cycle.h"

#define SHORTEST_TURN (100 * MILLISECOND)
#define LONGEST_CYCLE (24 * HOUR)

static int set_cycle(const struct flag *flag, char *text, struct duty_cycles *cycles)
{
	struct duty_cycle *cycle = &cycles->of_all;
	if (strchr(text, '=')) {
		enum profile_type type;
		if (flag_choose_type(flag, strsep(&text, "="), &type))
			return -EINVAL;
		cycle = &cycles->of_type[type];
	}
	const char *on = strsep(&text, "/");
	if (!text || parse_duration(on, &cycle->on_ns) || parse_duration(text, &cycle->every_ns))
		return flag_refuse(flag, "give two durations, such as 10s/5m or offcpu=10s/5m");
	if (cycle->on_ns > cycle->every_ns)
		return flag_refuse(flag,
				   "%s does not fit in %s; the time that is profiled comes first",
				   on, text);
	uint64_t rest_ns = cycle->every_ns - cycle->on_ns;
	if (cycle->on_ns < SHORTEST_TURN || (rest_ns && rest_ns < SHORTEST_TURN) ||
	    cycle->every_ns > LONGEST_CYCLE)
		return flag_refuse(
			flag,
			"a turn and a rest take at least 100ms each, and at most 24h together");
	return 0;
}

static int add_cycles(const struct flag *flag, const char *text, void *field)
{
	CLEANUP(memory_drop) char *list = must_strdup(text);
	char *rest = list, *word = strtok_r(NULL, ", ", &rest);
	do {
		if (set_cycle(flag, word ? word : (char[]){ "" }, field))
			return -EINVAL;
	} while ((word = strtok_r(NULL, ", ", &rest)));
	return 0;
}

const struct flag duty_flags[] = {
	{ "duty-cycle", 0, "[TYPE=]ON/EVERY",
	  "Profile only part of the time, as in 10s/5m or\noffcpu=10s/5m. Repeatable.",
	  add_cycles },
	{ 0 },
};
