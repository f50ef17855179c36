#include "view/html.h"

#include "base/text.h"
#include "view/view.h"

static const unsigned char viewer[] = {
#include "viewer.bytes"
};

void html_viewer(struct buffer *out)
{
	buffer_append(out, viewer, sizeof(viewer));
}

void html_with_profile(const struct profile *profile, const struct diff *diff,
		       const struct viewer_remarks *remarks, struct buffer *out)
{
	html_viewer(out);
	buffer_append_text(out, "<script id=\"profile\" type=\"application/json\">");
	if (diff)
		viewer_data_diff(diff, remarks, out);
	else
		viewer_data(profile, remarks, out);
	buffer_append_text(out, "</script>\n");
}

/* The file may be passed on, so it names no folder. */
static struct viewer_remarks remarks_of(const struct view_options *options)
{
	const char *const *sources = options->sources;
	return (struct viewer_remarks){ { text_base_name(sources[0] ?: ""),
					  text_base_name(sources[1] ?: "") } };
}

void view_html(const struct profile *profile, const struct view_options *options,
	       struct buffer *out)
{
	struct viewer_remarks remarks = remarks_of(options);
	html_with_profile(profile, NULL, &remarks, out);
}

void view_html_diff(const struct diff *diff, const struct view_options *options, struct buffer *out)
{
	struct viewer_remarks remarks = remarks_of(options);
	html_with_profile(NULL, diff, &remarks, out);
}
