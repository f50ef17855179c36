#include "base/moment.h"

#include <ctype.h>
#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <time.h>

#include "base/clock.h"
#include "base/macros.h"
#include "base/text.h"

#define MAX_TEXT 80
#define LAST_SECOND (INT64_MAX / (int64_t)SECOND - 1)

struct reading {
	const char *at;
	struct tm fields;
	uint64_t fraction_ns;
	bool has_date, has_zone;
	int days_back;
	long zone_seconds;
};

static bool take(struct reading *reading, const char *word)
{
	bool is_there = text_starts_with(reading->at, word);
	reading->at += is_there ? strlen(word) : 0;
	return is_there;
}

static bool take_digits(struct reading *reading, size_t fewest, size_t most, int *ret)
{
	size_t len = 0;
	for (*ret = 0; len < most && isdigit((unsigned char)*reading->at); len++)
		*ret = *ret * 10 + *reading->at++ - '0';
	return len >= fewest;
}

static void take_fraction(struct reading *reading)
{
	if (!*reading->at || !strchr(".,", *reading->at) || !isdigit((unsigned char)reading->at[1]))
		return;
	for (uint64_t scale = SECOND / 10; isdigit((unsigned char)*++reading->at); scale /= 10)
		reading->fraction_ns += (*reading->at - '0') * scale;
}

static void take_date(struct reading *reading)
{
	struct reading dated = *reading;
	struct tm *fields = &dated.fields;
	if (take_digits(&dated, 4, 4, &fields->tm_year) &&
	    (take(&dated, "-") || take(&dated, "/")) &&
	    take_digits(&dated, 1, 2, &fields->tm_mon) &&
	    (take(&dated, "-") || take(&dated, "/")) &&
	    take_digits(&dated, 1, 2, &fields->tm_mday)) {
		fields->tm_year -= 1900;
		fields->tm_mon--;
		*reading = dated;
		reading->has_date = true;
	} else if (take(reading, "yesterday")) {
		reading->days_back = 1;
	} else if (take(reading, "today")) {
		reading->days_back = 0;
	}
}

static bool take_time_of_day(struct reading *reading)
{
	struct tm *fields = &reading->fields;
	if (!take_digits(reading, 1, 2, &fields->tm_hour))
		return false;
	bool has_minutes = take(reading, ":");
	if (has_minutes && !take_digits(reading, 2, 2, &fields->tm_min))
		return false;
	if (has_minutes && take(reading, ":")) {
		if (!take_digits(reading, 2, 2, &fields->tm_sec))
			return false;
		take_fraction(reading);
	}
	take(reading, " ");
	bool is_pm = take(reading, "pm");
	if (!is_pm && !take(reading, "am"))
		return has_minutes;
	bool is_valid = fields->tm_hour >= 1 && fields->tm_hour <= 12;
	fields->tm_hour = fields->tm_hour % 12 + (is_pm ? 12 : 0);
	return is_valid;
}

static bool take_zone(struct reading *reading)
{
	take(reading, " ");
	reading->has_zone = take(reading, "z") || take(reading, "utc") || take(reading, "gmt");
	bool is_west = take(reading, "-");
	if (!is_west && !take(reading, "+"))
		return true;
	int hours = 0, minutes = 0;
	bool is_valid = take_digits(reading, 1, 2, &hours);
	if (take(reading, ":") || *reading->at)
		is_valid &= take_digits(reading, 2, 2, &minutes);
	reading->has_zone = true;
	reading->zone_seconds = (hours * 3600L + minutes * 60L) * (is_west ? -1 : 1);
	return is_valid && hours < 24 && minutes < 60;
}

static struct tm fields_at(const struct reading *reading, time_t seconds)
{
	struct tm fields = { 0 };
	time_t shifted = seconds + reading->zone_seconds;
	(reading->has_zone ? gmtime_r : localtime_r)(&shifted, &fields);
	return fields;
}

static bool is_same_minute(struct tm a, struct tm b)
{
	return a.tm_year == b.tm_year && a.tm_mon == b.tm_mon && a.tm_mday == b.tm_mday &&
	       a.tm_hour == b.tm_hour && a.tm_min == b.tm_min;
}

/* Of an hour that the end of summer time repeats, the first pass that lies after @after_ns. */
static int resolve(const struct reading *reading, uint64_t after_ns, uint64_t *ret)
{
	uint64_t best = UINT64_MAX;
	for (int is_summer = 0; is_summer < 2; is_summer++) {
		struct tm fields = reading->fields;
		fields.tm_isdst = is_summer;
		fields.tm_sec = MIN(fields.tm_sec, 59); /* A leap second. */
		time_t seconds = reading->has_zone ? timegm(&fields) - reading->zone_seconds
						   : mktime(&fields);
		if (seconds < 0 || seconds > LAST_SECOND || reading->fields.tm_sec > 60 ||
		    !is_same_minute(fields_at(reading, seconds), reading->fields))
			continue;
		uint64_t ns = seconds * SECOND + reading->fraction_ns;
		if (best == UINT64_MAX || (MIN(ns, best) > after_ns) == (ns < best))
			best = ns;
	}
	*ret = best;
	return best == UINT64_MAX ? -ERANGE : 0;
}

