#include "export/split.h"

#include <string.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/text.h"
#include "check.h"
#include "export/backend.h"
#include "profile/pprof.h"

#define PERIOD 1000
#define START (1000 * SECOND)
#define TEXTS(...) ((const char *const[]){ __VA_ARGS__, NULL })

static struct profile *new_window(void)
{
	struct profile *window = profile_new();
	profile_add_type(window, "samples", "count");
	profile_add_type(window, "cpu", "nanoseconds");
	profile_set_period(window, "cpu", "nanoseconds", PERIOD);
	window->time_ns = START;
	return window;
}

static uint32_t add_labels(struct profile *window, const char *const *pairs)
{
	CLEANUP(vec_drop) VEC(struct label) labels = { 0 };
	for (; *pairs; pairs += 2) {
		uint32_t key = profile_add_string(window, pairs[0]);
		vec_push(&labels, { key, profile_add_string(window, pairs[1]) });
	}
	return profile_add_label_set(window, labels.items, labels.len);
}

/* Stacks of different numbers differ. Each has @depth frames, with names of @name_len bytes. */
static void add_sample(struct profile *window, uint32_t labels, unsigned number, size_t depth,
		       int name_len)
{
	uint32_t frames[64];
	for (size_t i = 0; i < depth; i++) {
		CLEANUP(memory_drop) char *name = must_format("%0*u", name_len, number >> i);
		frames[i] = profile_add_named_location(window, PROFILE_NO_MAPPING,
						       0xffffffff81000000 + (number >> i), name);
	}
	struct sample sample = { profile_add_stack(window, frames, depth), labels };
	profile_add_sample(window, sample, (int64_t[]){ 2, 2 * PERIOD });
}

static char *series_of(const struct label_rules *rules, const char *const *pairs)
{
	CLEANUP(profile_drop) struct profile *window = new_window();
	CLEANUP(buffer_drop) struct buffer packed = { 0 };
	series_pack(rules, window, add_labels(window, pairs), &packed);
	struct text_label labels[MAX_SERIES_LABELS];
	struct buffer text = { 0 };
	size_t count = series_unpack(packed.data, packed.len, labels);
	for (size_t i = 0; i < count; i++) {
		assert_true(label_name_is_valid(labels[i].name));
		assert_true(!i || strcmp(labels[i - 1].name, labels[i].name) < 0);
		size_t len = strlen(labels[i].value);
		assert_in_range(len, 1, MAX_LABEL_VALUE);
		assert_int_equal(text_valid_prefix(labels[i].value, len), len);
		buffer_format(&text, "%s%s=%s", i ? "," : "", labels[i].name, labels[i].value);
	}
	return text.data;
}

static const struct series_case {
	const char *name, *const *labels, *want, *fixed_name, *fixed_value, *per_process;
} series_cases[] = {
	{ "leaves out what churns",
	  TEXTS("service_name", "api", "pid", "7", "comm", "a", "thread", "b"),
	  "service_name=api" },
	{ "sends the pid when asked", TEXTS("service_name", "api", "pid", "7", "comm", "a"),
	  "pid=7,service_name=api", .per_process = "pid" },
	{ "takes any other label",
	  TEXTS("unit", "a.service", "service_name", "api", "pod", "web-1"),
	  "pod=web-1,service_name=api,unit=a.service" },
	{ "names a nameless service", TEXTS("service_name", "", "pod", ""),
	  "service_name=unknown_service" },
	{ "lets a fixed label win", TEXTS("service_name", "api"), "service_name=all",
	  "service_name", "all" },
	{ "lets an empty one remove", TEXTS("service_name", "api", "pod", "a"), "service_name=api",
	  "pod", "" },
	{ "mends names",
	  TEXTS("app.io/name", "a", "1st", "b", "__name__", "c", "", "d", "..x", "e"),
	  "app_io_name=a,key_=d,key_1st=b,key___name__=c,key___x=e,service_name=unknown_service" },
	{ "keeps mended names apart",
	  TEXTS("a/b", "3", "a.b", "2", "a_b", "1", "service.name", "x"),
	  "a_b=1,a_b_2=2,a_b_3=3,service_name=unknown_service,service_name_2=x" },
	{ "mends values", TEXTS("service_name", "caf\xc3"), "service_name=caf\xef\xbf\xbd" },
};

TEST_EACH(series_labels, const struct series_case *c, series_cases)
{
	CLEANUP(label_rules_drop) struct label_rules rules = { 0 };
	if (c->fixed_name)
		label_rules_fix(&rules, c->fixed_name, c->fixed_value);
	if (c->per_process)
		vec_push(&rules.per_process, c->per_process);
	CLEANUP(memory_drop) char *got = series_of(&rules, c->labels);
	assert_string_equal(got, c->want);
}

