/* Profiles as the viewer reads them (web/profile.js). The JSON is fit to stand inside a <script>.
 */
#pragma once
#include "profile/diff.h"

/* All zeros says nothing. */
struct viewer_remarks {
	const char *titles[2]; /* Of the profile, or of the ones before and after. */
	const char *notes;     /* Warnings, each ended by a line break. */
	bool one_type;	       /* Leave out all sample types but the default. */
};

/* Both append to @out. */
void viewer_data(const struct profile *profile, const struct viewer_remarks *remarks,
		 struct buffer *out);
void viewer_data_diff(const struct diff *diff, const struct viewer_remarks *remarks,
		      struct buffer *out);