static int resolve_near(struct reading *reading, uint64_t near_ns, int days, uint64_t after_ns,
			uint64_t *ret)
{
	struct tm day = fields_at(reading, (time_t)(near_ns / SECOND));
	day.tm_mday += days;
	timegm(&day); /* Carries into the month and the year. */
	reading->fields.tm_year = day.tm_year;
	reading->fields.tm_mon = day.tm_mon;
	reading->fields.tm_mday = day.tm_mday;
	return resolve(reading, after_ns, ret);
}

static int parse_calendar(const char *text, uint64_t now_ns, uint64_t after_ns, uint64_t *ret)
{
	struct reading reading = { text, .days_back = -1 };
	take_date(&reading);
	bool has_day = reading.at != text;
	bool has_time = !has_day || *reading.at;
	if (has_day && has_time && !take(&reading, " ") && !take(&reading, "t"))
		return -EINVAL;
	if (has_time && !(take_time_of_day(&reading) && take_zone(&reading)))
		return -EINVAL;
	if (*reading.at)
		return -EINVAL;
	tzset();
	if (reading.has_date)
		return resolve(&reading, after_ns, ret);
	if (has_day)
		return resolve_near(&reading, now_ns, -reading.days_back, after_ns, ret);
	int err = resolve_near(&reading, after_ns ? after_ns : now_ns, 0, after_ns, ret);
	if (after_ns && (err || *ret <= after_ns))
		return resolve_near(&reading, after_ns, 1, after_ns, ret);
	if (!after_ns && !err && *ret > now_ns)
		return resolve_near(&reading, now_ns, -1, 0, ret);
	return err;
}

static int parse_epoch(const char *text, uint64_t *ret)
{
	struct reading reading = { text };
	uint64_t seconds = 0;
	for (; isdigit((unsigned char)*reading.at); reading.at++)
		seconds = MIN(seconds * 10 + *reading.at - '0', LAST_SECOND + 1ULL);
	take_fraction(&reading);
	*ret = seconds * SECOND + reading.fraction_ns;
	if (!isdigit((unsigned char)*text) || *reading.at)
		return -EINVAL;
	return seconds > LAST_SECOND ? -ERANGE : 0;
}

static int parse_ago(char *text, uint64_t now_ns, uint64_t *ret)
{
	struct reading reading = { text };
	bool is_now = take(&reading, "now");
	if (text_ends_with(text, " ago"))
		text[strlen(text) - 4] = '\0';
	uint64_t ago = 0;
	int err = 0;
	if (!is_now || *reading.at)
		err = take(&reading, "-") || !is_now ? parse_duration(reading.at, &ago) : -EINVAL;
	*ret = now_ns - MIN(ago, now_ns);
	return err;
}

/* Lower case, and single spaces between words only. */
static bool tidy(const char *text, char out[MAX_TEXT])
{
	size_t len = 0;
	for (; *text; text++) {
		if (len + 1 == MAX_TEXT)
			return false;
		if (!isspace((unsigned char)*text))
			out[len++] = (char)tolower((unsigned char)*text);
		else if (len && out[len - 1] != ' ')
			out[len++] = ' ';
	}
	out[len - (len && out[len - 1] == ' ')] = '\0';
	return true;
}

int parse_moment(const char *text, uint64_t now_ns, uint64_t after_ns, struct moment *ret)
{
	char words[MAX_TEXT] = "";
	if (!tidy(text, words))
		return -EINVAL;
	struct moment moment = { 0 };
	int err = *words == '@' ? parse_epoch(words + 1, &moment.ns)
				: parse_calendar(words, now_ns, after_ns, &moment.ns);
	if (err == -EINVAL) {
		moment.is_relative = true;
		err = parse_ago(words, now_ns, &moment.ns);
	}
	if (!err)
		*ret = moment;
	return err;
}

struct short_text format_moment(uint64_t ns)
{
	struct short_text out = { "" };
	time_t seconds = (time_t)(ns / SECOND);
	tzset();
	(void)strftime(out.text, sizeof(out.text), "%F %T",
		       localtime_r(&seconds, &(struct tm){ 0 }));
	return out;
}

struct short_text format_moment_exactly(uint64_t ns)
{
	struct short_text out = { "" };
	time_t seconds = (time_t)(ns / SECOND);
	size_t len = strftime(out.text, sizeof(out.text), "%FT%T",
			      gmtime_r(&seconds, &(struct tm){ 0 }));
	(void)snprintf(out.text + len, sizeof(out.text) - len, ".%09uZ", (unsigned)(ns % SECOND));
	return out;
}
