/* The intervals against exact tails, and the comparison against simulated profiles. */
#include "profile/diff.h"
#include "profile/periods.h"

#include <math.h>
#include <string.h>

#include "check.h"

#define HEAP_PERIOD (64 * KIB)
#define CALL_PERIOD 200

static double uniform(uint64_t *seed)
{
	return ((double)(check_random(seed) >> 11) + 0.5) / 0x1p53;
}

static double normal(uint64_t *seed)
{
	double radius = sqrt(-2 * log(uniform(seed)));
	return radius * cos(2 * M_PI * uniform(seed));
}

static unsigned poisson(double mean, uint64_t *seed)
{
	unsigned count = 0;
	while ((mean += log(uniform(seed))) > 0)
		count++;
	return count;
}

TEST(normal_limits_are_those_of_the_tables)
{
	assert_float_equal(normal_limit(0.05), 1.959964, 1e-5);
	assert_float_equal(normal_limit(0.001), 3.290527, 1e-5);
	assert_float_equal(normal_limit(1e-9), 6.109410, 1e-5);
}

static double binomial_tail(int from, int to, int draws, double share)
{
	double sum = 0;
	for (int hits = from; hits <= to; hits++)
		sum += exp(lgamma(draws + 1) - lgamma(hits + 1) - lgamma(draws - hits + 1) +
			   hits * log(share) + (draws - hits) * log1p(-share));
	return sum;
}

TEST(binomial_ends_leave_no_more_than_their_tail)
{
	static const int counts[] = { 0, 1, 2, 5, 20, 200, 1000 };
	for (int digits = 2; digits <= 6; digits += 2) {
		double alpha = pow(10, -digits);
		for (size_t i = 0; i < ARRAY_LEN(counts); i++) {
			struct interval ends =
				binomial_interval(counts[i], 2000, normal_limit(alpha));
			double above = binomial_tail(0, counts[i], 2000, ends.high);
			assert_true(above < 0.51 * alpha);
			assert_true(counts[i] < 20 || above > 0.4 * alpha);
			assert_true(ends.low <= 0 ||
				    binomial_tail(counts[i], 2000, 2000, ends.low) < 0.51 * alpha);
		}
	}
}

TEST(poisson_ends_are_those_of_the_tables)
{
	struct interval ten = poisson_interval(10, Z_95), none = poisson_interval(0, Z_95);
	assert_float_equal(ten.low, 4.795, 0.02);
	assert_float_equal(ten.high, 18.39, 0.02);
	assert_float_equal(none.low, 0, 0);
	assert_float_equal(none.high, 3.689, 0.03);
}

enum kind {
	TICKS,
	WAITS,
	SAMPLED_WAITS,
	UNCOUNTED_WAITS,
	THINNED_CALLS,
	ALLOCATIONS
};

static const struct world {
	const char *name;
	enum kind kind;
	unsigned nr_functions;
	double draws[2];
	enum diff_measure measure;
} worlds[] = {
	{ "a few functions", TICKS, 5, { 1000, 1000 } },
	{ "hundreds of functions", TICKS, 300, { 2000, 2000 } },
	{ "a short profile and a long one", TICKS, 100, { 300, 10000 } },
	{ "rates", TICKS, 100, { 1000, 4000 }, DIFF_ABSOLUTE },
	{ "waits of skewed lengths", WAITS, 40, { 2000, 2000 } },
	{ "rates of waits", WAITS, 40, { 1000, 4000 }, DIFF_ABSOLUTE },
	{ "waits sampled at twice the stated period", SAMPLED_WAITS, 40, { 2000, 2000 } },
	{ "waits with no count", UNCOUNTED_WAITS, 40, { 2000, 2000 } },
	{ "calls of 1 us to 10 ms, thinned", THINNED_CALLS, 40, { 2000, 2000 } },
	{ "allocations of 16 bytes to 32 MiB", ALLOCATIONS, 44, { 2000, 2000 } },
	{ "rates of allocation", ALLOCATIONS, 44, { 2000, 4000 }, DIFF_ABSOLUTE },
};

static struct profile *new_profile(enum kind kind)
{
	struct profile *profile = profile_new();
	if (kind == TICKS) {
		profile_add_type(profile, "samples", "count");
	} else if (kind == WAITS) {
		profile_add_type(profile, "contentions", "count");
		profile_add_type(profile, "delay", "nanoseconds");
	} else if (kind == THINNED_CALLS) {
		profile_add_type(profile, "calls", "count");
		profile_add_type(profile, "syscall", "nanoseconds");
		profile_set_period(profile, "calls", "count", CALL_PERIOD);
		profile->default_type = 0;
	} else if (kind != ALLOCATIONS) {
		profile_add_type(profile, "offcpu", "nanoseconds");
		profile_set_period(profile, "offcpu", "nanoseconds",
				   kind == SAMPLED_WAITS ? 10000000 : 1);
	} else {
		profile_add_type(profile, "alloc_objects", "count");
		profile_add_type(profile, "alloc_space", "bytes");
		profile_set_period(profile, "space", "bytes", HEAP_PERIOD);
	}
	return profile;
}

static void add_function(struct profile *profile, unsigned function, const int64_t *values)
{
	char leaf[16], caller[16];
	(void)snprintf(leaf, sizeof(leaf), "f%u", function);
	(void)snprintf(caller, sizeof(caller), "caller%u", function % 7);
	uint32_t stack[] = { profile_add_named_location(profile, PROFILE_NO_MAPPING, 0, leaf),
			     profile_add_named_location(profile, PROFILE_NO_MAPPING, 0, caller) };
	profile_add_sample(profile,
			   (struct sample){ profile_add_stack(profile, stack, 2),
					    profile_add_label_set(profile, NULL, 0) },
			   values);
}

