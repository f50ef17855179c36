/* What the relabel*.c files share. */
#pragma once
#include "labels/pattern.h"
#include "labels/relabel.h"

/* In the order of relabel_action_names. */
enum relabel_action {
	RELABEL_REPLACE,
	RELABEL_KEEP,
	RELABEL_DROP,
	RELABEL_KEEP_EQUAL,
	RELABEL_DROP_EQUAL,
	RELABEL_HASHMOD,
	RELABEL_LABEL_MAP,
	RELABEL_LABEL_DROP,
	RELABEL_LABEL_KEEP,
	RELABEL_LOWERCASE,
	RELABEL_UPPERCASE,
};

struct relabel_rule {
	enum relabel_action action;
	VEC(char *) sources;
	char *separator, *target, *replacement;
	struct pattern *pattern;
	uint64_t modulus;
};

struct relabel_rules {
	struct relabel_rule *items;
	size_t len, cap;
};
