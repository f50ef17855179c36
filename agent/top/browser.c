#include "top/browser.h"

#include <string.h>

#include "base/text.h"
#include "view/calls.h"
#include "view/grouping.h"
#include "view/table.h"
#include "view/values.h"

#define MAX_LEVELS 64
#define MAX_LINES 2000

static void level_drop(struct browser_level *level)
{
	free(level->key);
	free(level->value);
	free(level->function);
	free(level->chosen);
}

static void clear_levels(struct browser *browser)
{
	VEC_EACH(level, &browser->levels)
		level_drop(level);
	browser->levels.len = 0;
}

static void clear_lines(struct browser *browser)
{
	VEC_EACH(line, &browser->lines) {
		free(line->text);
		free(line->name);
	}
	browser->lines.len = browser->cursor = 0;
}

void browser_drop(struct browser *browser)
{
	clear_levels(browser);
	clear_lines(browser);
	vec_free(&browser->levels);
	vec_free(&browser->lines);
	buffer_drop(&browser->basis);
	buffer_drop(&browser->place);
}

void browser_group_by(struct browser *browser, const char *by)
{
	clear_levels(browser);
	vec_push(&browser->levels, { by });
}

static char *copy_or_null(const char *text)
{
	return text ? must_strdup(text) : NULL;
}

void browser_enter(struct browser *browser)
{
	if (!browser->cursor)
		return;
	browser_move(browser, 0);
	const struct browser_line *line = &browser->lines.items[browser->cursor];
	struct browser_level *from = browser_level(browser), to = { "function" };
	if (grouping_is_label(from->by)) {
		to.key = must_strdup(from->by);
		to.value = must_strdup(strcmp(line->name, NO_LABEL_VALUE) == 0 ? "" : line->name);
	} else {
		to = (struct browser_level){ from->by, copy_or_null(from->key),
					     copy_or_null(from->value), must_strdup(line->name),
					     line->is_kernel };
	}
	if (browser->levels.len == MAX_LEVELS)
		browser_leave(browser);
	vec_push(&browser->levels, to);
}

void browser_leave(struct browser *browser)
{
	if (browser->levels.len > 1)
		level_drop(&browser->levels.items[--browser->levels.len]);
}

void browser_move(struct browser *browser, long rows)
{
	if (!browser->cursor)
		return;
	long step = rows < 0 ? -1 : 1;
	for (size_t at = browser->cursor + step; rows && at && at < browser->lines.len;
	     at += step) {
		if (browser->lines.items[at].name) {
			browser->cursor = at;
			rows -= step;
		}
	}
	const struct browser_line *line = &browser->lines.items[browser->cursor];
	struct browser_level *level = browser_level(browser);
	free(level->chosen);
	level->chosen = must_strdup(line->name);
	level->chosen_is_kernel = line->is_kernel;
	level->chosen_section = line->section;
}

/* Takes @numbers. A heading starts a section. */
static void add_line(struct browser *browser, char *numbers, const char *name,
		     const struct cost_row *row)
{
	CLEANUP(memory_drop) char *taken = numbers;
	const struct browser_level *level = browser_level(browser);
	if (row && (browser->lines.len >= MAX_LINES || !strcasestr(name, level->search)))
		return;
	char printable[MAX_NAME_SHOWN];
	struct browser_line line = { .is_kernel = row && row->is_kernel };
	line.text =
		must_format("%s  %s%s", taken, text_printable(printable, sizeof(printable), name),
			    line.is_kernel ? " [kernel]" : "");
	line.name = row ? must_strdup(name) : NULL;
	line.section = browser->lines.len
			       ? browser->lines.items[browser->lines.len - 1].section + !row
			       : 0;
	bool is_chosen = level->chosen && strcmp(level->chosen, name) == 0 &&
			 level->chosen_is_kernel == line.is_kernel &&
			 level->chosen_section == line.section;
	if (row && (is_chosen || !browser->cursor))
		browser->cursor = browser->lines.len;
	vec_push(&browser->lines, line);
}

