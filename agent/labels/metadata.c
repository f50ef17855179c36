#include "labels/metadata.h"

#include <ctype.h>

#include "base/cleanup.h"
#include "base/text.h"
#include "labels/cgroup_path.h"
#include "labels/names.h"

#define MAX_KEY_LEN 320 /* Kubernetes allows a prefix of 253 bytes and a name of 63. */
#define SHORT_DIGEST "sha256:0123456789ab"

static size_t count_values(const char *text, size_t len)
{
	size_t count = 1;
	bool in_string = false;
	for (size_t at = 0; at < len; at++) {
		char byte = text[at];
		if (byte == '"')
			in_string = !in_string;
		else if (in_string)
			at += byte == '\\';
		else
			count += byte == ',' || byte == '{' || byte == '[';
	}
	return count;
}

int metadata_parse(const char *text, size_t len, json_t **ret)
{
	size_t bom = len >= 3 && memcmp(text, "\xef\xbb\xbf", 3) == 0 ? 3 : 0;
	text += bom;
	len -= bom;
	if (count_values(text, len) > MAX_JSON_VALUES)
		return -EFBIG;
	/* As reals, since a limit of "none" is written as a number past 63 bits. */
	json_t *json = json_loadb(text, len, JSON_DECODE_INT_AS_REAL | JSON_ALLOW_NUL, NULL);
	if (!json)
		return -EBADMSG;
	*ret = json;
	return 0;
}

const char *metadata_text(const json_t *object, const char *key)
{
	return json_string_value(json_object_get(object, key)) ?: "";
}

void metadata_offer(struct label_list *labels, const char *name, const char *value)
{
	size_t len = strlen(value);
	if (!len || len > MAX_METADATA_VALUE || *label_list_get(labels, name))
		return;
	CLEANUP(buffer_drop) struct buffer valid = { 0 };
	text_append_valid(&valid, value, len);
	label_list_set(labels, name, valid.data);
}

static const char *skip_prefix(const char *text, const char *prefix)
{
	return text_starts_with(text, prefix) ? text + strlen(prefix) : text;
}

void metadata_offer_image(struct label_list *labels, const char *reference)
{
	const char *id = skip_prefix(reference, "sha256:");
	if (!*id || cgroup_path_is_container_id(id, strlen(id)) ||
	    *label_list_get(labels, LABEL_IMAGE))
		return;
	metadata_offer(labels, META_CONTAINER_IMAGE, reference);
	/* Some runtimes spell out the default registry, and some do not. */
	CLEANUP(memory_drop)
	char *name = must_strdup(
		skip_prefix(skip_prefix(reference, "docker.io/library/"), "docker.io/"));
	char digest[sizeof(SHORT_DIGEST)] = "", *at = strchr(name, '@');
	if (at) {
		*at = '\0';
		(void)snprintf(digest, sizeof(digest), "%s", at + 1);
	}
	char *colon = strchr(text_base_name(name), ':');
	if (colon)
		*colon = '\0';
	metadata_offer(labels, LABEL_IMAGE, name);
	metadata_offer(labels, LABEL_IMAGE_TAG, colon ? colon + 1 : at ? digest : "latest");
}

static void offer_entry(struct label_list *labels, const char *prefix, const char *key,
			const char *value)
{
	CLEANUP(memory_drop) char *name = must_format("%s_%s", prefix, key);
	for (char *at = name; *at; at++)
		if (!isalnum((unsigned char)*at))
			*at = '_';
	CLEANUP(memory_drop)
	char *present = must_format("%spresent%s", prefix, name + strlen(prefix));
	metadata_offer(labels, present, "true");
	/* This one is a copy of the whole pod, its environment included. */
	if (strcmp(key, "kubectl.kubernetes.io/last-applied-configuration") != 0)
		metadata_offer(labels, name, value);
}

void metadata_offer_map(struct label_list *labels, const char *prefix, json_t *map)
{
	/* These come first, so that no crowd of others and no look-alike takes their place. */
	static const char *const vital[] = { "wick/profile", "wick/service-name",
					     "app.kubernetes.io/name" };
	for (size_t i = 0; i < ARRAY_LEN(vital); i++)
		if (json_object_get(map, vital[i]))
			offer_entry(labels, prefix, vital[i], metadata_text(map, vital[i]));
	void *entry = json_object_iter(map);
	for (size_t count = 0; entry && count < MAX_METADATA_ENTRIES; count++) {
		const char *key = json_object_iter_key(entry);
		if (strlen(key) <= MAX_KEY_LEN)
			offer_entry(labels, prefix, key, metadata_text(map, key));
		entry = json_object_iter_next(map, entry);
	}
}
