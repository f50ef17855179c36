#include "top/screen.h"

#include <limits.h>
#include <string.h>

#include "base/text.h"

#define LINES_ABOVE 3 /* The basis, the place and the table's heading. */
#define LINES_BELOW 3 /* The last message and the keys. */

static void edit_search(struct screen *screen, int key)
{
	char *search = browser_level(&screen->browser)->search;
	size_t len = strlen(search);
	if (key == PRESSED_ENTER || key == PRESSED_ESCAPE) {
		screen->is_searching = false;
		len = key == PRESSED_ENTER ? len : 0;
	} else if (key == PRESSED_BACKSPACE) {
		len = len ? text_valid_prefix(search, len - 1) : 0;
	} else if (key >= ' ' && key <= UCHAR_MAX && len + 1 < MAX_SEARCH) {
		search[len++] = (char)key;
	}
	search[len] = '\0';
}

static long rows_moved(const struct screen *screen, int key)
{
	switch (key) {
	case PRESSED_UP:
	case 'k':
		return -1;
	case PRESSED_DOWN:
	case 'j':
		return 1;
	case PRESSED_PAGE_UP:
		return -screen->nr_rows;
	case PRESSED_PAGE_DOWN:
		return screen->nr_rows;
	case PRESSED_HOME:
		return -INT_MAX;
	case PRESSED_END:
		return INT_MAX;
	default:
		return 0;
	}
}

static const char *grouping_of(int key)
{
	static const struct {
		char key;
		const char *by;
	} groupings[] = {
		{ 'f', "function" },   { 'p', LABEL_PROCESS }, { 's', LABEL_SERVICE },
		{ 't', LABEL_THREAD }, { 'm', "module" },      { 'l', "line" },
	};
	for (size_t i = 0; i < ARRAY_LEN(groupings); i++)
		if (groupings[i].key == key)
			return groupings[i].by;
	return NULL;
}

/* Whether the lines must be made again. */
static bool navigate(struct screen *screen, int key)
{
	struct browser *browser = &screen->browser;
	char *search = browser_level(browser)->search;
	if (grouping_of(key))
		browser_group_by(browser, grouping_of(key));
	else if (key == PRESSED_ENTER || key == PRESSED_RIGHT)
		browser_enter(browser);
	else if (key == PRESSED_ESCAPE && *search)
		*search = '\0';
	else if (key == PRESSED_ESCAPE || key == PRESSED_LEFT || key == PRESSED_BACKSPACE)
		browser_leave(browser);
	else if (key == 'c')
		browser->sort = browser->sort == SORT_FLAT ? SORT_CUMULATIVE : SORT_FLAT;
	else
		return false;
	return true;
}

enum screen_request screen_take_key(struct screen *screen, int key)
{
	if (rows_moved(screen, key) && (!screen->is_searching || key > UCHAR_MAX)) {
		browser_move(&screen->browser, rows_moved(screen, key));
	} else if (screen->is_searching) {
		edit_search(screen, key);
		browser_refresh(&screen->browser);
	} else if (key == 'q' || key == '\t') {
		return key == 'q' ? SCREEN_QUIT : SCREEN_NEXT_TYPE;
	} else if (navigate(screen, key)) {
		browser_refresh(&screen->browser);
	} else {
		screen->is_searching = key == '/';
		screen->is_paused ^= key == ' ';
	}
	return SCREEN_STAY;
}

static void draw_rows(struct screen *screen)
{
	const struct browser *browser = &screen->browser;
	size_t room = screen->nr_rows, cursor = MAX(browser->cursor, 1);
	size_t last_first = browser->lines.len > room ? browser->lines.len - room : 1;
	size_t first = MIN(MIN(screen->first_line, last_first), cursor);
	screen->first_line = first = MAX(first, cursor >= room ? cursor - room + 1 : 1);
	terminal_put(screen->terminal, LINES_ABOVE - 1, STYLE_BOLD, browser->lines.items[0].text);
	for (size_t at = first; at < MIN(first + room, browser->lines.len); at++) {
		const struct browser_line *line = &browser->lines.items[at];
		enum line_style style = line->name ? STYLE_PLAIN : STYLE_BOLD;
		terminal_put(screen->terminal, LINES_ABOVE + (int)(at - first),
			     at == browser->cursor ? STYLE_REVERSE : style, line->text);
	}
}

static void describe_keys(const struct screen *screen, struct buffer *out)
{
	char search[4 * MAX_SEARCH + 1];
	text_printable(search, sizeof(search), browser_level(&screen->browser)->search);
	if (screen->is_searching || *search)
		buffer_format(out, "/%s%s  Esc clears", search,
			      screen->is_searching ? "_  Enter keeps" : "");
	else
		buffer_format(out, "q quit  Enter in  Esc out  c sort  / find  Space pause%s",
			      screen->has_several_types ? "  Tab type" : "");
}

void screen_draw(struct screen *screen, const char *remark)
{
	struct terminal *terminal = screen->terminal;
	int height = terminal_begin(terminal);
	screen->nr_rows = MAX(height - LINES_ABOVE - LINES_BELOW, 1);
	CLEANUP(buffer_drop) struct buffer text = { 0 };
	buffer_format(&text, "%s%s%s", screen->is_paused ? "PAUSED  " : "",
		      screen->browser.basis.data, remark);
	terminal_put(terminal, 0, STYLE_BOLD, text.data);
	terminal_put(terminal, 1, STYLE_PLAIN, screen->browser.place.data);
	draw_rows(screen);
	if (height > LINES_ABOVE + LINES_BELOW) {
		buffer_truncate(&text, 0);
		describe_keys(screen, &text);
		terminal_put(terminal, height - 3, STYLE_PLAIN, terminal_last_message(terminal));
		terminal_put(terminal, height - 2, STYLE_REVERSE,
			     "f functions  p processes  s services  t threads  m modules  l lines");
		terminal_put(terminal, height - 1, STYLE_REVERSE, text.data);
	}
	terminal_show(terminal);
}
