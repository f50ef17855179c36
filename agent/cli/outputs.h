/* The files that -o names. They are checked before any work, and replaced only when it is done. */
#pragma once
#include "base/file.h"
#include "cli/options.h"
#include "view/view.h"

struct output_settings {
	struct text_list paths;
	const char *format; /* For a path whose ending does not say. */
};

extern const struct flag output_flags[];

struct output {
	const char *path;
	const struct output_format *format;
	int fd;	    /* Of the folder, or of a pipe or a device that is written directly. */
	char *name; /* In that folder; NULL if written directly. */
	struct draft draft;
};

/* All zeros is an empty list. */
struct outputs {
	VEC(struct output) list;
	bool take_stdout;
};

/* Both log their failure. The first returns an exit status. */
int outputs_open(const struct output_settings *settings, struct outputs *outputs);
int outputs_write(struct outputs *outputs, const struct profile *profile,
		  const struct view_options *view);
bool outputs_have_format(const struct outputs *outputs, const char *name);
void outputs_drop(struct outputs *outputs);
