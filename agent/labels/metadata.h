/* Turns what runtimes and the Kubernetes API say into labels. All of it is text from outside. */
#pragma once
#include <jansson.h>

#include "labels/list.h"

#define MAX_METADATA_VALUE 1024
#define MAX_METADATA_ENTRIES 256
/* A value costs up to 250 bytes once parsed, however few it took as text. */
#define MAX_JSON_VALUES 65536

/* -EBADMSG if malformed, -EFBIG past MAX_JSON_VALUES. It never quotes @text. */
int metadata_parse(const char *text, size_t len, json_t **ret);

static inline void json_drop(json_t **owner)
{
	json_decref(*owner);
}

/* Empty unless @object, which may be NULL, has a string under @key. */
const char *metadata_text(const json_t *object, const char *key);

/* Does nothing if @value is empty or too long, or if the label is set: the first source wins. */
void metadata_offer(struct label_list *labels, const char *name, const char *value);
/* Offers image and image_tag from a reference such as "registry:5000/team/api:1.2@sha256:...". */
void metadata_offer_image(struct label_list *labels, const char *reference);
/* Offers PREFIX_KEY and PREFIXpresent_KEY for the strings in @map, as Prometheus names them. */
void metadata_offer_map(struct label_list *labels, const char *prefix, json_t *map);
