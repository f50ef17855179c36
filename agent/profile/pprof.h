/* The pprof wire format. Only pprof_encode_gzipped() deals with gzip. */
#pragma once
#include "profile/profile.h"

/* Field numbers in Profile. */
enum pprof_field {
	PPROF_SAMPLE_TYPE = 1,
	PPROF_SAMPLE,
	PPROF_MAPPING,
	PPROF_LOCATION,
	PPROF_FUNCTION,
	PPROF_STRING,
};

/* Appends to @out. Ids are positions plus one, which Parca insists on. */
void pprof_encode(const struct profile *profile, struct buffer *out);
void pprof_encode_gzipped(const struct profile *profile, struct buffer *out);

/* 0, or -EBADMSG with a phrase in *@ret_problem. */
int pprof_decode(const void *bytes, size_t len, struct profile **ret, const char **ret_problem);
