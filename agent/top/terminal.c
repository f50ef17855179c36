#include "top/terminal.h"

#define NCURSES_NOMACROS
#include <curses.h>
#include <fcntl.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <wchar.h>

#include "base/alloc.h"
#include "base/dynamic.h"
#include "base/file.h"
#include "base/log.h"

#define ESCAPE_DELAY_MS 25
#define MAX_HELD_MESSAGES MIB

#define CURSES_FUNCTIONS(F) \
	F(, newterm)        \
	F(, endwin)         \
	F(, delscreen)      \
	F(, tigetstr)       \
	F(, cbreak)         \
	F(, noecho)         \
	F(, curs_set)       \
	F(, set_escdelay)   \
	F(, newwin)         \
	F(, keypad)         \
	F(, nodelay)        \
	F(, wgetch)         \
	F(, resizeterm)     \
	F(, getmaxx)        \
	F(, getmaxy)        \
	F(, werase)         \
	F(, wmove)          \
	F(, wattrset)       \
	F(, waddnstr)       \
	F(, wrefresh)

struct terminal {
	struct {
		CURSES_FUNCTIONS(DYNAMIC_POINTER)
	} curses;
	SCREEN *screen;
	WINDOW *window;
	int messages, real_stderr; /* -1 unless the log is held back. */
	char last_message[512];
};

static int open_curses(struct terminal *terminal)
{
	static const char *const symbols[] = { CURSES_FUNCTIONS(DYNAMIC_SYMBOL) };
	const struct dynamic_library ncurses = {
		.files = (const char *const[]){ "libncursesw.so.6", NULL },
		.package = "libncursesw6",
		.purpose = "draw on the terminal",
		.symbols = symbols,
		.nr_symbols = ARRAY_LEN(symbols),
	};
	return dynamic_open(&ncurses, &terminal->curses);
}

/* A line of the log would scroll the picture away. */
static void hold_messages(struct terminal *terminal)
{
	if (!isatty(STDERR_FILENO))
		return;
	terminal->real_stderr = fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, 0);
	terminal->messages = memfd_create("wick-messages", MFD_CLOEXEC);
	if (terminal->real_stderr >= 0 && terminal->messages >= 0)
		dup2(terminal->messages, STDERR_FILENO);
}

static void release_messages(struct terminal *terminal)
{
	CLEANUP(buffer_drop) struct buffer held = { 0 };
	if (terminal->real_stderr >= 0)
		dup2(terminal->real_stderr, STDERR_FILENO);
	if (terminal->messages >= 0 && !lseek(terminal->messages, 0, SEEK_SET))
		file_read_fd(terminal->messages, 2 * MAX_HELD_MESSAGES, &held);
	file_write_all(STDERR_FILENO, held.data, held.len);
	fd_drop(&terminal->messages);
	fd_drop(&terminal->real_stderr);
}

const char *terminal_last_message(struct terminal *terminal)
{
	char *text = terminal->last_message;
	off_t end = terminal->messages < 0 ? 0 : lseek(terminal->messages, 0, SEEK_CUR);
	if (end <= 0)
		return text;
	off_t start = MAX(end - (off_t)sizeof(terminal->last_message), 0);
	text[MAX(pread(terminal->messages, text, end - 1 - start, start), 0)] = '\0';
	const char *line = strrchr(text, '\n');
	if (line)
		memmove(text, line + 1, strlen(line));
	if (end > (off_t)MAX_HELD_MESSAGES && !ftruncate(terminal->messages, 0))
		lseek(terminal->messages, 0, SEEK_SET);
	return text;
}

struct terminal *terminal_open(void)
{
	CLEANUP(terminal_drop) struct terminal *terminal = NEW(struct terminal);
	terminal->messages = terminal->real_stderr = -1;
	if (open_curses(terminal))
		return NULL;
	terminal->screen = terminal->curses.newterm(NULL, stdout, stdin);
	if (terminal->screen && terminal->curses.tigetstr("cup"))
		terminal->window = terminal->curses.newwin(0, 0, 0, 0);
	if (!terminal->window) {
		terminal_free(MOVE(terminal));
		log_warning(
			"a terminal of type \"%s\" is not known or cannot move its cursor, so this is plain text; try TERM=xterm",
			getenv("TERM") ?: "");
		return NULL;
	}
	terminal->curses.cbreak();
	terminal->curses.noecho();
	terminal->curses.curs_set(0);
	terminal->curses.set_escdelay(ESCAPE_DELAY_MS);
	terminal->curses.keypad(terminal->window, true);
	terminal->curses.nodelay(terminal->window, true);
	hold_messages(terminal);
	return MOVE(terminal);
}

void terminal_free(struct terminal *terminal)
{
	if (!terminal)
		return;
	if (terminal->screen) {
		terminal->curses.endwin();
		terminal->curses.delscreen(terminal->screen);
	}
	release_messages(terminal);
	free(terminal);
}

int terminal_read_key(struct terminal *terminal)
{
	static const int meanings[][2] = {
		{ ERR, PRESSED_NOTHING },	  { KEY_UP, PRESSED_UP },
		{ KEY_DOWN, PRESSED_DOWN },	  { KEY_LEFT, PRESSED_LEFT },
		{ KEY_RIGHT, PRESSED_RIGHT },	  { KEY_PPAGE, PRESSED_PAGE_UP },
		{ KEY_NPAGE, PRESSED_PAGE_DOWN }, { KEY_HOME, PRESSED_HOME },
		{ KEY_END, PRESSED_END },	  { KEY_ENTER, PRESSED_ENTER },
		{ '\n', PRESSED_ENTER },	  { KEY_BACKSPACE, PRESSED_BACKSPACE },
		{ '\b', PRESSED_BACKSPACE },	  { '\x7f', PRESSED_BACKSPACE },
	};
	int key = terminal->curses.wgetch(terminal->window);
	for (size_t i = 0; i < ARRAY_LEN(meanings); i++)
		if (meanings[i][0] == key)
			return meanings[i][1];
	return key;
}

int terminal_begin(struct terminal *terminal)
{
	struct winsize size;
	WINDOW *window = terminal->window;
	if (!ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) && size.ws_row && size.ws_col &&
	    (size.ws_row != terminal->curses.getmaxy(window) ||
	     size.ws_col != terminal->curses.getmaxx(window)))
		terminal->curses.resizeterm(size.ws_row, size.ws_col);
	terminal->curses.werase(window);
	return terminal->curses.getmaxy(window);
}

void terminal_put(struct terminal *terminal, int row, enum line_style style, const char *text)
{
	static const int attributes[] = { A_NORMAL, A_BOLD, A_REVERSE };
	WINDOW *window = terminal->window;
	if (terminal->curses.wmove(window, row, 0) == ERR)
		return;
	terminal->curses.wattrset(window, attributes[style]);
	int room = terminal->curses.getmaxx(window);
	while (*text) {
		wchar_t character;
		int len = (int)mbrtowc(&character, text, strnlen(text, 4), &(mbstate_t){ 0 });
		int width = len > 0 ? wcwidth(character) : -1;
		if (abs(width) > room)
			break;
		terminal->curses.waddnstr(window, width < 0 ? "?" : text, width < 0 ? 1 : len);
		room -= abs(width);
		text += MAX(len, 1);
	}
	while (style == STYLE_REVERSE && room-- > 0)
		terminal->curses.waddnstr(window, " ", 1);
}

void terminal_show(struct terminal *terminal)
{
	terminal->curses.wrefresh(terminal->window);
}
