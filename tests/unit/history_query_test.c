#include "check.h"
#include "history_fixture.h"

#define WRITER(folder)                            \
	const char *folder = check_scratch_dir(); \
	CLEANUP(store_writer_drop) struct store_writer *writer = store_writer_new(folder, ROOMY)

static void assert_near(double got, double want)
{
	assert_float_equal(got, want, 1e-4);
}

TEST(a_merge_has_the_period_of_its_samples)
{
	WRITER(folder);
	static const int64_t periods[] = { 10, 1, 50, 1 }, faults[] = { 300, 0, 100, 0 };
	for (size_t i = 0; i < ARRAY_LEN(periods); i++) {
		struct profile *window = window_of("faults", EPOCH + i * WINDOW, WINDOW);
		profile_set_period(window, "faults", "count", periods[i]);
		add_stack(window, "main;grow", i ? "comm=late" : "comm=early", faults[i]);
		keep(writer, window);
	}
	struct question all = { "faults" }, late = { "faults", .match = "comm=\"late\"" };
	CLEANUP(store_merged_drop) struct store_merged some = ask(folder, late);
	assert_int_equal(some.profile->period, 50);
	for (int is_old = 0; is_old < 2; is_old++) {
		CLEANUP(store_merged_drop) struct store_merged merged = ask(folder, all);
		assert_int_equal(merged.profile->period, 20);
		assert_int_equal(merged.coverage.coarsest_ns, is_old ? 4 * WINDOW : WINDOW);
		for (uint64_t hour = 0; !is_old && hour < 5; hour++)
			keep(writer, window_of("cpu", EPOCH + MINUTE + hour * HOUR, HOUR));
	}
}

TEST(every_part_of_a_frame_comes_back)
{
	WRITER(folder);
	struct profile *window = window_of("cpu", EPOCH, WINDOW);
	profile_set_period(window, "cpu", "nanoseconds", 52631578);
	profile_add_comment(window, "samples: 9 taken, 2 delivered, 7 lost");
	uint32_t file = profile_add_string(window, "/bin/é"),
		 id = profile_add_string(window, "abcd");
	uint32_t name = profile_add_string(window, "a::b"),
		 raw = profile_add_string(window, "_ZN1a1bE");
	struct line lines[] = {
		{ profile_add_function(window, (struct function){ name, raw, file, 7 }), 9 },
		{ profile_add_function(window, (struct function){ id, id }), UINT32_MAX }
	};
	uint32_t mapping =
		profile_add_mapping(window, (struct mapping){ 1, UINT64_MAX, 3, file, id });
	uint32_t location = profile_add_location(window, mapping, UINT64_MAX - 1, lines, 2);
	struct sample sample = { profile_add_stack(window, &location, 1),
				 profile_add_label_set(window, NULL, 0) };
	profile_add_sample(window, sample, (const int64_t[]){ -2, INT64_MAX });
	keep(writer, window);

	for (enum store_detail detail = 0; detail <= STORE_FUNCTIONS; detail++) {
		CLEANUP(store_merged_drop)
		struct store_merged merged =
			ask(folder, (struct question){ .shape.detail = detail });
		const struct profile *got = merged.profile;
		assert_true(got->time_ns == EPOCH && got->duration_ns == WINDOW &&
			    got->period == 52631578);
		assert_int_equal(merged.coverage.lost_samples, 7);
		assert_true(profile_total(got, 0) == -2 && profile_total(got, 1) == INT64_MAX);
		const struct location *place = profile_location(got, 0);
		assert_int_equal(place->address, detail == STORE_ADDRESSES ? UINT64_MAX - 1 : 0);
		assert_int_equal(place->lines[1].number,
				 detail == STORE_FUNCTIONS ? 0 : UINT32_MAX);
		const struct function *function = profile_function(got, place->lines[0].function);
		assert_string_equal(profile_string(got, function->name), "a::b");
		assert_string_equal(profile_string(got, function->system_name), "_ZN1a1bE");
		assert_string_equal(profile_string(got, function->file), "/bin/é");
		assert_int_equal(function->start_line, 7);
		const struct mapping *module = profile_mapping(got, place->mapping);
		assert_true(module->start == 1 && module->limit == UINT64_MAX &&
			    module->file_offset == 3);
		assert_string_equal(profile_string(got, module->build_id), "abcd");
	}
}

