/* What `wick query` says about the history itself. Each returns an exit status, and logs a failure.
 */
#pragma once
#include "store/store.h"

int query_print_types(const struct store_types *types, bool as_json);
/* The values of @label, or with NULL the labels. */
int query_print_names(struct store *store, const struct store_query *query, const char *label,
		      bool as_json);

/* For a query that found nothing: says what there is instead, and fails. */
int query_explain_no_match(struct store *store, const struct store_query *query);
int query_explain_no_label(struct store *store, const struct store_query *query, const char *label);
