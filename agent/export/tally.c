#include "export/tally.h"

#include "base/clock.h"
#include "base/text.h"

uint64_t tally_note(struct tally *tally, struct condition *condition, const char *problem)
{
	pthread_mutex_lock(&tally->lock);
	uint64_t before = condition->failures;
	condition->failures = problem ? before + 1 : 0;
	text_printable(condition->problem, sizeof(condition->problem), problem ? problem : "");
	pthread_mutex_unlock(&tally->lock);
	return before;
}

struct condition tally_read(struct tally *tally, const struct condition *condition)
{
	pthread_mutex_lock(&tally->lock);
	struct condition copy = *condition;
	pthread_mutex_unlock(&tally->lock);
	return copy;
}

void tally_delivery(struct tally *tally, uint64_t samples, uint64_t bytes)
{
	tally->samples[FATE_DELIVERED] += samples;
	tally->delivered_bytes += bytes;
	tally->last_delivery_ns = clock_wall_ns();
}
