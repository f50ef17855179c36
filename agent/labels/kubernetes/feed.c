#include "labels/kubernetes/feed.h"

#include "base/log.h"
#include "base/units.h"
#include "labels/metadata.h"

#define TOO_MANY_REQUESTS 429

/* A pod that is too large costs its own labels, and leaves *@ret NULL. */
static int parse_piece(const char *text, size_t len, json_t **ret)
{
	int err = text ? metadata_parse(text, len, ret) : -EFBIG;
	if (err != -EFBIG)
		return err;
	log_warning("a pod's description has more than %s or %d values; its labels stay unknown",
		    format_size(MAX_PIECE_SIZE).text, MAX_JSON_VALUES);
	return 0;
}

static int store_pod(struct feed *feed, const json_t *object, bool deleted)
{
	struct pod *pod = pod_from_json(object);
	if (!pod)
		return -EBADMSG;
	if (pod_store_put(feed->store, pod, deleted))
		log_warning("the labels of this node's pods take more than %s; some stay unknown",
			    format_size(POD_STORE_BYTES).text);
	return 0;
}

static int note_version(struct feed *feed, const json_t *object)
{
	const char *version = metadata_text(json_object_get(object, "metadata"), "resourceVersion");
	/* It goes into a query as it is. */
	size_t len = strspn(version,
			    "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ-._");
	if (!len || version[len] || len >= sizeof(feed->version))
		return -EBADMSG;
	memcpy(feed->version, version, len + 1);
	return 0;
}

static int take_item(void *context, const char *text, size_t len)
{
	struct feed *feed = context;
	CLEANUP(json_drop) json_t *object = NULL;
	int err = parse_piece(text, len, &object);
	feed->nr_listed++;
	return object ? store_pod(feed, object, false) : err;
}

static int take_event(void *context, const char *text, size_t len)
{
	struct feed *feed = context;
	CLEANUP(json_drop) json_t *event = NULL;
	int err = parse_piece(text, len, &event);
	if (!event)
		return err;
	const char *type = metadata_text(event, "type");
	const json_t *object = json_object_get(event, "object");
	if (strcmp(type, "ERROR") == 0)
		return json_number_value(json_object_get(object, "code")) == TOO_MANY_REQUESTS
			       ? -EBUSY
			       : -ESTALE;
	if (strcmp(type, "BOOKMARK") == 0)
		pod_store_expire(feed->store, clock_now_ns());
	else
		err = store_pod(feed, object, strcmp(type, "DELETED") == 0);
	return err ?: note_version(feed, object);
}

void feed_begin_list(struct feed *feed)
{
	splitter_drop(&feed->splitter);
	feed->splitter = (struct splitter){ 2, take_item, feed };
	feed->nr_listed = 0;
	pod_store_begin_list(feed->store);
}

void feed_begin_watch(struct feed *feed)
{
	splitter_drop(&feed->splitter);
	feed->splitter = (struct splitter){ 0, take_event, feed };
}

int feed_take(struct feed *feed, const char *bytes, size_t len)
{
	return splitter_feed(&feed->splitter, bytes, len);
}

int feed_end_list(struct feed *feed)
{
	const struct buffer *envelope = &feed->splitter.envelope;
	CLEANUP(json_drop) json_t *list = NULL;
	if (metadata_parse(envelope->data ?: "", envelope->len, &list) ||
	    strcmp(metadata_text(list, "kind"), "PodList") != 0 || note_version(feed, list))
		return -EBADMSG;
	pod_store_end_list(feed->store);
	return 0;
}

void feed_drop(struct feed *feed)
{
	splitter_drop(&feed->splitter);
}
