/* A selector; after a NUL, the value of the label a. */
#include <string.h>

#include "base/log.h"
#include "fuzz.h"
#include "labels/selector.h"

FUZZ(data, size)
{
	log_set_level(LOG_LEVEL_ERROR);
	CLEANUP(buffer_drop) struct buffer text = { 0 };
	buffer_append(&text, data, size);
	CLEANUP(buffer_drop) struct buffer problem = { 0 };
	CLEANUP(selector_drop) struct selector *selector = NULL;
	int err = selector_parse(text.data, &selector, &problem);
	require(err ? problem.len && !selector : !problem.len && selector);
	CLEANUP(label_list_drop) struct label_list labels = { 0 };
	label_list_set(&labels, "a", text.data + MIN(strlen(text.data) + 1, size));
	selector_matches(selector, &labels);
	return 0;
}