/* Functions are as frequent as Zipf's law says, and f0 is @boost times more so. */
static struct profile *simulate(const struct world *world, int side, double boost, uint64_t *seed)
{
	struct profile *profile = new_profile(world->kind);
	profile->duration_ns = (uint64_t)(world->draws[side] * 1e7);
	for (unsigned function = 0; function < world->nr_functions; function++) {
		double mean =
			world->draws[side] / (function + 1) / (log(world->nr_functions) + 0.6);
		unsigned count = poisson(function ? mean : boost * mean, seed);
		int64_t values[] = { count, 0 };
		if (world->kind == ALLOCATIONS) {
			double size = 0x1p25 / pow(2, function % 22);
			double objects = count / -expm1(-size / HEAP_PERIOD);
			values[0] = llround(objects);
			values[1] = llround(objects * size);
		} else if (world->kind == THINNED_CALLS) {
			double ns = 1e3 * pow(10, function % 5);
			double calls = count * fmax(CALL_PERIOD / (1 + ns / TIMED_EVENT_NS), 1);
			values[0] = llround(calls);
			values[1] = llround(calls * ns);
		} else if (world->kind == SAMPLED_WAITS) {
			values[0] *= 20000000;
		} else if (world->kind != TICKS) {
			for (unsigned i = 0; i < count; i++)
				values[1] +=
					llround(1e8 / pow(10, function % 4) * exp(normal(seed)));
		}
		add_function(profile, function, values + (world->kind == UNCOUNTED_WAITS));
	}
	return profile;
}

static bool flags_anything(const struct diff *diff)
{
	VEC_EACH(row, &diff->rows)
		if (row->flat.is_significant || row->cumulative.is_significant)
			return true;
	return diff->total.is_significant;
}

TEST_EACH(noise_is_flagged_in_at_most_one_pair_of_twenty, const struct world *world, worlds)
{
	uint64_t seed = 1;
	unsigned nr_flagged = 0;
	for (int pair = 0; pair < 200; pair++) {
		CLEANUP(profile_drop) struct profile *before = simulate(world, 0, 1, &seed);
		CLEANUP(profile_drop) struct profile *after = simulate(world, 1, 1, &seed);
		CLEANUP(diff_drop)
		struct diff *diff =
			diff_new(before, after, &(struct diff_options){ world->measure });
		nr_flagged += flags_anything(diff);
	}
	print_message("flagged %u of 200\n", nr_flagged);
	assert_in_range(nr_flagged, 0, 10);
}

TEST_EACH(a_function_that_tripled_is_found, const struct world *world, worlds)
{
	uint64_t seed = 2;
	for (int pair = 0; pair < 10; pair++) {
		CLEANUP(profile_drop) struct profile *before = simulate(world, 0, 1, &seed);
		CLEANUP(profile_drop) struct profile *after = simulate(world, 1, 3, &seed);
		CLEANUP(diff_drop)
		struct diff *diff =
			diff_new(before, after, &(struct diff_options){ world->measure });
		/* A sum of waits with no count may be one wait, which proves nothing. */
		assert_int_equal(diff_find(diff, "f0", false)->flat.low > 0,
				 world->kind != UNCOUNTED_WAITS);
	}
}

TEST(the_interval_covers_a_true_change)
{
	const struct world *world = &worlds[3];
	double truth = 0.5 * 100 / (log(world->nr_functions) + 0.6);
	uint64_t seed = 3;
	unsigned nr_missed = 0;
	for (int pair = 0; pair < 100; pair++) {
		CLEANUP(profile_drop) struct profile *before = simulate(world, 0, 1, &seed);
		CLEANUP(profile_drop) struct profile *after = simulate(world, 1, 1.5, &seed);
		CLEANUP(diff_drop)
		struct diff *diff =
			diff_new(before, after, &(struct diff_options){ world->measure });
		const struct change *change = &diff_find(diff, "f0", false)->flat;
		nr_missed += truth < change->low || truth > change->high;
		assert_true(change->high - change->low < 1.3 * truth);
	}
	assert_in_range(nr_missed, 0, 2);
}

TEST(each_type_of_a_mixed_recording_has_its_own_count)
{
	static const char *const types[][2] = {
		{ "samples", "count" },	      { "cpu", "nanoseconds" },
		{ "faults", "count" },	      { "offcpu", "nanoseconds" },
		{ "contentions", "count" },   { "delay", "nanoseconds" },
		{ "alloc_objects", "count" }, { "alloc_space", "bytes" },
	};
	static const double draws[] = { 7, 7, 15, 30, 2000, 2000, 10, 10 };
	CLEANUP(profile_drop) struct profile *profile = profile_new();
	for (size_t i = 0; i < ARRAY_LEN(types); i++)
		profile_add_type(profile, types[i][0], types[i][1]);
	profile_set_period(profile, "cpu", "nanoseconds", 10000000);
	period_add_comment(profile, profile_type_named("faults"), 100);
	period_add_comment(profile, profile_type_named("lock"), 1);
	period_add_comment(profile, profile_type_named("heap"), HEAP_PERIOD);
	add_function(
		profile, 0,
		(int64_t[]){ 7, 70000000, 900, 300000000, 2000, 5000000, 81920, 10 * HEAP_PERIOD });
	add_function(profile, 1, (int64_t[8]){ [2] = 600 });
	for (unsigned i = 0; i < ARRAY_LEN(types); i++) {
		profile->default_type = i;
		assert_float_equal(mass_of_profile(profile).draws, draws[i], 0.01);
	}
}
