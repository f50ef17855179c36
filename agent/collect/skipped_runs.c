#include "collect/skipped_runs.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <string.h>

#include "collect/trigger.h"

static enum profile_type owner_of(const struct bpf_program *program)
{
	EACH_TYPE(type, ~0U) {
		const char *const *name = triggers[type] ? triggers[type]->programs : NULL;
		for (; name && *name; name++)
			if (strcmp(*name, bpf_program__name(program)) == 0)
				return type;
	}
	return NR_PROFILE_TYPES;
}

/* A kernel that does not count them leaves the field zero. */
static uint64_t misses_of(const struct bpf_program *program)
{
	struct bpf_prog_info info = { 0 };
	uint32_t size = sizeof(info);
	bpf_obj_get_info_by_fd(bpf_program__fd(program), &info, &size);
	return info.recursion_misses;
}

void skipped_runs_take(const struct bpf_object *object, struct skipped_runs *last,
		       struct window_report *report)
{
	struct skipped_runs now = { 0 };
	struct bpf_program *program;
	bpf_object__for_each_program(program, object)
	{
		enum bpf_prog_type kind = bpf_program__type(program);
		if (bpf_program__autoload(program) &&
		    (kind == BPF_PROG_TYPE_TRACING || kind == BPF_PROG_TYPE_RAW_TRACEPOINT))
			now.counts[owner_of(program)] += misses_of(program);
	}
	for (size_t i = 0; i < ARRAY_LEN(now.counts); i++) {
		struct account *account =
			i < NR_PROFILE_TYPES ? &report->types[i].account : &report->account;
		uint64_t count = MAX(now.counts[i], last->counts[i]);
		account->skipped_runs += count - last->counts[i];
		last->counts[i] = count;
	}
}
