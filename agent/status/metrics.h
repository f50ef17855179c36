#pragma once
#include "status/status.h"

#define METRICS_CONTENT_TYPE "text/plain; version=0.0.4; charset=utf-8"

/* Appends every metric in Prometheus's text format. No label holds text from outside. */
void metrics_describe(struct status *status, struct buffer *out);
