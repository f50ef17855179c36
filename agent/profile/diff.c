#include "profile/diff.h"

#include <math.h>
#include <string.h>

#include "base/clock.h"
#include "profile/types.h"

/* The 5% that may go wrong are split between flat costs, cumulative costs and the total. */
#define ALPHA_ROWS 0.0225
#define ALPHA_TOTAL 0.005

enum {
	BEFORE,
	AFTER
};

/* One function's flat or cumulative cost, in both profiles. */
struct row_pair {
	struct mass sides[2];
};

struct comparison {
	const struct diff *diff;
	bool is_uniform;
	enum diff_measure measure;
	double scales[2];
};

bool profile_is_level(const struct profile *profile)
{
	const char *type = profile_sample_type(profile, profile->default_type);
	return sample_type_is_gauge(type);
}

/*
 * The weight of a draw of one side. Where weights vary, a side may well have missed the rare heavy
 * draws that the other shows to exist.
 */
static double grain_of(const struct comparison *comparison, const struct row_pair *pair, int side)
{
	double own = mass_grain(pair->sides[side]);
	if (!comparison->is_uniform) {
		struct mass both = pair->sides[BEFORE];
		mass_add(&both, pair->sides[AFTER]);
		own = fmax(own, mass_grain(both));
	}
	const struct mass *totals = comparison->diff->totals;
	return own > 0 ? own : mass_grain(totals[totals[side].value ? side : !side]);
}

static struct interval side_interval(const struct comparison *comparison,
				     const struct row_pair *pair, int side, double z)
{
	const struct mass *totals = comparison->diff->totals;
	double value = (double)pair->sides[side].value, total = (double)totals[side].value;
	double grain = grain_of(comparison, pair, side);
	if (comparison->measure != DIFF_SHARE) {
		struct interval count = poisson_interval(grain > 0 ? value / grain : 0, z);
		double scale = grain * comparison->scales[side];
		return (struct interval){ count.low * scale, count.high * scale };
	}
	if (total <= 0 || grain <= 0)
		return (struct interval){ 0, 100 };
	struct row_pair rest = { { mass_without(totals[BEFORE], pair->sides[BEFORE]),
				   mass_without(totals[AFTER], pair->sides[AFTER]) } };
	/* As many equal draws as would give this share the variance that it has. */
	double share = value / total;
	double draws = total / ((1 - share) * grain + share * grain_of(comparison, &rest, side));
	struct interval shares = binomial_interval(share * draws, draws, z);
	return (struct interval){ 100 * shares.low, 100 * shares.high };
}

/* Each end comes from the two sides' ends that bear on it, added in quadrature. */
static struct change compare(const struct comparison *comparison, const struct row_pair *pair,
			     double alpha)
{
	struct change change = { (double)pair->sides[BEFORE].value * comparison->scales[BEFORE],
				 (double)pair->sides[AFTER].value * comparison->scales[AFTER] };
	double z = normal_limit(alpha), size = change_size(&change);
	struct interval before = side_interval(comparison, pair, BEFORE, z);
	struct interval after = side_interval(comparison, pair, AFTER, z);
	change.low = size - hypot(change.after - after.low, before.high - change.before);
	change.high = size + hypot(after.high - change.after, change.before - before.low);
	change.is_significant = change.low > 0 || change.high < 0;
	return change;
}

/*
 * A row's claim on the chance of error: large for a large function, where a change matters, so that
 * thousands of tiny ones do not hide it. It rests on both sides together, and so not on the change.
 */
static double claim_of(const struct comparison *comparison, const struct row_pair *pair)
{
	const struct mass *totals = comparison->diff->totals;
	double draws = totals[BEFORE].draws + totals[AFTER].draws;
	double share = (pair->sides[BEFORE].draws + pair->sides[AFTER].draws) / fmax(draws, 1);
	return fmax(comparison->measure == DIFF_SHARE ? fmin(share, 1 - share) : share,
		    1 / (draws + 1));
}

static void compare_all(const struct comparison *comparison, const struct row_pair *pairs,
			struct diff *diff, bool is_flat)
{
	double claims = 0;
	for (size_t i = 0; i < diff->rows.len; i++)
		claims += claim_of(comparison, &pairs[i]);
	for (size_t i = 0; i < diff->rows.len; i++) {
		struct diff_row *row = &diff->rows.items[i];
		double alpha = ALPHA_ROWS * claim_of(comparison, &pairs[i]) / claims;
		*(is_flat ? &row->flat : &row->cumulative) = compare(comparison, &pairs[i], alpha);
	}
}

