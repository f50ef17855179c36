#include "profile/pprof.h"

#include "base/gzip.h"
#include "view/view.h"

void view_pprof(const struct profile *profile, const struct view_options *options,
		struct buffer *out)
{
	CLEANUP(buffer_drop) struct buffer plain = { 0 };
	pprof_encode(profile, &plain);
	gzip_compress(plain.data, plain.len, out);
}
