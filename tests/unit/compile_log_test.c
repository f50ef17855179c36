/* HotSpot's log of compilations, laid out as JDK 17 has it, in this process's own memory. */
#include "runtime/hotspot/compile_log.h"

#include <stdio.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/macros.h"
#include "check.h"

static const struct event {
	double seconds;
	const char *text;
} events[] = {
	{ 6, "nmethod 41 0x1000" },
	{ 7, "  45       3       a.B::late (5 bytes)" },
	{ 7.5, "nmethod 45 0x2000" },
	{ 2, "  41 %     4       a.B::slow (900 bytes)" },
	{ 3, "  42       4       a.B::unfinished (900 bytes)" },
	{ 4, "nmethod 43 0x3000" },
	{ 0, "" },
};

static const struct age_case {
	const char *name;
	uint32_t id;
	unsigned second;
	bool is_older;
} cases[] = {
	{ "from before all that is logged", 7, 5, true },
	{ "finished before", 43, 5, true },
	{ "begun before and finished after", 41, 5, false },
	{ "begun before and not logged as finished", 42, 5, false },
	{ "begun after", 45, 5, false },
	{ "a wrapper that may be from after", 44, 5, false },
	{ "a wrapper that a later compilation vouches for", 44, 8, true },
	{ "the log does not reach back that far", 7, 1, false },
	{ "the time is not known", 7, 0, false },
};

TEST_EACH(age, const struct age_case *c, cases)
{
	struct {
		double seconds;
		char *thread, *text_address, text[256];
	} records[ARRAY_LEN(events)] = { 0 };
	for (size_t i = 0; i < ARRAY_LEN(events); i++) {
		records[i].seconds = events[i].seconds;
		records[i].text_address = records[i].text;
		(void)snprintf(records[i].text, sizeof(records[i].text), "%s", events[i].text);
	}
	uint64_t other[40] = {
		[15] = (uint64_t)"Deoptimization events", [17] = 1, [19] = (uint64_t)records
	};
	uint64_t object[40] = { [15] = (uint64_t)"Compilation events",
				[17] = ARRAY_LEN(events),
				[19] = (uint64_t)records };
	uint64_t variables[2048] = { [9] = (uint64_t)other, [370] = (uint64_t)object };

	struct compile_log log = { (uint64_t)variables };
	struct target_memory memory = { getpid() };
	uint32_t id = c->id;
	const compile_id_list ids = { .items = &id, .len = 1 };
	assert_int_equal(compile_log_predates(&log, &memory, &ids, c->second * SECOND),
			 c->is_older);
}
