/* What `top` shows and where its user is in it. It knows nothing of terminals. */
#pragma once
#include "top/recent.h"
#include "view/view.h"

#define MAX_SEARCH 64

/* One step of drilling down. It owns its texts. */
struct browser_level {
	const char *by;	   /* Borrowed: as --by takes it. */
	char *key, *value; /* If set, only the samples with this label. */
	char *function;	   /* If set, its callers and callees. */
	bool is_kernel;
	/* The cursor follows a row as the order changes; at first it stays on top. */
	char *chosen;
	bool chosen_is_kernel;
	unsigned chosen_section;
	char search[MAX_SEARCH];
};

struct browser_line {
	char *text;
	char *name; /* NULL for a heading. */
	bool is_kernel;
	unsigned section;
};

struct browser {
	const struct recent *recent;
	enum sort_order sort;
	VEC(struct browser_level) levels;
	/* As of the last browser_refresh(). */
	struct buffer basis, place;
	VEC(struct browser_line) lines; /* The first is a heading. */
	size_t cursor;			/* Zero if there is no row. */
};

/* Leaves all levels for a table by @by. Like the two that follow, it needs a refresh to show. */
void browser_group_by(struct browser *browser, const char *by);
void browser_enter(struct browser *browser);
void browser_leave(struct browser *browser);

void browser_refresh(struct browser *browser);
void browser_move(struct browser *browser, long rows);
void browser_drop(struct browser *browser);

static inline struct browser_level *browser_level(const struct browser *browser)
{
	return &browser->levels.items[browser->levels.len - 1];
}
