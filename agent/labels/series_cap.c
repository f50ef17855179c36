#include "labels/series_cap.h"

#include <inttypes.h>
#include <string.h>

#include "base/clock.h"
#include "base/hash.h"
#include "base/log.h"
#include "profile/profile.h"

/* About how long a backend counts a series as active. */
#define SERIES_LIFE HOUR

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

static void move_to_overflow(struct label_list *labels)
{
	for (size_t i = labels->len; i--;)
		if (!label_is_per_process(labels->items[i].name))
			label_list_set(labels, labels->items[i].name, "");
	label_list_set(labels, LABEL_SERVICE, OVERFLOW_SERVICE);
}

static void note(struct series_cap *cap, uint64_t hash, uint64_t seen_ns)
{
	uint32_t id = intern_add(&cap->hashes, &hash, sizeof(hash));
	if (id == cap->seen_ns.len)
		vec_push(&cap->seen_ns, 0);
	cap->seen_ns.items[id] = seen_ns;
}

void series_cap_expire(struct series_cap *cap, uint64_t now)
{
	struct series_cap kept = { cap->limit, .swept_ns = now };
	for (uint32_t id = 0; id < cap->seen_ns.len; id++)
		if (cap->seen_ns.items[id] + SERIES_LIFE >= now)
			note(&kept, *(const uint64_t *)intern_bytes(&cap->hashes, id),
			     cap->seen_ns.items[id]);
	series_cap_drop(cap);
	*cap = kept;
}

bool series_cap_has_room(const struct series_cap *cap, uint64_t hash)
{
	return cap->seen_ns.len < cap->limit ||
	       intern_find(&cap->hashes, &hash, sizeof(hash), &(uint32_t){ 0 });
}

bool series_cap_admit(struct series_cap *cap, uint64_t hash, uint64_t now)
{
	if (now - cap->swept_ns > MINUTE)
		series_cap_expire(cap, now);
	if (!series_cap_has_room(cap, hash))
		return false;
	note(cap, hash, now);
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
	intern_drop(&cap->hashes);
	vec_free(&cap->seen_ns);
}