TEST(any_labels_make_a_valid_series_that_keeps_its_service)
{
	static const char *const pieces[] = { "a", "_", "2", ".", "\xe2\x82\xac", "\xff", "\n" };
	log_set_level(LOG_LEVEL_ERROR);
	uint64_t seed = 1;
	for (int round = 0; round < 200; round++) {
		struct buffer texts[64] = { 0 };
		const char *pairs[ARRAY_LEN(texts) + 3] = { "service_name", "api" };
		size_t count = 2 * (check_random(&seed) % (ARRAY_LEN(texts) / 2));
		for (size_t i = 0; i < count; i++) {
			bool is_long = check_random(&seed) % 4 == 0;
			buffer_format(&texts[i], "%.*d", is_long ? 120 + round % 10 : 0, 0);
			for (uint64_t left = check_random(&seed) % (is_long && i % 2 ? 3000 : 4);
			     left--;)
				buffer_append_text(&texts[i],
						   pieces[check_random(&seed) % ARRAY_LEN(pieces)]);
			pairs[2 + i] = texts[i].data;
		}
		CLEANUP(memory_drop) char *got = series_of(&(struct label_rules){ 0 }, pairs);
		assert_non_null(strstr(got, "service_name=api"));
		for (size_t i = 0; i < count; i++)
			buffer_drop(&texts[i]);
	}
}

struct harvest {
	size_t parts, stacks, most_stacks, most_bytes;
	uint64_t samples, last_time_ns;
	int64_t total;
};

static void harvest_part(void *context, const struct part *part)
{
	struct harvest *harvest = context;
	const struct profile *profile = part->profile;
	harvest->parts++;
	harvest->samples += part->samples;
	harvest->total += profile_total(profile, profile->nr_types - 1);
	harvest->stacks += profile_nr_samples(profile);
	harvest->most_stacks = MAX(harvest->most_stacks, profile_nr_samples(profile));
	harvest->last_time_ns = profile->time_ns;

	CLEANUP(buffer_drop) struct buffer pprof = { 0 };
	CLEANUP(buffer_drop) struct buffer otlp = { 0 };
	pprof_encode(profile, &pprof);
	if (profile->nr_types == 1)
		otlp_backend.encode(part, "process_cpu", &otlp);
	harvest->most_bytes = MAX(harvest->most_bytes, MAX(pprof.len, otlp.len));
}

static const struct size_case {
	const char *name;
	unsigned stacks, depth;
	int name_len;
} size_cases[] = {
	{ "many short stacks", 50000, 1, 1 },
	{ "many deep stacks", 20000, 16, 8 },
	{ "long names", 1500, 4, 3000 },
};

TEST_EACH(parts_fit_pyroscope_and_add_up, const struct size_case *c, size_cases)
{
	CLEANUP(profile_drop) struct profile *window = new_window();
	uint32_t labels = add_labels(window, TEXTS("service_name", "api"));
	for (unsigned i = 0; i < c->stacks; i++)
		add_sample(window, labels, i, c->depth, c->name_len);
	struct harvest got = { 0 };
	split_into_series(window, &(struct label_rules){ 0 }, 1, pyroscope_backend.limits,
			  harvest_part, &got);
	assert_int_equal(got.stacks, c->stacks);
	assert_int_equal(got.samples, 2 * c->stacks);
	assert_int_equal(got.total, 2 * c->stacks * PERIOD);
	assert_in_range(got.most_stacks, 1, 16000);
	assert_in_range(got.most_bytes, MIB / 4, MIB + 16 * KIB);
	assert_int_equal(got.last_time_ns, START + (got.parts - 1) * MILLISECOND);
}

static struct profile *churning_window(void)
{
	struct profile *window = new_window();
	for (unsigned pid = 0; pid < 300; pid++) {
		CLEANUP(memory_drop) char *text = must_format("%u", pid);
		uint32_t labels =
			add_labels(window, TEXTS("service_name", pid % 2 ? "odd" : "even", "pid",
						 text, "pod", pid % 3 ? "a" : "b"));
		add_sample(window, labels, 5, 3, 1);
	}
	return window;
}

TEST(processes_merge_within_a_series)
{
	CLEANUP(profile_drop) struct profile *window = churning_window();
	struct harvest got = { 0 };
	split_into_series(window, &(struct label_rules){ 0 }, 0, parca_backend.limits, harvest_part,
			  &got);
	assert_int_equal(got.parts, 4);
	assert_int_equal(got.stacks, 4);
	assert_int_equal(got.total, 600);
	assert_int_equal(got.last_time_ns, START);
}