TEST(adjacent_ranges_share_no_window_and_miss_none)
{
	WRITER(folder);
	for (int i = 0; i < 6; i++)
		keep_one(writer, EPOCH + i * WINDOW, "main", 1 << i);
	for (uint64_t cut = EPOCH + 6 * SECOND; cut <= EPOCH + 55 * SECOND; cut += 7 * SECOND)
		assert_int_equal(total_of(folder, (struct question){ .until_ns = cut }) +
					 total_of(folder, (struct question){ .since_ns = cut }),
				 63);
	assert_int_equal(total_of(folder, (struct question){ NULL, EPOCH + 21 * SECOND,
							     EPOCH + 22 * SECOND }),
			 4);
	assert_int_equal(total_of(folder, (struct question){ NULL, EPOCH + MINUTE }), 0);
}

TEST(selectors_pick_samples_and_unwanted_labels_go)
{
	WRITER(folder);
	struct profile *window = window_of("cpu", EPOCH, WINDOW);
	add_stack(window, "main", "service_name=api,namespace=prod-1,pid=1", 1);
	add_stack(window, "main", "service_name=api,namespace=prod-2,pid=2", 2);
	add_stack(window, "main", "service_name=api,pid=3", 4);
	add_stack(window, "", "service_name=db,namespace=prod-1", 8);
	keep(writer, window);
	assert_int_equal(total_of(folder,
				  (struct question){
					  .match = "service_name=\"api\",namespace=~\"prod.*\"" }),
			 3);
	assert_int_equal(total_of(folder, (struct question){ .match = "namespace=\"\"" }), 4);
	assert_int_equal(total_of(folder, (struct question){ .excluded = "pid=\"2\"" }), 13);
	CLEANUP(store_merged_drop)
	struct store_merged merged = ask(
		folder,
		(struct question){ .shape.labels = (const char *const[]){ LABEL_SERVICE, NULL } });
	assert_int_equal(profile_nr_samples(merged.profile), 2);
	assert_int_equal(value_of(merged.profile, "", 1), 8);
}

TEST(rates_rest_on_the_time_that_was_profiled)
{
	WRITER(folder);
	keep_one(writer, EPOCH, "main", 5);
	keep(writer, window_of("cpu", EPOCH + MINUTE, WINDOW));
	keep_one(writer, EPOCH + 2 * MINUTE, "main", 5);
	CLEANUP(store_merged_drop) struct store_merged merged = ask(folder, (struct question){ 0 });
	assert_int_equal(merged.profile->duration_ns, 3 * WINDOW);
	assert_int_equal(merged.coverage.end_ns - merged.coverage.start_ns, 2 * MINUTE + WINDOW);
}

static struct store_timeline timeline_of(const char *folder, const char *type,
					 struct store_timeline_options options)
{
	CLEANUP(store_drop) struct store *store = open_history(folder);
	struct store_timeline timeline = { 0 };
	struct store_query query = { type, EPOCH, EPOCH + 4 * WINDOW };
	assert_int_equal(store_timeline(store, &query, &options, &timeline, &(struct buffer){ 0 }),
			 0);
	return timeline;
}

TEST(memory_in_use_is_not_summed_over_time)
{
	WRITER(folder);
	for (int i = 0; i < 4; i++) {
		struct profile *window = window_of("heap", EPOCH + i * WINDOW, WINDOW);
		add_stack(window, "main;leak", "service_name=api", 100LL * (i + 1));
		if (i < 2)
			add_stack(window, "main;gone", "service_name=job", 7 + i);
		keep(writer, window);
	}
	CLEANUP(store_merged_drop)
	struct store_merged merged = ask(folder, (struct question){ "heap" });
	assert_int_equal(value_of(merged.profile, "main;leak", 1), 1000);
	assert_int_equal(value_of(merged.profile, "main;leak", 3), 400);
	assert_int_equal(value_of(merged.profile, "main;gone", 3), 0);
	assert_int_equal(
		total_of(folder, (struct question){ "heap", .match = "service_name=\"job\"" }), 8);

	CLEANUP(store_timeline_drop)
	struct store_timeline timeline = timeline_of(
		folder, "heap", (struct store_timeline_options){ .nr_steps = 2, .max_series = 4 });
	assert_true(timeline.is_gauge);
	assert_near(timeline.series.items[0].values[0], 150);
	assert_near(timeline.series.items[0].total, 250);
}

