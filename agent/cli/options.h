/* Flags are rows in tables, which serve parsing, --help, the file and variables (config/keys.h). */
#pragma once
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/vec.h"

#define EXIT_USAGE 2

struct flag {
	const char *name;
	char letter;	   /* Or 0. */
	const char *value; /* How --help names the value; NULL if the flag takes none. */
	const char *help;
	/* Stores @text in @field. Returns 0, or -errno after flag_refuse(). */
	int (*set)(const struct flag *flag, const char *text, void *field);
	size_t offset;	    /* Of the field in the group's settings. */
	uint64_t min, max;  /* For counts, durations and sizes. */
	const char *origin; /* Never in a table: where a value that is no argument came from. */
};

struct flag_group {
	const char *title;
	const struct flag *flags; /* Ends with a row of zeros. */
	void *settings;
	const char *section; /* If its keys nest under this word, which starts each flag's name. */
};

struct command_line {
	const char *name;	 /* "record" */
	const char *usage;	 /* What follows "wick record". */
	const char *description; /* Both end in a newline. */
	const char *examples;
	const struct flag_group *groups; /* Ends with a row of zeros. */
	bool takes_command;		 /* The first operand ends the flags. */
	int max_operands;
	/* Optional: told of each flag that was taken. */
	void (*note)(void *context, const struct flag *flag, const char *text);
	void *context;
};

struct text_list {
	const char **items;
	size_t len, cap;
};

/*
 * Returns the index in @argv of the first operand. Exits after --help, and with EXIT_USAGE after a
 * message for anything it cannot take.
 */
int options_parse(const struct command_line *line, int argc, char **argv);

static inline void *flag_field(const struct flag_group *group, const struct flag *flag)
{
	return group->settings ? (char *)group->settings + flag->offset : NULL;
}

/* Logs "--flag: PROBLEM" or "ORIGIN: PROBLEM", and returns -EINVAL. */
PRINTF_LIKE(2) int flag_refuse(const struct flag *flag, const char *format, ...);

/* Setters, by the type of their field. */
int flag_set_true(const struct flag *flag, const char *text, void *field);  /* bool */
int flag_set_text(const struct flag *flag, const char *text, void *field);  /* const char * */
int flag_add_text(const struct flag *flag, const char *text, void *field);  /* struct text_list */
int flag_set_count(const struct flag *flag, const char *text, void *field); /* uint64_t */
int flag_set_duration(const struct flag *flag, const char *text, void *field); /* uint64_t */
int flag_set_size(const struct flag *flag, const char *text, void *field);     /* uint64_t */

/* The index of @text among @choices, which end with NULL; or -EINVAL after flag_refuse(). */
int flag_choose(const struct flag *flag, const char *text, const char *const *choices);

/* Keeps in *@nearest, at first NULL, the @candidate that @typed most likely meant. */
void options_consider(const char *typed, const char *candidate, const char **nearest);
