/* The viewer in view/web, as one document. With no profile in it, it is the agent's page. */
#pragma once
#include "view/viewer_data.h"

/* All append to @out. */
void html_viewer(struct buffer *out);
/* With @diff if there is one, else with @profile. */
void html_with_profile(const struct profile *profile, const struct diff *diff,
		       const struct viewer_remarks *remarks, struct buffer *out);
