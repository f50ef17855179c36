#include "collect/trigger.h"
#include "collect/triggers/probes.h"

/* Its events are in cpu_events.c, and are open in any case: they also tell of mappings. */
static const struct trigger cpu_trigger = {
	.programs = (const char *const[]){ "sample_cpu", NULL },
	.nr_slots = 1,
	.attaches_itself = true,
};

extern const struct trigger offcpu_trigger;

const struct trigger *const triggers[NR_PROFILE_TYPES] = {
	[PROFILE_CPU] = &cpu_trigger,	    [PROFILE_OFFCPU] = &offcpu_trigger,
	[PROFILE_LOCK] = &lock_trigger,	    [PROFILE_SYSCALL] = &syscall_trigger,
	[PROFILE_FAULTS] = &faults_trigger, [PROFILE_HEAP] = &heap_trigger,
	[PROFILE_HOLDER] = &holder_trigger, [PROFILE_EVENT] = &event_trigger,
};

uint32_t available_types(void)
{
	uint32_t countable = 0, available = 0;
	EACH_TYPE(type, ~0U)
		countable |= triggers[type] ? TYPE_BIT(type) : 0;
	EACH_TYPE(type, ~0U)
		available |= counted_types(TYPE_BIT(type)) & ~countable ? 0 : TYPE_BIT(type);
	return available;
}
