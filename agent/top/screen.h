/* The keys and the layout of `top`. */
#pragma once
#include "top/browser.h"
#include "top/terminal.h"

struct screen {
	struct terminal *terminal;
	struct browser browser;
	size_t first_line; /* The first one shown below the heading. */
	int nr_rows;
	bool is_paused, is_searching, has_several_types;
};

enum screen_request {
	SCREEN_STAY,
	SCREEN_QUIT,
	SCREEN_NEXT_TYPE
};

enum screen_request screen_take_key(struct screen *screen, int key);
/* @remark follows the heading. */
void screen_draw(struct screen *screen, const char *remark);
