/* What the timeline shares with the lists of names. */
#pragma once
#include "store/scan.h"

/*
 * The values of @label, or with NULL the labels, by their share of the scan's sample type number
 * @type. With @lists_absent, samples that lack the label count under an empty name.
 */
int names_collect(struct scan *scan, const char *label, unsigned type, bool lists_absent,
		  struct store_names *out);
