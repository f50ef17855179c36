#include <math.h>
#include <string.h>

#include "base/units.h"
#include "budget/limits.h"
#include "cli/flags.h"

#define AT(member) offsetof(struct budget_options, member)

static bool set_word(const char *text, uint64_t *budget)
{
	bool is_off = strcmp(text, "off") == 0;
	if (!is_off && strcmp(text, "auto") != 0)
		return false;
	*budget = is_off ? BUDGET_OFF : BUDGET_AUTO;
	return true;
}

static int set_memory(const struct flag *flag, const char *text, void *field)
{
	return set_word(text, field) ? 0 : flag_set_size(flag, text, field);
}

static int set_cpu(const struct flag *flag, const char *text, void *field)
{
	if (set_word(text, field))
		return 0;
	size_t len = strspn(text, "0123456789.");
	char *end;
	double percent = strtod(text, &end);
	if (end != text + len || strcmp(end + (*end == ' '), "%") != 0 || percent < 0.001 ||
	    percent > 100)
		return flag_refuse(flag,
				   "\"%s\" is not a share of the machine; give one from 0.001%% to "
				   "100%%, such as 0.5%%, or auto or off",
				   text);
	*(uint64_t *)field = llround(percent * 1e4);
	return 0;
}

const struct flag budget_flags[] = {
	{ "memory-budget", 0, "SIZE|auto|off",
	  "For the agent, its children and the kernel's tables\n(auto: 256MiB and twice those tables).",
	  set_memory, AT(memory_bytes), 16 * MIB, 1024 * GIB },
	{ "cpu-budget", 0, "PERCENT|auto|off",
	  "Their share of all CPUs, such as 0.5%\n(auto: about 1.25%, and more at higher rates).",
	  set_cpu, AT(cpu_ppm) },
	{ 0 },
};
