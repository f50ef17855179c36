#include "profile/noise.h"

#include <math.h>
#include <string.h>

#include "base/text.h"
#include "profile/periods.h"

/*
 * A profile keeps only the sum of the waits of one stack, and not how their lengths differ. This is
 * the mean square over the squared mean that is assumed for them; exponential lengths have 2. It
 * also serves for thinned events, whose weights grow through a burst.
 */
#define DISPERSION 3

static const char *unit_of(const struct profile *profile, int type)
{
	return profile_string(profile, profile->types[type].unit);
}

static bool is_count(const struct profile *profile, int type)
{
	return strcmp(unit_of(profile, type), "count") == 0;
}

/*
 * Types come in pairs, the number of events before their size: alloc_objects and alloc_space. In a
 * recording of several types, two neighbours may have nothing to do with each other.
 */
static bool is_pair(const struct profile *profile, int count)
{
	if (count < 0 || count + 1 >= (int)profile->nr_types || !is_count(profile, count) ||
	    is_count(profile, count + 1))
		return false;
	return profile->nr_types == 2 ||
	       owner_of_column(profile, count) == owner_of_column(profile, count + 1);
}

int64_t profile_common_divisor(const struct profile *profile, unsigned type)
{
	int64_t divisor = 0;
	for (uint32_t sample = 0; sample < profile_nr_samples(profile) && divisor != 1; sample++) {
		for (int64_t other = MAX(profile_values(profile, sample)[type], 0); other;) {
			int64_t rest = divisor % other;
			divisor = other;
			other = rest;
		}
	}
	return divisor;
}

static void find_periods(struct noise_model *model)
{
	const struct profile *profile = model->profile;
	struct period period = period_of_column(profile, (int)profile->default_type);
	/* A period of one says that every event was taken, not how many there were. */
	double length = period.length > 1 ? (double)period.length : 0;
	if (model->count >= 0 &&
	    strcmp(period.type, profile_sample_type(profile, model->count)) == 0) {
		model->count_period = length;
		model->is_thinned = length > 0 && owner_of_column(profile, model->count);
	} else if (model->size >= 0 && strcmp(period.unit, unit_of(profile, model->size)) == 0) {
		model->size_period = length;
	} else if (model->size < 0 && period.length) {
		model->count_period = (double)profile_common_divisor(profile, model->count);
	}
}

static bool has_one_weight(const struct profile *profile, int count, int size)
{
	double least = INFINITY, most = 0;
	for (uint32_t sample = 0; sample < profile_nr_samples(profile); sample++) {
		const int64_t *values = profile_values(profile, sample);
		if (values[count] > 0) {
			least = fmin(least, (double)values[size] / (double)values[count]);
			most = fmax(most, (double)values[size] / (double)values[count]);
		}
	}
	return most <= 1.001 * least;
}

struct noise_model noise_model_of(const struct profile *profile)
{
	struct noise_model model = { profile, -1, -1, -1 };
	if (!profile->nr_types)
		return model;
	int shown = (int)profile->default_type;
	if (is_count(profile, shown)) {
		model.count = shown;
		model.size = is_pair(profile, shown) ? shown + 1 : -1;
	} else {
		model.size = shown;
		model.count = is_pair(profile, shown - 1) ? shown - 1 : -1;
	}
	find_periods(&model);
	if (model.count >= 0 && strcmp(profile_sample_type(profile, model.count), "samples") == 0) {
		model.samples = model.count;
		model.is_uniform = shown == model.samples ||
				   strcmp(profile_sample_type(profile, shown), "cpu") == 0 ||
				   has_one_weight(profile, model.samples, shown);
	} else {
		/* Waits of a period or more are taken at their own length. */
		bool is_wait = owner_of_column(profile, shown) &&
			       strcmp(profile_sample_type(profile, shown), "cpu") != 0;
		model.is_uniform =
			model.size < 0 || (model.count < 0 && model.size_period > 0 && !is_wait);
	}
	return model;
}

static double count_draws(const struct noise_model *model, const int64_t *values)
{
	if (model->samples >= 0)
		return fabs((double)values[model->samples]);
	double size = model->size < 0 ? 0 : fabs((double)values[model->size]);
	if (model->count < 0)
		return model->size_period > 0 ? size / model->size_period : 1;
	double events = fabs((double)values[model->count]);
	if (model->count_period > 0) {
		double for_length = model->is_thinned ? size / TIMED_EVENT_NS : 0;
		return fmin((events + for_length) / model->count_period, events);
	}
	/* Sampling by size takes a large event for certain, and a small one by its part of a
	 * period. */
	if (model->size_period > 0 && events > 0 && size > 0)
		return -events * expm1(-size / events / model->size_period);
	return events;
}

