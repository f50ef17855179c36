/* Hands each window to every destination. */
#pragma once
#include "export/options.h"
#include "export/outlet.h"

struct exporter {
	const struct export_options *options;
	VEC(struct outlet *) outlets; /* Fixed once it has started. */
};

/* Borrows @options. On failure it has logged the cause and the remedy. */
int exporter_start(const struct export_options *options, struct exporter **ret);

/* Never blocks. */
void exporter_offer(const struct exporter *exporter, struct profile *window);

/* Delivers or spools what is waiting, within the shutdown timeout. */
void exporter_free(struct exporter *exporter);
DEFINE_DROP(exporter)
