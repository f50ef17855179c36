#pragma once
#include "status/listener.h"

/* /metrics, /healthz and /readyz. Their context is a struct status. */
extern const struct route status_routes[];
