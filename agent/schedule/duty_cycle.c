#include "schedule/duty_cycle.h"

#include "bpf/unwind/hash.h"
#include "collect/trigger.h"

struct duty_cycle duty_cycle_of(const struct duty_cycles *cycles, enum profile_type type)
{
	struct duty_cycle cycle =
		cycles->of_type[type].every_ns ? cycles->of_type[type] : cycles->of_all;
	return cycle.on_ns < cycle.every_ns ? cycle : (struct duty_cycle){ 0 };
}

uint64_t duty_offset_for(const char *host_name)
{
	uint64_t hash = 1;
	for (; *host_name; host_name++)
		hash = hash_mix(hash, (uint8_t)*host_name);
	return hash_mix(hash, 0) / 2;
}

uint32_t duty_resting(const struct duty_cycles *cycles, uint32_t types, uint64_t offset,
		      uint64_t wall_ns, uint64_t *ret_lasts_ns)
{
	uint32_t resting = 0;
	*ret_lasts_ns = UINT64_MAX;
	EACH_TYPE(type, types) {
		struct duty_cycle cycle = duty_cycle_of(cycles, type);
		if (!cycle.every_ns)
			continue;
		uint64_t position = (wall_ns + offset) % cycle.every_ns;
		bool rests = position >= cycle.on_ns;
		resting |= rests ? TYPE_BIT(type) : 0;
		*ret_lasts_ns =
			MIN(*ret_lasts_ns, (rests ? cycle.every_ns : cycle.on_ns) - position);
	}
	return resting;
}
