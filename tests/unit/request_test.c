#include "export/request.h"

#include <string.h>

#include "base/clock.h"
#include "check.h"

#define STACKS 600
#define START (1700000000 * SECOND)
#define PERIOD 52631578

static const struct route_case {
	const char *name;
	const struct backend *backend;
	const char *type, *unit;
	int64_t scale;
} routes[] = {
	{ "pyroscope", &pyroscope_backend, "cpu", "nanoseconds", PERIOD },
	{ "parca", &parca_backend, "samples", "count", 1 },
	{ "otlp", &otlp_backend, "samples", "count", 1 },
};

struct wanted {
	const struct route_case *route;
	struct push push;
};

static void keep_push(void *context, const struct part *part)
{
	struct wanted *wanted = context;
	wanted->push = request_make(wanted->route->backend, part, "kind");
}

/* Stack N, from @first up to @end, has N + 1 samples. */
static struct push push_of(const struct route_case *route, unsigned first, unsigned end,
			   uint64_t time_ns, uint64_t duration_ns)
{
	CLEANUP(profile_drop) struct profile *profile = profile_new();
	profile_add_type(profile, route->type, route->unit);
	profile_set_period(profile, "cpu", "nanoseconds", PERIOD);
	profile->time_ns = time_ns;
	profile->duration_ns = duration_ns;
	struct mapping file = { 0x1000, 0x9000, 0x200, profile_add_string(profile, "/bin/api") };
	file.build_id = profile_add_string(profile, "c0ffee");
	uint32_t mapping = profile_add_mapping(profile, file);
	uint32_t no_labels = profile_add_label_set(profile, NULL, 0);
	for (unsigned i = first; i < end; i++) {
		char name[16];
		(void)snprintf(name, sizeof(name), "work%u", i);
		uint32_t frames[2] = { profile_add_named_location(profile, mapping, 0x1000 + i,
								  name) };
		frames[1] = profile_add_named_location(profile, PROFILE_NO_MAPPING, 0, "root");
		profile_add_sample(
			profile,
			(struct sample){ profile_add_stack(profile, frames, 2), no_labels },
			(int64_t[]){ (i + 1) * route->scale });
	}
	CLEANUP(label_rules_drop) struct label_rules rules = { 0 };
	label_rules_fix(&rules, LABEL_SERVICE, "api");
	label_rules_fix(&rules, "zone", "west");
	struct wanted wanted = { route };
	split_into_series(profile, &rules, 0, route->backend->limits, keep_push, &wanted);
	wanted.push.key.samples = profile_total(profile, 0) / route->scale;
	return wanted.push;
}

TEST_EACH(halves_equal_pushes_made_from_half_the_window, const struct route_case *route, routes)
{
	CLEANUP(push_drop) struct push whole = push_of(route, 0, STACKS, START, 10 * SECOND);
	struct push halves[2];
	assert_true(request_halve(route->backend, &whole, halves));
	for (unsigned i = 0; i < ARRAY_LEN(halves); i++) {
		CLEANUP(push_drop) struct push half = halves[i];
		CLEANUP(push_drop)
		struct push want = push_of(route, i * STACKS / 2, (i + 1) * STACKS / 2,
					   START + 5 * SECOND * i, 5 * SECOND);
		assert_int_equal(half.key.time_ns, want.key.time_ns);
		assert_int_equal(half.key.samples, want.key.samples);
		assert_string_equal(half.service, "api");
		assert_int_equal(half.message.len, want.message.len);
		assert_memory_equal(half.message.data, want.message.data, want.message.len);
	}
}

TEST_EACH(what_is_small_or_unreadable_is_not_halved, const struct route_case *route, routes)
{
	struct push halves[2];
	CLEANUP(push_drop) struct push small = push_of(route, 0, 2, START, 10 * SECOND);
	assert_false(request_halve(route->backend, &small, halves));
	CLEANUP(push_drop) struct push brief = push_of(route, 0, STACKS, START, MILLISECOND);
	assert_false(request_halve(route->backend, &brief, halves));
	CLEANUP(push_drop) struct push cut = push_of(route, 0, STACKS, START, 10 * SECOND);
	buffer_truncate(&cut.message, cut.message.len - 9);
	assert_false(request_halve(route->backend, &cut, halves));
}