static struct comparison comparison_in(const struct diff *diff, enum diff_measure measure)
{
	const struct profile *profiles[] = { diff->before, diff->after };
	if (measure == DIFF_ABSOLUTE) {
		bool has_rate = diff->before->duration_ns && diff->after->duration_ns;
		measure = has_rate && !profile_is_level(diff->after) ? DIFF_RATE : DIFF_TOTAL;
	}
	struct comparison comparison = { diff, true, measure };
	for (int side = BEFORE; side <= AFTER; side++) {
		double divisor = 1;
		if (measure == DIFF_SHARE)
			divisor = (double)diff->totals[side].value / 100;
		else if (measure == DIFF_RATE)
			divisor = (double)profiles[side]->duration_ns / SECOND;
		else if (measure == DIFF_PER_OPERATION)
			divisor = diff->options.operations[side];
		comparison.scales[side] = divisor > 0 ? 1 / divisor : 0;
		comparison.is_uniform &= noise_model_of(profiles[side]).is_uniform;
	}
	return comparison;
}

static void join_rows(struct diff *diff, const struct cost_table tables[2], struct row_pair *flat,
		      struct row_pair *cumulative)
{
	const struct cost_row *at[] = { tables[BEFORE].rows.items, tables[AFTER].rows.items };
	const struct cost_row *end[] = { at[BEFORE] + tables[BEFORE].rows.len,
					 at[AFTER] + tables[AFTER].rows.len };
	for (size_t row = 0; at[BEFORE] < end[BEFORE] || at[AFTER] < end[AFTER]; row++) {
		int order = (at[BEFORE] == end[BEFORE]) - (at[AFTER] == end[AFTER]);
		order = order ?: cost_row_compare(at[BEFORE], at[AFTER]);
		vec_push(&diff->rows, { at[order > 0]->name, at[order > 0]->is_kernel });
		for (int side = order > 0; side <= (order >= 0); side++) {
			flat[row].sides[side] = at[side]->flat;
			cumulative[row].sides[side] = at[side]++->cumulative;
		}
	}
}

struct diff *diff_new(const struct profile *before, const struct profile *after,
		      const struct diff_options *options)
{
	struct cost_table tables[] = { cost_table_of(before, options->label),
				       cost_table_of(after, options->label) };
	struct diff *diff = NEW(struct diff);
	*diff = (struct diff){
		before, after, *options, { tables[BEFORE].total, tables[AFTER].total }
	};
	size_t most = tables[BEFORE].rows.len + tables[AFTER].rows.len;
	CLEANUP(memory_drop) struct row_pair *flat = must_calloc(most, sizeof(*flat));
	CLEANUP(memory_drop) struct row_pair *cumulative = must_calloc(most, sizeof(*cumulative));
	join_rows(diff, tables, flat, cumulative);
	cost_table_drop(&tables[BEFORE]);
	cost_table_drop(&tables[AFTER]);

	struct comparison comparison = comparison_in(diff, options->measure);
	diff->options.measure = comparison.measure;
	memcpy(diff->scales, comparison.scales, sizeof(diff->scales));
	compare_all(&comparison, flat, diff, true);
	compare_all(&comparison, cumulative, diff, false);
	if (comparison.measure == DIFF_SHARE)
		comparison = comparison_in(diff, DIFF_ABSOLUTE);
	diff->total_measure = comparison.measure;
	struct row_pair totals = { { diff->totals[BEFORE], diff->totals[AFTER] } };
	diff->total = compare(&comparison, &totals, ALPHA_TOTAL);
	return diff;
}

void diff_free(struct diff *diff)
{
	if (!diff)
		return;
	vec_free(&diff->rows);
	free(diff);
}

static int compare_names(const void *left, const void *right)
{
	const struct diff_row *a = left, *b = right;
	return strcmp(a->name, b->name) ?: COMPARE(a->is_kernel, b->is_kernel);
}

const struct diff_row *diff_find(const struct diff *diff, const char *name, bool is_kernel)
{
	if (!diff->rows.len)
		return NULL;
	return bsearch(&(struct diff_row){ name, is_kernel }, diff->rows.items, diff->rows.len,
		       sizeof(struct diff_row), compare_names);
}
