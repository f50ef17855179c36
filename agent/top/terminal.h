/* A full screen of lines, through ncurses, which is opened only here. */
#pragma once
#include <stdbool.h>

#include "base/cleanup.h"

/* Other keys are their bytes. */
enum key {
	PRESSED_NOTHING = -1,
	PRESSED_ESCAPE = 27,
};

enum named_key {
	PRESSED_UP = 0x1000,
	PRESSED_DOWN,
	PRESSED_LEFT,
	PRESSED_RIGHT,
	PRESSED_PAGE_UP,
	PRESSED_PAGE_DOWN,
	PRESSED_HOME,
	PRESSED_END,
	PRESSED_ENTER,
	PRESSED_BACKSPACE,
};

enum line_style {
	STYLE_PLAIN,
	STYLE_BOLD,
	STYLE_REVERSE
};

struct terminal;

/* Takes over standard input and output. NULL, with the reason logged, if it cannot. */
struct terminal *terminal_open(void);
/* Puts the terminal back as it was, and prints the messages that were held back. */
void terminal_free(struct terminal *terminal);
DEFINE_DROP(terminal)

/* Never waits. */
int terminal_read_key(struct terminal *terminal);
/* Starts a new picture, and returns how many lines it has room for. */
int terminal_begin(struct terminal *terminal);
/* @text must be printable. It is cut to the screen's width. */
void terminal_put(struct terminal *terminal, int row, enum line_style style, const char *text);
void terminal_show(struct terminal *terminal);
/* The latest line of the log; empty if there is none. Valid until the next call. */
const char *terminal_last_message(struct terminal *terminal);
