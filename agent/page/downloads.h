/* The files that the page hands out. */
#pragma once
#include "status/request.h"
#include "store/store.h"
#include "view/view.h"
#include "view/viewer_data.h"

enum stack_spelling {
	STACKS_PACKED, /* The file is no larger than the profile. */
	STACKS_AS_NUMBERS,
	STACKS_AS_NAMES,
};

struct download {
	const char *name, *ending, *content_type;
	enum store_detail detail;
	enum stack_spelling spelling;
	/* NULL for the viewer, which takes remarks. */
	void (*render)(const struct profile *, const struct view_options *, struct buffer *);
	void (*render_diff)(const struct diff *, const struct view_options *, struct buffer *);
};

#define DOWNLOAD_NAMES "html, pprof, folded, svg or speedscope"

/* NULL if there is none. */
const struct download *download_named(const char *name);

/* About how many bytes it takes to spell out the stacks of @profile, which may be NULL. */
uint64_t download_size(const struct download *download, const struct profile *profile);

/* Of @diff if there is one, else of @profile. */
void download_serve(const struct download *download, const struct profile *profile,
		    const struct diff *diff, const struct viewer_remarks *remarks,
		    struct reply *reply);
