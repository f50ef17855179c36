#pragma once
#include "export/backend.h"

#define OTLP_SERVICE_KEY "service.name"

/* Reads the requests that wick writes, and not OTLP at large. */
bool otlp_decode(const void *message, size_t len, struct decoded *out);
