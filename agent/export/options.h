#pragma once
#include "export/endpoint.h"

struct export_options {
	struct endpoint
		endpoints[NR_BACKENDS]; /* In the order of `backends`; unused with no URL. */
	struct label_rules labels;
	const char *data_dir; /* NULL to stay off the disk. */
	bool keep_history;    /* Also when there is a backend. */
	uint64_t history_bytes, history_age_ns;
	uint64_t queue_bytes, spool_bytes;
	uint64_t spool_age_ns; /* Zero: what suits each backend. */
	uint64_t max_pushes;   /* Under way to one backend. */
	uint64_t spread_ns, push_timeout_ns, shutdown_timeout_ns;
};

/* Every endpoint has its backend and that one's protocol. */
struct export_options export_defaults(void);
void export_options_drop(struct export_options *options);
bool export_has_backend(const struct export_options *options);
