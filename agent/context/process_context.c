#include "context/process_context.h"

#include <errno.h>
#include <process_context.pb-c.h>

#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/text.h"
#include "bpf/context/layout.h"

#define SIGNATURE "OTEL_CTX"
#define VERSION 2
#define MAX_PAYLOAD (256 * KIB)
#define MAX_KEYS 256
#define MAX_ATTEMPTS 3
/* What an SDK says when it was given no name. */
#define NO_SERVICE "unknown_service"

struct header {
	char signature[8];
	uint32_t version, payload_size;
	uint64_t published_ns, payload;
};

bool process_context_is_named(const char *path)
{
	return text_starts_with(path, "/memfd:" SIGNATURE) ||
	       text_starts_with(path, "[anon_shmem:" SIGNATURE "]") ||
	       text_starts_with(path, "[anon:" SIGNATURE "]");
}

static const Published__Value *find(Published__KeyValue *const *pairs, size_t count,
				    const char *key)
{
	static const Published__Value none = PUBLISHED__VALUE__INIT;
	for (size_t i = 0; i < count; i++)
		if (strcmp(pairs[i]->key, key) == 0 && pairs[i]->value)
			return pairs[i]->value;
	return &none;
}

static void take_service(const Published__Resource *resource, struct process_context *out)
{
	const char *name = find(resource->attributes, resource->n_attributes, "service.name")->text;
	if (!*name || strlen(name) > MAX_CONTEXT_TEXT || text_starts_with(name, NO_SERVICE))
		return;
	struct buffer valid = { 0 };
	text_append_valid(&valid, name, strlen(name));
	out->service = valid.data;
}

int process_context_parse(const void *payload, size_t len, struct process_context *out)
{
	Published__ProcessContext *wire = published__process_context__unpack(NULL, len, payload);
	if (!wire)
		return -EBADMSG;
	if (wire->resource)
		take_service(wire->resource, out);
	const char *schema =
		find(wire->attributes, wire->n_attributes, "threadlocal.schema_version")->text;
	out->has_other_schema =
		*schema && strcmp(schema, "tls_v1") != 0 && strcmp(schema, "tlsdesc_v1_dev") != 0;
	const Published__List *keys =
		find(wire->attributes, wire->n_attributes, "threadlocal.attribute_key_map")->list;
	for (size_t i = 0; keys && i < MIN(keys->n_items, MAX_KEYS); i++) {
		const char *key = keys->items[i]->text;
		key = strlen(key) > MAX_CONTEXT_TEXT ? "" : key;
		buffer_append(&out->keys, key, strlen(key) + 1);
	}
	published__process_context__free_unpacked(wire, NULL);
	return 0;
}

static uint64_t read_time(struct target_memory *memory, uint64_t address)
{
	__atomic_thread_fence(__ATOMIC_SEQ_CST);
	uint64_t time_ns = memory_u64(memory, address + offsetof(struct header, published_ns));
	__atomic_thread_fence(__ATOMIC_SEQ_CST);
	return time_ns;
}

int process_context_read(struct target_memory *memory, uint64_t address,
			 struct process_context *out)
{
	for (int attempt = 0; attempt < MAX_ATTEMPTS; attempt++) {
		uint64_t published_ns = read_time(memory, address);
		struct header header;
		if (!published_ns || !memory_read(memory, address, &header, sizeof(header)))
			continue;
		if (memcmp(header.signature, SIGNATURE, sizeof(header.signature)) != 0 ||
		    header.version != VERSION || header.payload_size > MAX_PAYLOAD)
			return -EBADMSG;
		CLEANUP(memory_drop) void *payload = must_calloc(header.payload_size + 1, 1);
		bool is_read = memory_read(memory, header.payload, payload, header.payload_size);
		if (read_time(memory, address) == published_ns)
			return is_read ? process_context_parse(payload, header.payload_size, out)
				       : -EBADMSG;
	}
	return -EAGAIN;
}

void process_context_drop(struct process_context *context)
{
	free(MOVE(context->service));
	buffer_drop(&context->keys);
}
