#include "collect/event_names.h"

#include <ctype.h>
#include <linux/perf_event.h>
#include <string.h>

#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/file.h"
#include "base/text.h"

#define HARDWARE(event) { PERF_COUNT_HW_##event, PERF_TYPE_HARDWARE }
#define SOFTWARE(event) { PERF_COUNT_SW_##event, PERF_TYPE_SOFTWARE }
#define LONGEST_NAME 128

static const struct {
	const char *name;
	struct event_code code;
} generic_events[] = {
	{ "cycles", HARDWARE(CPU_CYCLES) },
	{ "cpu-cycles", HARDWARE(CPU_CYCLES) },
	{ "ref-cycles", HARDWARE(REF_CPU_CYCLES) },
	{ "bus-cycles", HARDWARE(BUS_CYCLES) },
	{ "instructions", HARDWARE(INSTRUCTIONS) },
	{ "cache-references", HARDWARE(CACHE_REFERENCES) },
	{ "cache-misses", HARDWARE(CACHE_MISSES) },
	{ "branches", HARDWARE(BRANCH_INSTRUCTIONS) },
	{ "branch-instructions", HARDWARE(BRANCH_INSTRUCTIONS) },
	{ "branch-misses", HARDWARE(BRANCH_MISSES) },
	{ "stalled-cycles-frontend", HARDWARE(STALLED_CYCLES_FRONTEND) },
	{ "stalled-cycles-backend", HARDWARE(STALLED_CYCLES_BACKEND) },
	{ "cpu-clock", SOFTWARE(CPU_CLOCK) },
	{ "task-clock", SOFTWARE(CPU_CLOCK) }, /* The same, once idle time is left out. */
	{ "context-switches", SOFTWARE(CONTEXT_SWITCHES) },
	{ "cs", SOFTWARE(CONTEXT_SWITCHES) },
	{ "cpu-migrations", SOFTWARE(CPU_MIGRATIONS) },
	{ "migrations", SOFTWARE(CPU_MIGRATIONS) },
	{ "page-faults", SOFTWARE(PAGE_FAULTS) },
	{ "faults", SOFTWARE(PAGE_FAULTS) },
	{ "minor-faults", SOFTWARE(PAGE_FAULTS_MIN) },
	{ "major-faults", SOFTWARE(PAGE_FAULTS_MAJ) },
	{ "alignment-faults", SOFTWARE(ALIGNMENT_FAULTS) },
	{ "emulation-faults", SOFTWARE(EMULATION_FAULTS) },
};

/* Such as "LLC-load-misses". Each list is in the order of the kernel's numbers. */
static bool parse_cache_event(const char *name, struct event_code *ret)
{
	static const char *const caches[] = { "L1-dcache", "L1-icache", "LLC", "dTLB",
					      "iTLB",	   "branch",	"node" };
	static const char *const outcomes[][2] = {
		{ "loads", "load-misses" },
		{ "stores", "store-misses" },
		{ "prefetches", "prefetch-misses" },
	};
	for (uint64_t cache = 0; cache < ARRAY_LEN(caches); cache++) {
		size_t len = strlen(caches[cache]);
		if (strncasecmp(name, caches[cache], len) != 0 || name[len] != '-')
			continue;
		for (uint64_t i = 0; i < 2 * ARRAY_LEN(outcomes); i++) {
			if (strcasecmp(name + len + 1, outcomes[i / 2][i % 2]) != 0)
				continue;
			*ret = (struct event_code){ cache | i / 2 << 8 | i % 2 << 16,
						    PERF_TYPE_HW_CACHE };
			return true;
		}
	}
	return false;
}

static bool parse_number(const char *text, int base, uint64_t *ret)
{
	char *end;
	errno = 0;
	*ret = strtoull(text, &end, base);
	return isxdigit((unsigned char)*text) && !*end && !errno;
}

/* The first line of a file of @unit's; NULL if there is none. */
static char *read_unit_file(const char *unit, const char *folder, const char *name)
{
	CLEANUP(memory_drop) char *path = must_format("%s/%s/%s", unit, folder, name);
	CLEANUP(buffer_drop) struct buffer text = { 0 };
	if (file_read(path, 4 * KIB, &text) || !text.len)
		return NULL;
	return must_format("%.*s", (int)strcspn(text.data, "\n"), text.data);
}

/* Spreads @value over the bits that a format such as "config:0-7,32-35" names. */
static bool place_value(char *format, uint64_t value, uint64_t *config)
{
	if (!text_starts_with(format, "config:"))
		return false;
	for (char *rest = format + strlen("config:"), *range; (range = strsep(&rest, ","));) {
		uint64_t bit = strtoull(range, &range, 10);
		uint64_t last = *range == '-' ? strtoull(range + 1, NULL, 10) : bit;
		for (; bit <= MIN(last, 63); bit++, value >>= 1)
			*config |= (value & 1) << bit;
	}
	return !value;
}

static int parse_terms(const char *unit, char *terms, uint64_t *config, struct buffer *problem)
{
	for (char *value; (value = strsep(&terms, ","));) {
		const char *term = strsep(&value, "=");
		CLEANUP(memory_drop) char *format = read_unit_file(unit, "format", term);
		uint64_t number = 1;
		if (!format)
			buffer_format(problem, "\"%s\" is in neither %s/events nor its format",
				      term, unit);
		else if (value && !parse_number(value, 0, &number))
			buffer_format(problem, "\"%s\" is not a number", value);
		else if (!place_value(format, number, config))
			buffer_format(problem, "%s does not fit the event's first config word",
				      term);
		else
			continue;
		return -EINVAL;
	}
	return 0;
}

static int parse_unit_event(const char *name, const char *devices, struct event_code *ret,
			    struct buffer *problem)
{
	CLEANUP(memory_drop) char *copy = must_strdup(name);
	char *rest = copy, *unit_name = strsep(&rest, "/"), *terms = strsep(&rest, "/");
	CLEANUP(memory_drop) char *unit = must_format("%s/%s", devices, unit_name);
	CLEANUP(memory_drop) char *type = read_unit_file(unit, ".", "type");
	if (!type || (rest && *rest)) {
		buffer_format(problem, "\"%s\" is not UNIT/EVENT/ for a unit in %s", name, devices);
		return -EINVAL;
	}
	*ret = (struct event_code){ .type = strtoul(type, NULL, 10) };
	CLEANUP(memory_drop) char *alias = read_unit_file(unit, "events", terms);
	return parse_terms(unit, alias ? alias : terms, &ret->config, problem);
}

int event_code_parse(const char *name, const char *devices, struct event_code *ret,
		     struct buffer *problem)
{
	if (strlen(name) > LONGEST_NAME) {
		buffer_format(problem, "a name has at most %d characters", LONGEST_NAME);
		return -EINVAL;
	}
	for (size_t i = 0; i < ARRAY_LEN(generic_events); i++) {
		*ret = generic_events[i].code;
		if (strcasecmp(name, generic_events[i].name) == 0)
			return 0;
	}
	ret->type = PERF_TYPE_RAW;
	if ((*name == 'r' && parse_number(name + 1, 16, &ret->config)) ||
	    parse_cache_event(name, ret))
		return 0;
	if (strchr(name, '/'))
		return parse_unit_event(name, devices, ret, problem);
	buffer_format(
		problem,
		"\"%s\" is not an event that wick knows%s; give one such as cycles, instructions, cache-misses, branch-misses, LLC-load-misses, context-switches or major-faults, a raw code as rHEX, or UNIT/EVENT/",
		name, strchr(name, ':') ? " (it takes no tracepoints or modifiers)" : "");
	return -EINVAL;
}