TEST(a_process_that_ended_shows_what_it_last_held)
{
	WRITER(folder);
	for (int i = 0; i < 2; i++) {
		struct profile *window = window_of("heap", EPOCH + i * WINDOW, WINDOW);
		add_stack(window, "main;leak", "service_name=api", 100);
		window->values.items[2] = window->values.items[3] = i ? 0 : 100;
		keep(writer, window);
	}
	CLEANUP(store_merged_drop)
	struct store_merged merged = ask(folder, (struct question){ "heap" });
	assert_int_equal(value_of(merged.profile, "main;leak", 1), 200);
	assert_int_equal(value_of(merged.profile, "main;leak", 3), 100);
	assert_int_equal(merged.in_use_until_ns, EPOCH + WINDOW);
}

TEST(a_timeline_spreads_windows_over_steps_and_sums_small_series)
{
	WRITER(folder);
	for (int i = 0; i < 2; i++) {
		struct profile *window =
			window_of("cpu", EPOCH - 5 * SECOND + 2 * WINDOW * i, WINDOW);
		add_stack(window, "main", "service_name=api", 100);
		add_stack(window, "main", "service_name=db", 10);
		add_stack(window, "main", "pid=1", 2);
		keep(writer, window);
	}
	CLEANUP(store_timeline_drop)
	struct store_timeline timeline = timeline_of(
		folder, "cpu", (struct store_timeline_options){ .nr_steps = 4, .max_series = 1 });
	assert_int_equal(timeline.series.len, 2);
	assert_string_equal(timeline.series.items[0].name, "api");
	assert_null(timeline.series.items[1].name);
	for (int step = 0; step < 4; step++) {
		assert_near(timeline.series.items[0].values[step], step < 3 ? 50 : 0);
		assert_near(timeline.series.items[1].values[step], step < 3 ? 6 : 0);
		assert_near(timeline.profiled_ns[step] / SECOND, step < 3 ? 5 : 0);
	}
}

TEST(types_are_kept_apart_and_unknown_ones_get_a_name)
{
	WRITER(folder);
	struct profile *misses = profile_new(), *lock = window_of("lock", EPOCH, WINDOW);
	profile_add_type(misses, "samples", "count");
	profile_add_type(misses, "cache-misses", "count");
	misses->time_ns = EPOCH;
	add_stack(misses, "main", "", 3);
	add_stack(lock, "main", "", 5);
	keep(writer, misses);
	keep(writer, lock);
	keep_one(writer, EPOCH, "main", 7);
	keep_one(writer, EPOCH + HOUR, "main", 7);

	CLEANUP(store_drop) struct store *store = open_history(folder);
	CLEANUP(store_types_drop) struct store_types types = { 0 };
	assert_int_equal(store_list_types(store, &types, &(struct buffer){ 0 }), 0);
	assert_int_equal(types.len, 3);
	assert_string_equal(types.items[0].name, "cpu");
	assert_true(types.items[0].start_ns == EPOCH &&
		    types.items[0].end_ns == EPOCH + HOUR + WINDOW);
	assert_string_equal(types.items[2].sample_types[1].type, "delay");
	assert_int_equal(total_of(folder, (struct question){ "cache-misses" }), 3);
	assert_int_equal(total_of(folder, (struct question){ "lock" }), 5);
}

TEST(sample_types_are_matched_by_name_when_a_type_changes)
{
	WRITER(folder);
	struct profile *old = profile_new();
	profile_add_type(old, "cpu", "nanoseconds");
	old->time_ns = EPOCH;
	add_stack(old, "main", "", 3);
	keep(writer, old);
	keep_one(writer, EPOCH + WINDOW, "main", 10);
	CLEANUP(store_merged_drop) struct store_merged merged = ask(folder, (struct question){ 0 });
	assert_true(profile_total(merged.profile, 0) == 10 &&
		    profile_total(merged.profile, 1) == 13);
}

