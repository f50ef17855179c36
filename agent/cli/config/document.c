#include "cli/config/document.h"

#include <stdarg.h>
#include <yaml.h>

#include "base/cleanup.h"
#include "base/dynamic.h"
#include "base/intern.h"
#include "base/log.h"
#include "base/text.h"

#define MAX_DEPTH 16
/* Enough for any file without aliases. */
#define MAX_WEIGHT (4 * MIB)
#define NODE_WEIGHT 4

#define YAML_FUNCTIONS(F)                 \
	F(yaml_, parser_initialize)       \
	F(yaml_, parser_set_input_string) \
	F(yaml_, parser_parse)            \
	F(yaml_, parser_delete)           \
	F(yaml_, event_delete)

struct reader {
	struct {
		YAML_FUNCTIONS(DYNAMIC_POINTER)
	} yaml;
	struct document *document;
	const char *bytes;
	yaml_parser_t parser;
	yaml_event_t event;
	struct intern anchor_names;
	VEC(const struct node *) anchors; /* By the id of their name. */
	size_t weight;
};

int document_refuse(const struct document *document, unsigned line, const char *format, ...)
{
	char problem[768];
	va_list args;
	va_start(args, format);
	(void)vsnprintf(problem, sizeof(problem), format, args);
	va_end(args);
	char hint[96] = "";
	VEC_EACH(odd, &document->odd_lines)
		if (*odd == line || *odd + 1 == line)
			(void)snprintf(hint, sizeof(hint),
				       " (line %u has a no-break space; type a plain one)", *odd);
	return log_failure(-EINVAL, "%s:%u: %s%s", document->path, line, problem, hint);
}

static void find_odd_lines(struct document *document, const char *bytes, size_t len)
{
	unsigned line = 1;
	for (size_t i = 0; i + 1 < len; i++) {
		line += bytes[i] == '\n';
		if (memcmp(bytes + i, "\u00a0", 2) == 0)
			vec_push(&document->odd_lines, line);
	}
}

int document_expect(const struct document *document, const char *key, const struct node *node,
		    enum node_kind kind)
{
	static const char *const names[] = { "nothing", "one value", "a list", "a map" };
	static const char *const remedies[] = {
		[NODE_TEXT] = "put quotes around a value that starts with { or [",
		[NODE_LIST] = "start each item with a dash and a space",
		[NODE_MAP] = "write lines like `key: value`, with a space after the colon",
	};
	if (node->kind == kind)
		return 0;
	return document_refuse(document, node->line, "%s: %s must come here, not %s; %s", key,
			       names[kind], names[node->kind],
			       node->kind == NODE_NULL ? "fill it in or remove it"
						       : remedies[kind]);
}

static int refuse_encoding(const struct reader *reader)
{
	const yaml_parser_t *parser = &reader->parser;
	unsigned line = 1;
	for (size_t i = 0; i < parser->problem_offset; i++)
		line += reader->bytes[i] == '\n';
	return document_refuse(reader->document, line,
			       "%s; save the file as UTF-8, without control characters",
			       parser->problem);
}

static int refuse_syntax(const struct reader *reader)
{
	const yaml_parser_t *parser = &reader->parser;
	if (parser->error == YAML_READER_ERROR)
		return refuse_encoding(reader);
	const char *problem = parser->problem ? parser->problem : "the file cannot be read";
	const char *remedy = "check the indentation, and put single quotes around a value that "
			     "starts with a sign or holds `: `";
	if (strstr(problem, "tab") || strstr(problem, "cannot start any token"))
		remedy = "indent with spaces, not tabs, and quote a value that starts with a sign";
	else if (strstr(problem, "escape"))
		remedy = "put a value that has backslashes in single quotes";
	else if (parser->context && strstr(parser->context, "quoted"))
		remedy = "close the quote";
	char context[128] = "";
	if (parser->context)
		(void)snprintf(context, sizeof(context), " %s that starts in line %zu",
			       parser->context, parser->context_mark.line + 1);
	return document_refuse(reader->document, parser->problem_mark.line + 1,
			       "not YAML at column %zu: %s%s; %s", parser->problem_mark.column + 1,
			       problem, context, remedy);
}

