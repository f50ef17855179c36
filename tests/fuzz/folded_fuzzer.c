/* Also how a file's format and encoding are told. */
#include "views.h"

FUZZ(data, size)
{
	CLEANUP(profile_drop) struct profile *profile = NULL;
	CLEANUP(buffer_drop) struct buffer problem = { 0 };
	if (profile_decode((const char *)data, size, &folded_units[size % 3], &profile, &problem))
		require(problem.len);
	else
		show_in_every_view(profile);
	return 0;
}
