#include "context/entries.h"

#include <ctype.h>
#include <inttypes.h>

#include "base/cleanup.h"
#include "base/cursor.h"
#include "base/text.h"
#include "base/units.h"
#include "profile/profile.h"

#define MAX_NAME 100

static struct cursor part_of(const struct context *context, size_t start, size_t end)
{
	struct cursor bytes = cursor_over(context->bytes, MIN(context->size, end));
	cursor_seek(&bytes, start);
	return bytes;
}

static struct cursor attributes_of(const struct context *context)
{
	return part_of(context, sizeof(struct thread_context_head), context->record_size);
}

/* False at the end, which may come in the middle of an entry. */
static bool next_attribute(struct cursor *attributes, uint8_t *index, struct cursor *value)
{
	*index = cursor_u8(attributes);
	*value = cursor_slice(attributes, cursor_u8(attributes));
	return !attributes->failed;
}

/* NULL past the last. */
static const char *key_at(const struct buffer *keys, unsigned index)
{
	struct cursor list = cursor_over(keys->data, keys->len);
	const char *key = cursor_string(&list);
	while (index-- && !list.failed)
		key = cursor_string(&list);
	return list.failed ? NULL : key;
}

bool context_lacks_keys(const struct context *context, const struct buffer *keys)
{
	struct cursor attributes = attributes_of(context), value;
	for (uint8_t index; next_attribute(&attributes, &index, &value);)
		if (!key_at(keys, index))
			return true;
	return false;
}

void context_label_name(const char *key, size_t len, struct buffer *out)
{
	buffer_append_text(out, len && !isalpha((uint8_t)*key) ? "key_" : "");
	for (size_t i = 0; i < MIN(len, MAX_NAME); i++)
		buffer_append(out, isalnum((uint8_t)key[i]) ? &key[i] : "_", 1);
}

static bool is_key(struct cursor key, const char *text)
{
	return key.len == strlen(text) && memcmp(key.data, text, key.len) == 0;
}

static void set_label(struct label_list *labels, struct cursor key, struct cursor value)
{
	if (!key.len)
		return;
	CLEANUP(buffer_drop) struct buffer name = { 0 };
	CLEANUP(buffer_drop) struct buffer text = { 0 };
	context_label_name((const char *)key.data, key.len, &name);
	buffer_append_text(&text, "");
	text_append_valid(&text, (const char *)value.data, value.len);
	/* Datadog's tracer writes the span's id in decimal. */
	uint64_t number;
	if (is_key(key, "span id") && !parse_count(text.data, &number)) {
		buffer_truncate(&text, 0);
		buffer_format(&text, "%016" PRIx64, number);
	}
	if (label_is_request_id(name.data) && request_id_is_well_formed(name.data, text.data))
		for (char *digit = text.data; *digit; digit++)
			*digit = (char)tolower(*digit);
	label_list_set(labels, name.data, text.data);
}

static void set_id(struct label_list *labels, const char *name, const uint8_t *id, size_t len)
{
	char text[33];
	if (request_id_is_well_formed(name, text_hex(text, id, len)))
		label_list_set(labels, name, text);
}

void context_labels(const struct context *context, const struct buffer *keys,
		    struct label_list *out)
{
	for (struct cursor pairs = part_of(context, context->record_size, context->size);;) {
		uint8_t key_len = cursor_u8(&pairs), value_len = cursor_u8(&pairs);
		struct cursor key = cursor_slice(&pairs, key_len);
		struct cursor value = cursor_slice(&pairs, value_len);
		if (pairs.failed)
			break;
		set_label(out, key, value);
	}
	struct cursor record = part_of(context, 0, context->record_size);
	const struct thread_context_head *head = (const void *)cursor_take(&record, sizeof(*head));
	if (!head)
		return;
	struct cursor attributes = attributes_of(context), value;
	for (uint8_t index; next_attribute(&attributes, &index, &value);) {
		const char *key = key_at(keys, index) ?: "";
		set_label(out, cursor_over(key, strlen(key)), value);
	}
	set_id(out, LABEL_TRACE_ID, head->trace_id, sizeof(head->trace_id));
	set_id(out, LABEL_SPAN_ID, head->span_id, sizeof(head->span_id));
}
