/* Any time that is accepted reads the same once it is written out. */
#include "base/clock.h"
#include "base/moment.h"
#include "fuzz.h"

FUZZ(data, size)
{
	const uint64_t now = 1800000000 * SECOND;
	CLEANUP(buffer_drop) struct buffer text = { 0 };
	buffer_append(&text, data, size);
	struct moment moment, again;
	if (parse_moment(text.data, now, size % 2 ? now : 0, &moment))
		return 0;
	require(!parse_moment(format_moment_exactly(moment.ns).text, now, 0, &again));
	require(again.ns == moment.ns);
	return 0;
}
