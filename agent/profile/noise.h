/*
 * How far sampled numbers may be off. A value is a sum of independent draws, each with a weight:
 * ticks of one period, waits of their own length, allocations scaled up to what they stand for.
 * The variance of such a sum is estimated by the sum of the squared weights.
 */
#pragma once
#include "profile/profile.h"

#define Z_95 1.959964

/* A part of a profile's default type. All zeros is nothing. */
struct mass {
	int64_t value;
	double draws, variance;
};

struct interval {
	double low, high;
};

/* How one profile's values relate to its draws. */
struct noise_model {
	const struct profile *profile;
	int samples, count, size;	  /* Indexes of sample types, or -1. */
	double count_period, size_period; /* One draw for so much, or zero. */
	bool is_uniform;		  /* Every draw weighs the same. */
	bool is_thinned; /* The period in events is a mean, and long events are likelier. */
};

/* Where no period is stated, the largest that the values allow; zero if there are none. */
int64_t profile_common_divisor(const struct profile *profile, unsigned type);

struct noise_model noise_model_of(const struct profile *profile);
struct mass mass_of_sample(const struct noise_model *model, uint32_t sample);
struct mass mass_of_profile(const struct profile *profile);
void mass_add(struct mass *sum, struct mass more);
struct mass mass_without(struct mass whole, struct mass part);
/* The weight of the draw that a unit of its value typically came from; zero for nothing. */
double mass_grain(struct mass mass);

/* Half the width of the 95% interval of @part's share, in points. */
double share_margin(struct mass part, struct mass total);
/* The same where it is widest, for a share of one half. */
double widest_margin(struct mass total);

/* The z that a standard normal variable exceeds in size with probability @alpha. */
double normal_limit(double alpha);
/* Clopper and Pearson's, for counts that need not be whole. */
struct interval binomial_interval(double hits, double draws, double z);
/* Garwood's, for the mean of a Poisson count. */
struct interval poisson_interval(double count, double z);