TEST(a_list_of_very_many_values_is_cut_and_says_so)
{
	WRITER(folder);
	struct profile *window = window_of("cpu", EPOCH, WINDOW);
	for (int i = 0; i <= STORE_MAX_NAMES; i++) {
		CLEANUP(memory_drop) char *labels = must_format("trace_id=%032x", i);
		add_stack(window, "main", labels, i == 5 ? STORE_MAX_NAMES : 1);
	}
	keep(writer, window);
	CLEANUP(store_drop) struct store *store = open_history(folder);
	CLEANUP(store_names_drop) struct store_names names = { 0 };
	assert_int_equal(store_list_values(store, &(struct store_query){ "cpu" }, "trace_id",
					   &names, &(struct buffer){ 0 }),
			 0);
	assert_true(names.is_cut && names.len == STORE_MAX_NAMES);
	assert_string_equal(names.items[0].text, "00000000000000000000000000000005");
	assert_near(names.items[0].share, 0.5);

	CLEANUP(buffer_drop) struct buffer problem = { 0 };
	assert_int_equal(store_merge(store, &(struct store_query){ "cpu" },
				     &(struct store_shape){ .max_stacks = 100 },
				     &(struct store_merged){ 0 }, &problem),
			 -E2BIG);
	assert_non_null(strstr(problem.data, "shorter range"));
}

static bool always(void *context)
{
	return true;
}

TEST(a_query_can_be_cancelled)
{
	WRITER(folder);
	keep_one(writer, EPOCH, "main", 1);
	CLEANUP(store_drop) struct store *store = open_history(folder);
	CLEANUP(buffer_drop) struct buffer problem = { 0 };
	assert_int_equal(store_merge(store, &(struct store_query){ "cpu", .is_cancelled = always },
				     &(struct store_shape){ 0 }, &(struct store_merged){ 0 },
				     &problem),
			 -ECANCELED);
}

/* There are enough stacks that the sum is shortened several times on the way. */
TEST(shortening_keeps_heavy_stacks_and_every_leafs_cost)
{
	WRITER(folder);
	uint64_t seed = 1;
	int64_t flat[8] = { 0 }, total = 0;
	for (int i = 0; i < 20; i++) {
		struct profile *window = window_of("cpu", EPOCH + i * WINDOW, WINDOW);
		add_stack(window, "main;serve;hot;leaf0", "", 500);
		flat[0] += 500;
		for (int j = 0; j < 1500; j++) {
			unsigned bits = check_random(&seed);
			CLEANUP(memory_drop)
			char *stack =
				must_format("main;a%u;b%u;c%u;d%u;leaf%u", bits & 3, bits >> 2 & 63,
					    bits >> 8 & 63, bits >> 14 & 63, bits >> 20 & 7);
			add_stack(window, stack, "", 1);
			flat[bits >> 20 & 7]++;
		}
		total += profile_total(window, 1);
		keep(writer, window);
	}
	CLEANUP(store_merged_drop)
	struct store_merged merged = ask(folder, (struct question){ .shape.max_stacks = 300 });
	const struct profile *got = merged.profile;
	assert_in_range(profile_nr_samples(got), 33, 300);
	assert_int_equal(profile_total(got, 1), total);
	assert_int_equal(value_of(got, "main;serve;hot;leaf0", 1), 10000);
	assert_true(value_of(got, "main;a1;" STORE_RARE_FRAME ";leaf3", 1) > 0);
	assert_near(merged.shortened_share, 0.75);
	for (uint32_t id = 0; id < profile_nr_samples(got); id++) {
		size_t len;
		uint32_t leaf = *profile_stack(got, profile_sample(got, id).stack, &len);
		const struct function *function =
			profile_function(got, profile_location(got, leaf)->lines[0].function);
		flat[profile_string(got, function->name)[4] - '0'] -= profile_values(got, id)[1];
	}
	assert_memory_equal(flat, (int64_t[8]){ 0 }, sizeof(flat));
}
