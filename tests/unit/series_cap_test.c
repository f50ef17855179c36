#include "labels/series_cap.h"

#include "base/clock.h"
#include "check.h"

TEST(a_series_keeps_its_place_for_an_hour_after_its_last_sample)
{
	struct series_cap cap = { .limit = 2 };
	assert_true(series_cap_admit(&cap, 11, 0));
	assert_true(series_cap_admit(&cap, 22, 0));
	assert_false(series_cap_admit(&cap, 33, SECOND));
	assert_true(series_cap_admit(&cap, 22, 30 * MINUTE));
	assert_false(series_cap_admit(&cap, 33, HOUR));
	assert_true(series_cap_admit(&cap, 33, 62 * MINUTE));
	assert_false(series_cap_has_room(&cap, 11));
	assert_true(series_cap_has_room(&cap, 22));
	series_cap_drop(&cap);
}
