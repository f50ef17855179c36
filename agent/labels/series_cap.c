#include "labels/series_cap.h"

#include <inttypes.h>
#include <string.h>

#include "base/clock.h"
#include "base/hash.h"
#include "base/log.h"
#include "profile/profile.h"

/* About how long a backend counts a series as active. */
#define SERIES_LIFE HOUR

struct seen_series {
	uint64_t hash, seen_ns;
};

uint64_t series_hash(const struct label_list *labels)
{
	CLEANUP(buffer_drop) struct buffer text = { 0 };
	VEC_EACH(label, labels) {
		if (label_is_per_process(label->name))
			continue;
		buffer_append(&text, label->name, strlen(label->name) + 1);
		buffer_append(&text, label->value, strlen(label->value) + 1);
	}
	return hash_bytes(text.data, text.len);
}

static void sweep(struct series_cap *cap, uint64_t before_ns)
{
	const struct seen_series *series;
	HASHMAP_EACH(series, &cap->seen)
		if (series->seen_ns < before_ns)
			free(hashmap_remove(&cap->seen, &series->hash));
}

static void move_to_overflow(struct label_list *labels)
{
	for (size_t i = labels->len; i--;)
		if (!label_is_per_process(labels->items[i].name))
			label_list_set(labels, labels->items[i].name, "");
	label_list_set(labels, LABEL_SERVICE, OVERFLOW_SERVICE);
}

void series_cap_expire(struct series_cap *cap, uint64_t now)
{
	cap->swept_ns = now;
	sweep(cap, now - MIN(now, SERIES_LIFE));
}

bool series_cap_has_room(const struct series_cap *cap, uint64_t hash)
{
	return cap->seen.len < cap->limit || hashmap_get(&cap->seen, &hash);
}

bool series_cap_admit(struct series_cap *cap, uint64_t hash, uint64_t now)
{
	if (now - cap->swept_ns > MINUTE)
		series_cap_expire(cap, now);
	if (!series_cap_has_room(cap, hash))
		return false;
	struct seen_series *series = hashmap_get(&cap->seen, &hash);
	if (!series) {
		series = NEW(struct seen_series);
		hashmap_put(&cap->seen, &hash, series);
	}
	*series = (struct seen_series){ hash, now };
	return true;
}

void series_cap_apply(struct series_cap *cap, struct label_list *labels, uint64_t now)
{
	if (series_cap_admit(cap, series_hash(labels), now))
		return;
	log_warning("there are %" PRIu64 " series, so %s is filed under \"" OVERFLOW_SERVICE
		    "\"; drop labels with a rule, or raise --max-series",
		    cap->limit, label_list_get(labels, LABEL_SERVICE));
	move_to_overflow(labels);
}

void series_cap_drop(struct series_cap *cap)
{
	sweep(cap, UINT64_MAX);
	hashmap_drop(&cap->seen);
}
