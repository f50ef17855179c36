#pragma once
#include "base/gzip.h"
#include "profile/profile.h"

/* Appends them as fields of a Profile. Unless @gzip is NULL, it takes from @out as that grows. */
void pprof_encode_samples(const struct profile *profile, struct gzip_writer *gzip,
			  struct buffer *out);
