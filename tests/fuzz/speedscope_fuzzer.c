#include "views.h"

FUZZ(data, size)
{
	CLEANUP(profile_drop) struct profile *profile = NULL;
	CLEANUP(buffer_drop) struct buffer problem = { 0 };
	if (speedscope_decode((const char *)data, size, &profile, &problem))
		require(problem.len);
	else
		show_in_every_view(profile);
	return 0;
}
