#include "collect/routines.h"

#include "bpf/routine.h"

void routines_note(struct routines *routines, const struct count_key *key, uint64_t time_ns,
		   bool is_eventful)
{
	uint64_t mark = routine_mark(key);
	struct routine *program = &routines->programs[mark % NR_ROUTINES];
	bool is_young = time_ns - key->process.start_ns < LONGEST_YOUTH_NS;
	/* A long-lived process has no use for the place, and must not take it from another. */
	if (program->mark != mark && !is_young)
		return;
	if (program->mark != mark || is_eventful)
		*program = (struct routine){ mark, time_ns, time_ns };
	if (is_young && key->process.start_ns > program->last_start_ns) {
		program->last_start_ns = key->process.start_ns;
		program->nr_runs += program->nr_runs < ROUTINE_RUNS;
	}
	volatile __u64 *told = &routines->control->routine_marks[mark % NR_ROUTINES];
	if (program->nr_runs < ROUTINE_RUNS)
		*told = 0;
	else if (time_ns > program->calm_since_ns + ROUTINE_TIME_NS)
		*told = mark;
}

bool routines_cover(const struct routines *routines, const struct count_key *key, uint64_t time_ns)
{
	return is_routine(routines->control, routines->period_ns, key, time_ns);
}
