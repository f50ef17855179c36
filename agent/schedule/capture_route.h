/* GET /debug/pprof/profile, as `go tool pprof` and scrapers ask for it. */
#pragma once
#include "status/listener.h"

/* Their context is a struct schedule. */
extern const struct route capture_routes[];
