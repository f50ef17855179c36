/* Whatever decodes can be shown in every view, and encodes to something that decodes alike. */
#include "fuzz.h"
#include "profile/pprof.h"
#include "views.h"

FUZZ(data, size)
{
	CLEANUP(profile_drop) struct profile *profile = NULL;
	CLEANUP(profile_drop) struct profile *again = NULL;
	const char *problem;
	if (pprof_decode(data, size, &profile, &problem) || !profile_nr_samples(profile))
		return 0;
	CLEANUP(buffer_drop) struct buffer out = { 0 };
	pprof_encode(profile, &out);
	require(!pprof_decode(out.data, out.len, &again, &problem));
	require(profile_nr_samples(again) == profile_nr_samples(profile));
	show_in_every_view(profile);
	return 0;
}
