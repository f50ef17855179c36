/* The web page on the local history, and the routes that it asks. */
#pragma once
#include <pthread.h>

#include "export/exporter.h"
#include "status/listener.h"

struct page {
	const char *data_dir; /* NULL if there is none. */
	struct exporter *exporter;
	/* Memory is bounded by running one merge, and one of the quick queries, at a time. */
	pthread_mutex_t merging, listing;
};

#define PAGE_ON(data_dir, exporter) \
	((struct page){ data_dir, exporter, PTHREAD_MUTEX_INITIALIZER, PTHREAD_MUTEX_INITIALIZER })

/* Their context is a struct page. */
extern const struct route page_routes[];
