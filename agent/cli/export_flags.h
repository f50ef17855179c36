#pragma once
#include "cli/options.h"
#include "export/options.h"

/* Both are for a struct export_options. */
extern const struct flag label_flags[];
extern const struct flag delivery_flags[];

/* --NAME, --NAME-tenant and so on, for a struct endpoint of @backend. */
struct flag *endpoint_flags_new(const struct backend *backend);
void endpoint_flags_free(struct flag *flags);
