#include "context/request_labels.h"

#include <inttypes.h>

#include "base/clock.h"
#include "base/hash.h"
#include "base/log.h"
#include "labels/label_set.h"
#include "labels/names.h"

#define MAX_REFUSED_KEYS 32
#define OWN_LABEL_PREFIX "exported_"

struct value_cap {
	uint64_t key;
	struct series_cap values;
};

/* A process must not pass for another, nor change what a profile's own labels mean. */
static bool is_reserved(const struct label_list *own, const char *name)
{
	static const char *const names[] = {
		LABEL_STATE, "syscall",	      "node",	      LABEL_UNIT,
		LABEL_POD,   LABEL_CONTAINER, LABEL_IMAGE,    LABEL_IMAGE_TAG,
		"event",     LABEL_NAMESPACE, LABEL_WORKLOAD, LABEL_WORKLOAD_KIND,
	};
	for (size_t i = 0; i < ARRAY_LEN(names); i++)
		if (strcmp(names[i], name) == 0)
			return true;
	return label_is_per_process(name) || strcmp(name, LABEL_SERVICE) == 0 ||
	       *label_list_get(own, name);
}

static bool is_allowed(struct request_labeler *labeler, const char *service, const char *name)
{
	if (labeler->options->allows_all || context_options_name(labeler->options, name))
		return true;
	uint32_t count = intern_count(&labeler->refused);
	if (count < MAX_REFUSED_KEYS && intern_add(&labeler->refused, name, strlen(name)) == count)
		log_info("%s gives its requests the label %s; --request-labels %s would keep it",
			 service, name, name);
	return false;
}

static uint64_t hash_texts(const char *first, const char *second)
{
	uint64_t both[] = { hash_bytes(first, strlen(first)), hash_bytes(second, strlen(second)) };
	return hash_bytes(both, sizeof(both));
}

static void forget_values(struct request_labeler *labeler, uint64_t now)
{
	labeler->swept_ns = now;
	struct hashmap kept = HASHMAP_OF(uint64_t);
	struct value_cap *cap;
	HASHMAP_EACH(cap, &labeler->values) {
		series_cap_expire(&cap->values, now);
		if (cap->values.seen_ns.len) {
			hashmap_put(&kept, &cap->key, cap);
		} else {
			series_cap_drop(&cap->values);
			free(cap);
		}
	}
	hashmap_drop(&labeler->values);
	labeler->values = kept;
}

static uint64_t max_values(const struct request_labeler *labeler)
{
	return labeler->options->max_values ?: DEFAULT_MAX_LABEL_VALUES;
}

static void cap_values(const struct request_labeler *labeler, const char *service,
		       struct label_list *labels)
{
	VEC_EACH(label, labels) {
		uint64_t key = hash_texts(service, label->name);
		const struct value_cap *cap = hashmap_get(&labeler->values, &key);
		if (!cap || series_cap_has_room(&cap->values, hash_texts(label->value, "")))
			continue;
		log_warning("the label %s of %s has %" PRIu64
			    " values, so further ones are filed under \"" OVERFLOW_VALUE
			    "\"; raise --max-label-values, or leave it out of --request-labels",
			    label->name, service, max_values(labeler));
		label_list_set(labels, label->name, OVERFLOW_VALUE);
	}
}

static void note_values(struct request_labeler *labeler, const char *service,
			const struct label_list *labels, uint64_t now)
{
	VEC_EACH(label, labels) {
		uint64_t key = hash_texts(service, label->name);
		struct value_cap *cap = hashmap_get(&labeler->values, &key);
		if (!cap) {
			cap = NEW(struct value_cap);
			*cap = (struct value_cap){ key, { max_values(labeler) } };
			hashmap_put(&labeler->values, &key, cap);
		}
		series_cap_admit(&cap->values, hash_texts(label->value, ""), now);
	}
}

/*
 * A few values for each of several keys still multiply. These series are counted apart from the
 * targets' own, so that requests cannot crowd a service out.
 */
static void cap_labels(struct request_labeler *labeler, const struct label_list *own,
		       struct label_list *added, uint64_t now)
{
	const char *service = label_list_get(own, LABEL_SERVICE);
	if (now - labeler->swept_ns > MINUTE)
		forget_values(labeler, now);
	cap_values(labeler, service, added);
	uint64_t both[] = { series_hash(own), series_hash(added) };
	if (series_cap_admit(&labeler->series, hash_bytes(both, sizeof(both)), now)) {
		note_values(labeler, service, added, now);
		return;
	}
	log_warning("requests' labels have made %" PRIu64
		    " series, so further ones are filed under \"" OVERFLOW_VALUE
		    "\"; allow fewer --request-labels, or raise --max-series",
		    labeler->series.limit);
	/* Keys that nobody listed could be as many as the requests. */
	for (size_t i = added->len; i--;)
		label_list_set(added, added->items[i].name,
			       labeler->options->allows_all ? "" : OVERFLOW_VALUE);
}

uint32_t request_labeler_add(struct request_labeler *labeler, const struct label_list *published,
			     struct profile *profile, uint32_t label_set, uint64_t now)
{
	CLEANUP(label_list_drop) struct label_list all = { 0 };
	CLEANUP(label_list_drop) struct label_list added = { 0 };
	label_list_from_set(&all, profile, label_set);
	VEC_EACH(label, published) {
		if (label_is_request_id(label->name) || added.len == MAX_REQUEST_LABELS ||
		    !is_allowed(labeler, label_list_get(&all, LABEL_SERVICE), label->name))
			continue;
		CLEANUP(memory_drop)
		char *name =
			must_format("%s%s", is_reserved(&all, label->name) ? OWN_LABEL_PREFIX : "",
				    label->name);
		if (!*label_list_get(&all, name))
			label_list_set(&added, name, label->value);
	}
	if (added.len)
		cap_labels(labeler, &all, &added, now);
	label_list_merge(&all, &added);
	label_list_set(&all, LABEL_TRACE_ID, label_list_get(published, LABEL_TRACE_ID));
	label_list_set(&all, LABEL_SPAN_ID, label_list_get(published, LABEL_SPAN_ID));
	return label_list_to_set(&all, profile);
}

void request_labeler_follow(struct request_labeler *labeler, const struct label_policy *policy)
{
	labeler->series.limit = policy->max_series ?: DEFAULT_MAX_SERIES;
	const char *name;
	for (size_t i = 0; (name = selector_label(policy->match, i)); i++)
		if (label_is_request_id(name) || (context_options_name(labeler->options, name) &&
						  !is_reserved(&(struct label_list){ 0 }, name)))
			log_warning("--match chooses processes, and does not see a request's %s; "
				    "give that condition to wick report or wick query",
				    name);
}

void request_labeler_drop(struct request_labeler *labeler)
{
	forget_values(labeler, UINT64_MAX);
	series_cap_drop(&labeler->series);
	intern_drop(&labeler->refused);
}