struct mass mass_of_sample(const struct noise_model *model, uint32_t sample)
{
	const struct profile *profile = model->profile;
	const int64_t *values = profile_values(profile, sample);
	struct mass mass = { values[profile->default_type] };
	if (!mass.value)
		return mass;
	mass.draws = fmax(count_draws(model, values), 1);
	mass.variance = (double)mass.value * (double)mass.value / mass.draws;
	bool is_wait = !model->is_uniform &&
		       text_ends_with(unit_of(profile, (int)profile->default_type), "seconds");
	if (is_wait || (model->is_thinned && mass.draws < (double)values[model->count]))
		mass.variance *= fmin(mass.draws, DISPERSION);
	return mass;
}

struct mass mass_of_profile(const struct profile *profile)
{
	struct noise_model model = noise_model_of(profile);
	struct mass total = { 0 };
	for (uint32_t sample = 0; sample < profile_nr_samples(profile); sample++)
		mass_add(&total, mass_of_sample(&model, sample));
	return total;
}

void mass_add(struct mass *sum, struct mass more)
{
	sum->value = saturating_sum(sum->value, more.value);
	sum->draws += more.draws;
	sum->variance += more.variance;
}

struct mass mass_without(struct mass whole, struct mass part)
{
	if (part.value < 0 || whole.value <= part.value)
		return (struct mass){ 0 };
	return (struct mass){ whole.value - part.value, fmax(whole.draws - part.draws, 0),
			      fmax(whole.variance - part.variance, 0) };
}

double mass_grain(struct mass mass)
{
	return mass.value > 0 ? mass.variance / (double)mass.value : 0;
}

double share_margin(struct mass part, struct mass total)
{
	if (total.value <= 0 || total.variance <= 0)
		return 100;
	double share = CLAMP((double)part.value / (double)total.value, 0, 1);
	double grain =
		(1 - share) * mass_grain(part) + share * mass_grain(mass_without(total, part));
	double draws = (double)total.value / (grain > 0 ? grain : mass_grain(total));
	struct interval interval = binomial_interval(share * draws, draws, Z_95);
	return 50 * (interval.high - interval.low);
}

double widest_margin(struct mass total)
{
	return total.value > 0 ? fmin(50 * Z_95 * sqrt(total.variance) / (double)total.value, 100)
			       : 100;
}

/* Newton's method on the tail's logarithm, which is concave, from a start beyond the root. */
double normal_limit(double alpha)
{
	alpha = CLAMP(alpha, 1e-100, 1);
	double z = sqrt(-2 * log(alpha));
	for (int i = 0; i < 6; i++) {
		double tail = erfc(z / M_SQRT2), density = M_2_SQRTPI / M_SQRT2 * exp(-z * z / 2);
		z += log(tail / alpha) * tail / density;
	}
	return z;
}

/* A quantile of Beta(hits + 1, misses), by way of the near normal cube roots of gamma variables. */
static double upper_share(double hits, double misses, double z)
{
	if (misses < 0.5)
		return 1;
	double a = 1 / (9 * (hits + 1)), b = 1 / (9 * misses);
	double divisor = (1 - b) * (1 - b) - z * z * b;
	if (divisor <= 0)
		return 1;
	double root = ((1 - a) * (1 - b) + z * sqrt(a * divisor + b * (1 - a) * (1 - a))) / divisor;
	double odds = root * root * root * (hits + 1) / misses;
	return odds / (1 + odds);
}

struct interval binomial_interval(double hits, double draws, double z)
{
	double misses = fmax(draws - hits, 0);
	return (struct interval){ 1 - upper_share(misses, hits, z), upper_share(hits, misses, z) };
}

static double gamma_quantile(double shape, double z)
{
	double root = shape < 0.5 ? 0 : fmax(1 - 1 / (9 * shape) + z / (3 * sqrt(shape)), 0);
	return shape * root * root * root;
}

struct interval poisson_interval(double count, double z)
{
	return (struct interval){ gamma_quantile(count, -z), gamma_quantile(count + 1, z) };
}
