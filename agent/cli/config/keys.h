/* What each flag is called in the file and in the environment, and which values it takes there. */
#pragma once
#include "cli/options.h"

enum key_shape {
	KEY_SWITCH, /* The flag takes no value. */
	KEY_SINGLE,
	KEY_LIST, /* Its help says "repeatable", or its value ends in "...". */
	KEY_MAP,  /* Its value is KEY=VALUE. The key is then in the plural. */
};

struct key {
	const struct flag *flag;
	void *field;
	const char *section; /* Or NULL. */
	enum key_shape shape;
	char *path; /* "data_dir", "pyroscope.url" */
};

struct keys {
	struct key *items;
	size_t len, cap;
};

/* Borrows the flags and the settings of @groups. */
struct keys keys_of(const struct flag_group *groups);
void keys_drop(struct keys *keys);

/* By the flag's name; NULL if there is none. */
const struct key *keys_find(const struct keys *keys, const char *flag);
