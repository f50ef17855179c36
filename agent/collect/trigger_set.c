#include "collect/trigger_set.h"

#include <bpf/libbpf.h>

#include <sampler.skel.h>

#include "base/log.h"
#include "collect/window.h"
#include "profile/types.h"

uint64_t trigger_set_plan(const struct sampling_options *options, struct settings *settings)
{
	_Static_assert(NR_PROFILE_TYPES <= sizeof(settings->first_slots), "a place for each type");
	uint64_t rate = 0;
	EACH_TYPE(type, counted_types(sampling_types(options))) {
		settings->first_slots[type] = settings->slots_per_cpu;
		settings->slots_per_cpu += triggers[type]->nr_slots;
		rate += triggers[type]->rate ? triggers[type]->rate : options->frequency;
	}
	return rate;
}

static void leave_out(const struct trigger *trigger, struct bpf_object *object)
{
	for (const char *const *name = trigger->programs; name && *name; name++)
		bpf_program__set_autoload(bpf_object__find_program_by_name(object, *name), false);
	for (const char *const *name = trigger->maps; name && *name; name++)
		bpf_map__set_autocreate(bpf_object__find_map_by_name(object, *name), false);
}

int trigger_set_prepare(struct trigger_set *set, const struct trigger_context *context)
{
	uint32_t counted = counted_types(sampling_types(context->options));
	set->object = context->bpf->obj;
	EACH_TYPE(type, ~counted)
		if (triggers[type])
			leave_out(triggers[type], context->bpf->obj);
	EACH_TYPE(type, counted) {
		set->contexts[type] = *context;
		set->prepared |= TYPE_BIT(type);
		int err =
			triggers[type]->prepare ? triggers[type]->prepare(&set->contexts[type]) : 0;
		if (err)
			return err;
	}
	return 0;
}

void trigger_set_connect(struct trigger_set *set, struct loop *loop,
			 const struct resolver_parts *parts)
{
	EACH_TYPE(type, set->prepared) {
		set->contexts[type].loop = loop;
		set->contexts[type].parts = parts;
	}
}

static int attach(struct trigger_set *set, enum profile_type type)
{
	const struct trigger *trigger = triggers[type];
	struct trigger_context *context = &set->contexts[type];
	set->attached |= TYPE_BIT(type);
	int err = trigger->attach ? trigger->attach(context) : 0;
	if (err || trigger->attaches_itself)
		return err;
	for (const char *const *name = trigger->programs; *name; name++) {
		struct bpf_program *program =
			bpf_object__find_program_by_name(context->bpf->obj, *name);
		if (!bpf_program__autoload(program) || !bpf_program__autoattach(program))
			continue;
		struct bpf_link *link = bpf_program__attach(program);
		if (!link)
			return log_failure(
				-errno, "cannot attach to %s (%m); leave %s out of --profile",
				bpf_program__section_name(program), profile_types[type].name);
		vec_push(&set->links[type], link);
	}
	return 0;
}

static void detach(struct trigger_set *set, enum profile_type type)
{
	set->attached &= ~TYPE_BIT(type);
	while (set->links[type].len)
		bpf_link__destroy(set->links[type].items[--set->links[type].len]);
	vec_free(&set->links[type]);
	if (triggers[type]->detach)
		triggers[type]->detach(&set->contexts[type]);
}

int trigger_set_run(struct trigger_set *set, uint32_t types)
{
	EACH_TYPE(type, set->prepared) {
		set->contexts[type].bpf->bss->control.paused_types = ~types;
		if (set->attached & ~types & TYPE_BIT(type))
			detach(set, type);
		int err = types & ~set->attached & TYPE_BIT(type) ? attach(set, type) : 0;
		if (err)
			return err;
	}
	return 0;
}

bool trigger_set_is_starting(const struct trigger_set *set)
{
	EACH_TYPE(type, set->attached)
		if (triggers[type]->is_starting &&
		    triggers[type]->is_starting(&set->contexts[type]))
			return true;
	return false;
}

void trigger_set_receive(struct trigger_set *set, const struct record_header *record)
{
	const struct count_key *key = (const struct count_key *)(record + 1);
	EACH_TYPE(type, set->attached & TYPE_BIT(key->profile_type))
		triggers[type]->receive(&set->contexts[type], record);
}

void trigger_set_before_drain(struct trigger_set *set, bool ends_window)
{
	EACH_TYPE(type, set->attached)
		if (triggers[type]->before_drain)
			triggers[type]->before_drain(&set->contexts[type], ends_window);
}

void trigger_set_after_drain(struct trigger_set *set, const struct drained_round *round)
{
	EACH_TYPE(type, set->prepared)
		if (triggers[type]->after_drain)
			triggers[type]->after_drain(&set->contexts[type], round);
	if (round->ends_window)
		skipped_runs_take(set->object, &set->skipped, &round->window->report);
}

bool trigger_set_wind_down(struct trigger_set *set, const struct drained_round *round)
{
	bool is_done = true;
	EACH_TYPE(type, set->attached)
		if (triggers[type]->wind_down)
			is_done &= triggers[type]->wind_down(&set->contexts[type], round);
	return is_done;
}

void trigger_set_release_window(struct trigger_set *set, struct window *window)
{
	EACH_TYPE(type, set->prepared)
		if (triggers[type]->release_window)
			triggers[type]->release_window(&set->contexts[type], window);
}

void trigger_set_finish_window(struct trigger_set *set, struct window *window)
{
	EACH_TYPE(type, set->prepared)
		if (triggers[type]->finish_window)
			triggers[type]->finish_window(&set->contexts[type], window);
}

void trigger_set_drop(struct trigger_set *set)
{
	trigger_set_run(set, 0);
	EACH_TYPE(type, set->prepared)
		if (triggers[type]->free)
			triggers[type]->free(&set->contexts[type]);
	set->prepared = 0;
}