static int advance(struct reader *reader)
{
	reader->yaml.event_delete(&reader->event);
	return reader->yaml.parser_parse(&reader->parser, &reader->event) ? 0
									  : refuse_syntax(reader);
}

static unsigned current_line(const struct reader *reader)
{
	return reader->event.start_mark.line + 1;
}

static bool is_among(const char *text, const char *const *words)
{
	while (*words && strcmp(*words, text) != 0)
		words++;
	return *words;
}

static int check_tag(const struct reader *reader, const char *tag)
{
	static const char standard[] = "tag:yaml.org,2002:";
	static const char *const known[] = { "str", "int", "float", "bool", "map", "seq", NULL };
	if (!tag || (text_starts_with(tag, standard) && is_among(tag + strlen(standard), known)))
		return 0;
	return document_refuse(reader->document, current_line(reader),
			       "tags are not supported; quote a value that starts with !");
}

static int read_scalar(struct reader *reader, struct node *node)
{
	static const char *const nulls[] = { "", "~", "null", "Null", "NULL", NULL };
	const char *text = (const char *)reader->event.data.scalar.value;
	if (strlen(text) != reader->event.data.scalar.length)
		return document_refuse(reader->document, node->line,
				       "a value holds the character NUL; remove it");
	node->text = must_strdup(text);
	node->is_plain = reader->event.data.scalar.plain_implicit;
	node->kind = node->is_plain && is_among(text, nulls) ? NODE_NULL : NODE_TEXT;
	reader->weight += strlen(text);
	return 0;
}

static bool is_merge_key(const struct node *key)
{
	return key->is_plain && strcmp(key->text, "<<") == 0;
}

static bool is_new(struct intern *keys, const char *key)
{
	uint32_t before = intern_count(keys);
	return intern_add(keys, key, strlen(key)) == before;
}

/* A map's own keys win over merged ones, and an earlier merged map over a later one. */
static int merge(const struct reader *reader, const struct node *source, struct intern *keys,
		 struct node *map)
{
	int err = document_expect(reader->document, "<<", source, NODE_MAP);
	for (size_t i = 0; !err && i < source->entries.len; i++)
		if (is_new(keys, source->entries.items[i].key->text))
			vec_push(&map->entries, source->entries.items[i]);
	return err;
}

static int resolve_keys(const struct reader *reader, struct node *map)
{
	CLEANUP(intern_drop) struct intern keys = { 0 };
	struct entry *merging = NULL;
	VEC_EACH(entry, &map->entries) {
		const struct node *key = entry->key;
		if (!key->text)
			return document_refuse(reader->document, key->line,
					       "a key must be a word; quote a value that starts "
					       "with { or [");
		uint32_t first = intern_add(&keys, key->text, strlen(key->text));
		if (map->entries.items + first != entry)
			return document_refuse(reader->document, key->line,
					       "%.100s: this key is in line %u too; keep one",
					       key->text, map->entries.items[first].key->line);
		if (is_merge_key(key))
			merging = entry;
	}
	if (!merging)
		return 0;
	const struct node *sources = merging->value;
	*merging = map->entries.items[--map->entries.len];
	if (sources->kind != NODE_LIST)
		return merge(reader, sources, &keys, map);
	VEC_EACH(source, &sources->entries)
		if (merge(reader, source->value, &keys, map))
			return -EINVAL;
	return 0;
}

static const struct node *read_node(struct reader *reader, unsigned depth);

static int read_entries(struct reader *reader, struct node *node, unsigned depth)
{
	if (depth == MAX_DEPTH)
		return document_refuse(reader->document, node->line,
				       "lists and maps nest more than %d deep; flatten them",
				       MAX_DEPTH);
	bool is_map = reader->event.type == YAML_MAPPING_START_EVENT;
	node->kind = is_map ? NODE_MAP : NODE_LIST;
	while (!advance(reader)) {
		if (reader->event.type == YAML_MAPPING_END_EVENT)
			return resolve_keys(reader, node);
		if (reader->event.type == YAML_SEQUENCE_END_EVENT)
			return 0;
		struct entry entry = { 0 };
		if (is_map && (!(entry.key = read_node(reader, depth + 1)) || advance(reader)))
			break;
		if (!(entry.value = read_node(reader, depth + 1)))
			break;
		vec_push(&node->entries, entry);
	}
	return -EINVAL;
}

