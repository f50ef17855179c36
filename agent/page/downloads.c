#include "page/downloads.h"

#include <time.h>

#include "base/clock.h"
#include "profile/frames.h"
#include "view/html.h"

#define BYTES_PER_NUMBER 5

static const struct download downloads[] = {
	{ "html", ".html", "text/html; charset=utf-8", STORE_FUNCTIONS },
	{ "pprof", ".pb.gz", "application/gzip", STORE_LINES, STACKS_PACKED, view_pprof,
	  view_pprof_diff },
	{ "folded", ".folded", NULL, STORE_FUNCTIONS, STACKS_AS_NAMES, view_folded,
	  view_folded_diff },
	{ "svg", ".svg", "image/svg+xml", STORE_FUNCTIONS, STACKS_PACKED, view_svg, view_svg_diff },
	{ "speedscope", ".speedscope.json", "application/json", STORE_FUNCTIONS, STACKS_AS_NUMBERS,
	  view_speedscope, view_speedscope_diff },
};

const struct download *download_named(const char *name)
{
	for (size_t i = 0; i < ARRAY_LEN(downloads); i++)
		if (strcmp(downloads[i].name, name) == 0)
			return &downloads[i];
	return NULL;
}

uint64_t download_size(const struct download *download, const struct profile *profile)
{
	if (!profile || download->spelling == STACKS_PACKED)
		return 0;
	uint64_t size = 0;
	CLEANUP(vec_drop) struct frame_list frames = { 0 };
	for (uint32_t sample = 0; sample < profile_nr_samples(profile); sample++) {
		frames_of_stack(profile, profile_sample(profile, sample).stack, &frames);
		VEC_EACH(frame, &frames)
			size += download->spelling == STACKS_AS_NAMES
					? strlen(frame_name(profile, *frame)) + 1
					: BYTES_PER_NUMBER;
	}
	return size;
}

void download_serve(const struct download *download, const struct profile *profile,
		    const struct diff *diff, const struct viewer_remarks *remarks,
		    struct reply *reply)
{
	if (!download->render)
		html_with_profile(profile, diff, remarks, &reply->body);
	else if (diff)
		download->render_diff(diff, &(struct view_options){ 0 }, &reply->body);
	else
		download->render(profile, &(struct view_options){ 0 }, &reply->body);
	reply->content_type = download->content_type;

	time_t start = (time_t)(profile->time_ns / SECOND);
	char when[24] = "";
	struct tm parts;
	(void)strftime(when, sizeof(when), "%Y%m%dT%H%M%SZ", gmtime_r(&start, &parts));
	(void)snprintf(reply->file_name, sizeof(reply->file_name), "wick-%s%s%s",
		       diff ? "diff-" : "", when, download->ending);
}
