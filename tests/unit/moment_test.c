#include <errno.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/moment.h"
#include "check.h"

/* Central Europe: summer time begins on 29 March 2026 and ends on 25 October. */
#define ZONE "CET-1CEST,M3.5.0,M10.5.0/3"
#define NOW (1772359200 * SECOND) /* 2026-03-01 10:00 UTC, 11:00 there. */

static const struct moment_case {
	const char *name, *utc, *after;
	int err;
} cases[] = {
	{ "now", "2026-03-01T10:00:00" },
	{ "1h", "2026-03-01T09:00:00" },
	{ "-1h30m", "2026-03-01T08:30:00" },
	{ " 2d  AGO\r\n", "2026-02-27T10:00:00" },
	{ "1 hour 30 minutes ago", "2026-03-01T08:30:00" },
	{ "2 weeks ago", "2026-02-15T10:00:00" },
	{ "09:30 UTC+2", "2026-03-01T07:30:00" },
	{ "1 month ago", .err = -EINVAL },
	{ "09:30 +530", .err = -EINVAL },
	{ "now-5m", "2026-03-01T09:55:00" },
	{ "30000d", "1970-01-01T00:00:00" },
	{ "03:10", "2026-03-01T02:10:00" },
	{ "3:10:30", "2026-03-01T02:10:30" },
	{ "23:00", "2026-02-28T22:00:00" },
	{ "3:10 PM", "2026-02-28T14:10:00" },
	{ "12am", "2026-02-28T23:00:00" },
	{ "12pm", "2026-02-28T11:00:00" },
	{ "09:30 UTC", "2026-03-01T09:30:00" },
	{ "today", "2026-02-28T23:00:00" },
	{ "Yesterday 03:10", "2026-02-28T02:10:00" },
	{ "2026-07-04", "2026-07-03T22:00:00" },
	{ "2026/7/4 3:10", "2026-07-04T01:10:00" },
	{ "2026-03-14T03:10:00Z", "2026-03-14T03:10:00" },
	{ "2026-03-14t03:10:00.123456789123z", "2026-03-14T03:10:00.123456789" },
	{ "2026-03-14T03:10:00-08:00", "2026-03-14T11:10:00" },
	{ "2026-03-14 03:10:00 +0530", "2026-03-13T21:40:00" },
	{ "2016-12-31T23:59:60Z", "2016-12-31T23:59:59" },
	{ "@1772359200.5", "2026-03-01T10:00:00.5" },
	{ "03:20", "2026-01-05T02:20:00", .after = "2026-01-05 03:10" },
	{ "00:10", "2026-01-05T23:10:00", .after = "2026-01-05 23:50" },
	{ "2026-10-25 02:30", "2026-10-25T00:30:00" },
	{ "02:10", "2026-10-25T01:10:00", .after = "2026-10-25 02:30" },
	{ "2026-03-29 02:30", .err = -ERANGE },
	{ "2026-02-30", .err = -ERANGE },
	{ "2026-13-01", .err = -ERANGE },
	{ "25:00", .err = -ERANGE },
	{ "1969-01-01", .err = -ERANGE },
	{ "9999-01-01", .err = -ERANGE },
	{ "@99999999999999999999999", .err = -ERANGE },
	{ "", .err = -EINVAL },
	{ "5", .err = -EINVAL },
	{ "13pm", .err = -EINVAL },
	{ "03:1", .err = -EINVAL },
	{ "now1h", .err = -EINVAL },
	{ "03/04/2026", .err = -EINVAL },
	{ "2026-03-14T", .err = -EINVAL },
	{ "03:10 PST", .err = -EINVAL },
};

TEST_EACH(reads, const struct moment_case *c, cases)
{
	setenv("TZ", ZONE, 1);
	struct moment after = { 0 }, got = { 0 };
	if (c->after)
		assert_int_equal(parse_moment(c->after, NOW, 0, &after), 0);
	assert_int_equal(parse_moment(c->name, NOW, after.ns, &got), c->err);
	if (c->err)
		return;
	char want[] = "0000-00-00T00:00:00.000000000Z";
	for (size_t i = 0; c->utc[i]; i++)
		want[i] = c->utc[i];
	assert_string_equal(format_moment_exactly(got.ns).text, want);
}

TEST(is_shown_in_local_time)
{
	setenv("TZ", ZONE, 1);
	assert_string_equal(format_moment(NOW).text, "2026-03-01 11:00:00");
}