static const struct node *follow_alias(struct reader *reader)
{
	const char *name = (const char *)reader->event.data.alias.anchor;
	uint32_t id;
	if (!intern_find(&reader->anchor_names, name, strlen(name), &id)) {
		document_refuse(reader->document, current_line(reader),
				"no anchor of this name ends before here; define it above, or "
				"quote a value that starts with *");
		return NULL;
	}
	reader->weight += reader->anchors.items[id]->weight;
	if (reader->weight <= MAX_WEIGHT)
		return reader->anchors.items[id];
	document_refuse(reader->document, current_line(reader),
			"the aliases expand to more than 4 MiB; use fewer");
	return NULL;
}

static void set_anchor(struct reader *reader, const char *name, const struct node *node)
{
	uint32_t id = intern_add(&reader->anchor_names, name, strlen(name));
	if (id == reader->anchors.len)
		vec_push(&reader->anchors, node);
	reader->anchors.items[id] = node;
}

/* Reads the node that the current event starts. NULL on failure. */
static const struct node *read_node(struct reader *reader, unsigned depth)
{
	const yaml_event_t *event = &reader->event;
	if (event->type == YAML_ALIAS_EVENT)
		return follow_alias(reader);
	/* The events that start a node all begin with these two members. */
	const char *name = (const char *)event->data.scalar.anchor;
	if (check_tag(reader, (const char *)event->data.scalar.tag))
		return NULL;
	CLEANUP(memory_drop) char *anchor = name ? must_strdup(name) : NULL;
	struct node *node = vec_push(&reader->document->nodes, NEW(struct node));
	node->line = current_line(reader);
	size_t weight_before = reader->weight;
	reader->weight += NODE_WEIGHT;
	if (event->type == YAML_SCALAR_EVENT ? read_scalar(reader, node)
					     : read_entries(reader, node, depth))
		return NULL;
	node->weight = reader->weight - weight_before;
	if (anchor)
		set_anchor(reader, anchor, node);
	return node;
}

/* Empty documents do not count: templates leave them behind. */
static int read_stream(struct reader *reader)
{
	struct document *document = reader->document;
	while (!advance(reader)) {
		if (reader->event.type == YAML_STREAM_END_EVENT)
			return 0;
		if (reader->event.type != YAML_DOCUMENT_START_EVENT)
			continue;
		unsigned line = current_line(reader);
		const struct node *root = advance(reader) ? NULL : read_node(reader, 0);
		if (!root)
			break;
		if (root->kind == NODE_NULL)
			continue;
		if (document->root)
			return document_refuse(document, line,
					       "a second document starts here; join the two and "
					       "remove the ---");
		document->root = root;
	}
	return -EINVAL;
}

int document_parse(struct document *document, const void *bytes, size_t len)
{
	static const char *const symbols[] = { YAML_FUNCTIONS(DYNAMIC_SYMBOL) };
	const struct dynamic_library libyaml = {
		.files = (const char *const[]){ "libyaml-0.so.2", NULL },
		.package = "libyaml-0-2",
		.purpose = "read the configuration",
		.symbols = symbols,
		.nr_symbols = ARRAY_LEN(symbols),
	};
	struct reader reader = { .document = document, .bytes = bytes };
	int err = dynamic_open(&libyaml, &reader.yaml);
	if (err)
		return err;
	if (!reader.yaml.parser_initialize(&reader.parser))
		return log_failure(-ENOMEM, "libyaml cannot start; check the limit on memory");
	reader.yaml.parser_set_input_string(&reader.parser, bytes, len);
	find_odd_lines(document, bytes, len);
	err = read_stream(&reader);
	reader.yaml.event_delete(&reader.event);
	reader.yaml.parser_delete(&reader.parser);
	intern_drop(&reader.anchor_names);
	vec_free(&reader.anchors);
	return err;
}

void document_drop(struct document *document)
{
	VEC_EACH(node, &document->nodes) {
		free((*node)->text);
		vec_free(&(*node)->entries);
		free(*node);
	}
	vec_free(&document->nodes);
	vec_free(&document->odd_lines);
}
