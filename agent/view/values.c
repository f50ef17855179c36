#include "view/values.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "base/clock.h"
#include "base/text.h"

const char *shown_type(const struct profile *profile)
{
	return profile_sample_type(profile, profile->default_type);
}

const char *shown_unit(const struct profile *profile)
{
	return profile_string(profile, profile->types[profile->default_type].unit);
}

/* Zero if @unit is no time. */
static double nanoseconds_in(const char *unit)
{
	static const char *const units[] = { "nanoseconds", "microseconds", "milliseconds",
					     "seconds" };
	for (size_t i = 0; i < ARRAY_LEN(units); i++)
		if (strcmp(unit, units[i]) == 0)
			return pow(1000, (double)i);
	return 0;
}

static struct short_text format_amount(const char *unit, const char *sign, double amount,
				       const char *suffix)
{
	double ns = amount * nanoseconds_in(unit);
	bool is_size = strcmp(unit, "bytes") == 0;
	struct short_text number, out;
	if (ns >= SECOND)
		(void)snprintf(number.text, sizeof(number.text), "%.2fs", ns / SECOND);
	else if (ns >= 1000)
		number = format_duration(llround(ns));
	else if (is_size && amount >= 1000 && amount < 0x1p63)
		number = format_size((uint64_t)amount);
	else if (ns > 0 || (is_size && amount > 0))
		(void)snprintf(number.text, sizeof(number.text), "%.3g%s", is_size ? amount : ns,
			       is_size ? "B" : "ns");
	else
		(void)snprintf(number.text, sizeof(number.text), amount < 100 ? "%.3g" : "%.0f",
			       amount);
	(void)snprintf(out.text, sizeof(out.text), "%.1s%.24s%.4s", sign, number.text, suffix);
	return out;
}

struct short_text format_value(const struct profile *profile, int64_t value)
{
	return format_amount(shown_unit(profile), value < 0 ? "-" : "", fabs((double)value), "");
}

double percent(int64_t part, int64_t total)
{
	return total ? 100.0 * (double)part / (double)total : 0;
}

static bool has_negative_values(const struct profile *profile)
{
	for (uint32_t sample = 0; sample < profile_nr_samples(profile); sample++)
		if (profile_values(profile, sample)[profile->default_type] < 0)
			return true;
	return false;
}

void describe_basis(const struct profile *profile, struct buffer *out)
{
	char type[MAX_NAME_SHOWN];
	struct mass total = mass_of_profile(profile);
	buffer_format(out, "%s: %s", text_printable(type, sizeof(type), shown_type(profile)),
		      format_value(profile, total.value).text);
	if (profile->duration_ns)
		buffer_format(out, " in %s", format_duration(profile->duration_ns).text);
	struct noise_model model = noise_model_of(profile);
	buffer_format(out, ", from %s%.0f sample%s",
		      model.samples < 0 && (model.size >= 0 || model.is_thinned) ? "about " : "",
		      total.draws, round(total.draws) == 1 ? "" : "s");
	if (total.value > 0 && !has_negative_values(profile))
		buffer_format(out, " (shares are good to %.1f points)", widest_margin(total));
}

static const char *suffix_of(enum diff_measure measure)
{
	if (measure == DIFF_RATE)
		return "/s";
	return measure == DIFF_PER_OPERATION ? "/op" : "";
}

struct short_text format_measured(const struct profile *profile, enum diff_measure measure,
				  double amount)
{
	if (measure != DIFF_SHARE)
		return format_amount(shown_unit(profile), "", amount,
				     amount > 0 ? suffix_of(measure) : "");
	struct short_text out;
	(void)snprintf(out.text, sizeof(out.text), "%.2f%%", amount);
	return out;
}

struct short_text format_change(const struct profile *profile, enum diff_measure measure,
				double size)
{
	if (measure != DIFF_SHARE)
		return format_amount(shown_unit(profile), size < 0 ? "-" : "+", fabs(size),
				     suffix_of(measure));
	struct short_text out;
	(void)snprintf(out.text, sizeof(out.text), "%+.2f", size);
	return out;
}

void describe_change(const struct profile *profile, enum diff_measure measure,
		     const struct change *change, struct buffer *out)
{
	buffer_format(out, "%s -> %s, %s (%s to %s)%s",
		      format_measured(profile, measure, change->before).text,
		      format_measured(profile, measure, change->after).text,
		      format_change(profile, measure, change_size(change)).text,
		      format_change(profile, measure, change->low).text,
		      format_change(profile, measure, change->high).text,
		      change->is_significant ? "" : ", within noise");
}
