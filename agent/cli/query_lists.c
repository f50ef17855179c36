#include "cli/query_lists.h"

#include <jansson.h>

#include "base/file.h"
#include "base/log.h"
#include "base/moment.h"
#include "base/text.h"
#include "view/json.h"

#define MAX_SUGGESTED 12

static void append_printable(struct buffer *out, const char *text)
{
	char printable[4 * PROFILE_MAX_STRING + 1];
	buffer_append_text(out, text_printable(printable, sizeof(printable), text));
}

static int print(const struct buffer *text)
{
	int err = file_write_all(STDOUT_FILENO, text->data, text->len);
	return err ? log_failure(EXIT_FAILURE, "cannot write the list: %s", strerror(-err)) : 0;
}

static int print_json(json_t *list)
{
	CLEANUP(buffer_drop) struct buffer text = { 0 };
	append_json(&text, list, JSON_INDENT(1) | JSON_ENSURE_ASCII);
	buffer_append_text(&text, "\n");
	return print(&text);
}

static json_t *type_as_json(const struct store_type *type)
{
	json_t *values = json_array();
	for (unsigned i = 0; i < type->nr_sample_types; i++)
		json_array_append_new(values,
				      json_pack("{ss ss}", "type", type->sample_types[i].type,
						"unit", type->sample_types[i].unit));
	return json_pack("{ss ss ss so}", "name", type->name, "start",
			 format_moment_exactly(type->start_ns).text, "end",
			 format_moment_exactly(type->end_ns).text, "sample_types", values);
}

int query_print_types(const struct store_types *types, bool as_json)
{
	if (as_json) {
		json_t *list = json_array();
		VEC_EACH(type, types)
			json_array_append_new(list, type_as_json(type));
		return print_json(list);
	}
	CLEANUP(buffer_drop) struct buffer text = { 0 };
	buffer_format(&text, "%-19s  %-19s  type (sample types)\n", "from", "to");
	VEC_EACH(type, types) {
		buffer_format(&text, "%s  %s  ", format_moment(type->start_ns).text,
			      format_moment(type->end_ns).text);
		append_printable(&text, type->name);
		for (unsigned i = 0; i < type->nr_sample_types; i++) {
			buffer_append_text(&text, i ? ", " : " (");
			append_printable(&text, type->sample_types[i].type);
		}
		buffer_append_text(&text, ")\n");
	}
	return print(&text);
}

static int list_names(struct store *store, const struct store_query *query, const char *label,
		      struct store_names *out)
{
	CLEANUP(buffer_drop) struct buffer problem = { 0 };
	int err = label ? store_list_values(store, query, label, out, &problem)
			: store_list_labels(store, query, out, &problem);
	return err ? log_failure(err, "%s", problem.data) : 0;
}

static void append_some(struct buffer *out, const struct store_names *names, const char *quote)
{
	for (size_t i = 0; i < MIN(names->len, MAX_SUGGESTED); i++)
		buffer_format(out, "%s%s%.64s%s", i ? ", " : "", quote, names->items[i].text,
			      quote);
	if (names->len > MAX_SUGGESTED)
		buffer_format(out, " and %zu%s more", names->len - MAX_SUGGESTED,
			      names->is_cut ? " or" : "");
}

static void append_values_of(struct store *store, const struct store_query *query,
			     const char *label, struct buffer *out)
{
	CLEANUP(store_names_drop) struct store_names names = { 0 };
	if (list_names(store, query, label, &names))
		return;
	if (names.len) {
		buffer_format(out, "; %s is ", label);
		append_some(out, &names, "\"");
	} else if (!list_names(store, query, NULL, &names)) {
		buffer_format(out, "; there is no label %s, only ", label);
		append_some(out, &names, "");
	}
}

int query_explain_no_label(struct store *store, const struct store_query *query, const char *label)
{
	CLEANUP(store_names_drop) struct store_names labels = { 0 };
	if (list_names(store, query, NULL, &labels))
		return EXIT_FAILURE;
	if (!labels.len)
		return query_explain_no_match(store, query);
	CLEANUP(buffer_drop) struct buffer text = { 0 };
	append_some(&text, &labels, "");
	return log_failure(EXIT_FAILURE, "those samples have no label %s, only %s", label,
			   text.data);
}

int query_print_names(struct store *store, const struct store_query *query, const char *label,
		      bool as_json)
{
	CLEANUP(store_names_drop) struct store_names names = { 0 };
	if (list_names(store, query, label, &names))
		return EXIT_FAILURE;
	if (!names.len)
		return query_explain_no_label(store, query, label);
	CLEANUP(buffer_drop) struct buffer text = { 0 };
	if (names.is_cut)
		log_warning("only the first %d are listed; choose a shorter range, or give --match",
			    STORE_MAX_NAMES);
	if (as_json) {
		json_t *list = json_array();
		VEC_EACH(name, &names)
			json_array_append_new(list, json_pack("{ss sf}", "name", name->text,
							      "percent", 100 * name->share));
		return print_json(list);
	}
	buffer_append_text(&text, "  share  ");
	append_printable(&text, label ? label : "label");
	VEC_EACH(name, &names) {
		buffer_format(&text, "\n%6.2f%%  ", 100 * name->share);
		append_printable(&text, name->text);
	}
	buffer_append_text(&text, "\n");
	return print(&text);
}

static int explain_empty_range(struct store *store, const struct store_query *query)
{
	CLEANUP(store_types_drop) struct store_types types = { 0 };
	CLEANUP(buffer_drop) struct buffer text = { 0 };
	if (store_list_types(store, &types, &text))
		return log_failure(EXIT_FAILURE, "%s", text.data);
	buffer_format(&text, "the history has no %s samples", query->type);
	if (query->since_ns)
		buffer_format(&text, " since %s", format_moment(query->since_ns).text);
	if (query->until_ns)
		buffer_format(&text, " until %s", format_moment(query->until_ns).text);
	VEC_EACH(type, &types)
		buffer_format(&text, "%s %s profiles from %s to %s",
			      type == types.items ? "; it has" : ",", type->name,
			      format_moment(type->start_ns).text, format_moment(type->end_ns).text);
	return log_failure(EXIT_FAILURE, "%s", text.data);
}

static bool was_asked_before(const struct selector *selector, size_t index)
{
	for (size_t i = 0; i < index; i++)
		if (strcmp(selector_label(selector, i), selector_label(selector, index)) == 0)
			return true;
	return false;
}

int query_explain_no_match(struct store *store, const struct store_query *query)
{
	struct store_query all = *query;
	all.selector = NULL;
	CLEANUP(store_names_drop) struct store_names labels = { 0 };
	if (list_names(store, &all, NULL, &labels))
		return EXIT_FAILURE;
	if (!labels.len || !query->selector)
		return explain_empty_range(store, query);
	CLEANUP(buffer_drop) struct buffer text = { 0 };
	buffer_format(&text, "--match: no %s sample of that time matches", query->type);
	for (size_t i = 0; selector_label(query->selector, i); i++)
		if (!was_asked_before(query->selector, i))
			append_values_of(store, &all, selector_label(query->selector, i), &text);
	return log_failure(EXIT_FAILURE, "%s", text.data);
}