static void add_function_heading(struct browser *browser)
{
	bool by_flat = browser->sort == SORT_FLAT;
	add_line(browser,
		 must_format("%7s %6s %7s %9s %9s", by_flat ? "*flat%" : "flat%", "margin",
			     by_flat ? "cum%" : "*cum%", "flat", "cum"),
		 browser_level(browser)->by, NULL);
}

static char *function_numbers(const struct browser *browser, const struct profile *profile,
			      const struct cost_row *row, struct mass total)
{
	return must_format(
		"%6.2f%% %6.2f %6.2f%% %9s %9s", percent(row->flat.value, total.value),
		share_margin(browser->sort == SORT_FLAT ? row->flat : row->cumulative, total),
		percent(row->cumulative.value, total.value),
		format_value(profile, row->flat.value).text,
		format_value(profile, row->cumulative.value).text);
}

static void add_shares(struct browser *browser, const struct profile *profile, const char *title,
		       const struct cost_row *rows, size_t len, struct mass whole)
{
	add_line(browser, must_format("%7s %6s %9s", "share", "margin", "cost"), title, NULL);
	for (size_t i = 0; i < MIN(len, *browser_level(browser)->search ? len : MAX_LINES / 2);
	     i++) {
		struct mass mass = rows[i].cumulative;
		add_line(browser,
			 must_format("%6.2f%% %6.2f %9s", percent(mass.value, whole.value),
				     share_margin(mass, whole),
				     format_value(profile, mass.value).text),
			 rows[i].name, &rows[i]);
	}
}

static void add_calls(struct browser *browser, const struct profile *profile)
{
	const struct browser_level *level = browser_level(browser);
	CLEANUP(call_table_drop)
	struct call_table table = call_table_around(profile, level->function, level->is_kernel);
	const struct cost_row *row = table.functions.rows.items;
	const struct neighbours *around = table.neighbours;
	int64_t total = table.functions.total.value;
	buffer_format(&browser->place, ": flat %.2f%%, cum %.2f%%", percent(row->flat.value, total),
		      percent(row->cumulative.value, total));
	add_shares(browser, profile, "caller", around->callers.items, around->callers.len,
		   row->cumulative);
	add_shares(browser, profile, "callee", around->callees.items, around->callees.len,
		   row->cumulative);
}

static void add_table(struct browser *browser, const struct profile *profile, const char *label)
{
	CLEANUP(cost_table_drop)
	struct cost_table table = sorted_costs(profile, label, browser->sort);
	if (label) {
		add_shares(browser, profile, label, table.rows.items, table.rows.len, table.total);
		return;
	}
	add_function_heading(browser);
	VEC_EACH(row, &table.rows)
		add_line(browser, function_numbers(browser, profile, row, table.total), row->name,
			 row);
}

static void describe_place(struct browser *browser)
{
	const struct browser_level *level = browser_level(browser);
	char text[MAX_NAME_SHOWN];
	buffer_truncate(&browser->place, 0);
	buffer_append_text(&browser->place, "all");
	if (level->key) {
		buffer_format(&browser->place, " > %s ",
			      text_printable(text, sizeof(text), level->key));
		buffer_append_text(&browser->place,
				   text_printable(text, sizeof(text),
						  *level->value ? level->value : NO_LABEL_VALUE));
	}
	if (level->function)
		buffer_format(&browser->place, " > %s",
			      text_printable(text, sizeof(text), level->function));
}

void browser_refresh(struct browser *browser)
{
	const struct browser_level *level = browser_level(browser);
	clear_lines(browser);
	describe_place(browser);
	buffer_truncate(&browser->basis, 0);
	CLEANUP(profile_drop)
	struct profile *sum = recent_sum(browser->recent, level->key, level->value);
	if (!sum) {
		buffer_append_text(&browser->basis, "waiting for the first samples");
		add_line(browser, must_strdup(""), "", NULL);
		return;
	}
	describe_basis(sum, &browser->basis);
	const char *label = grouping_label(level->by);
	CLEANUP(profile_drop) struct profile *shown = group_frames(sum, label ? NULL : level->by);
	if (level->function)
		add_calls(browser, shown);
	else
		add_table(browser, shown, label);
}
