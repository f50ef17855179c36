/* The values that the file, the environment and the command line give to flags, and which win. */
#pragma once
#include "cli/config/keys.h"

/* A later one wins. */
enum source {
	FROM_FILE,
	FROM_ENVIRONMENT,
	FROM_COMMAND_LINE,
};

#define MAX_VALUES_OF_A_KEY 1024

struct assignment {
	enum source source;
	char *flag;
	char *text;   /* NULL keeps the default, and still wins over earlier sources. */
	char *origin; /* "wick.yaml:3: pyroscope.url", "WICK_INTERVAL" or "--interval" */
};

/* All zeros is an empty list. It owns its strings. */
struct assignments {
	struct assignment *items;
	size_t len, cap;
};

/* Both copy the strings. */
void assignments_add(struct assignments *list, enum source source, const char *flag,
		     const char *text, const char *origin);
void assignments_append(struct assignments *list, const struct assignments *more);
void assignments_drop(struct assignments *list);

/*
 * Adds a value as a file or a variable spells it, where a switch is true or false, which also
 * stand for on and off. On failure it has logged why.
 */
int assignments_add_spelled(struct assignments *list, enum source source, const struct key *key,
			    const char *text, const char *origin);

/* The last one of the winning source; NULL if there is none. */
const struct assignment *assignments_winner(const struct assignments *list, const char *flag);
/* Whether the same texts win in both. */
bool assignments_agree(const struct assignments *a, const struct assignments *b, const char *flag);

/*
 * Runs the setters, whose fields then borrow from @list. Only the sources up to @last count: of
 * those the last that sets a flag supplies all its values, except that maps merge by name. On
 * failure it has logged where and why.
 */
int assignments_apply(const struct assignments *list, enum source last, const struct keys *keys);
