/* Hands each window to every destination. */
#pragma once
#include "export/options.h"
#include "export/outlet.h"

struct outlet_list {
	struct outlet **items;
	size_t len, cap;
};

struct exporter {
	const struct export_options *options;
	/* Held by exporter_switch(), and by threads other than the loop's while they read outlets.
	 */
	pthread_mutex_t lock;
	struct outlet_list outlets;
	struct outlet_list leaving; /* No longer configured, and delivering what they hold. */
};

/* The destinations that some options ask for, not yet started. */
struct export_plan {
	const struct export_options *options;
	VEC(struct outlet_options) outlets;
};

/* Borrows @options. It opens libraries, so it may block. On failure it has logged why. */
int export_plan_make(const struct export_options *options, struct export_plan *out);
void export_plan_drop(struct export_plan *plan);

/* Borrows @options. On failure it has logged the cause and the remedy. */
int exporter_start(const struct export_options *options, struct exporter **ret);

/*
 * Empties @plan into a settled exporter. A destination that stays keeps its queue, spool and tally,
 * whose sizes and folder must not have changed. On failure nothing has, and it has logged why.
 */
int exporter_switch(struct exporter *exporter, struct export_plan *plan);
/* Never blocks. True once nothing borrows the options from before the last switch. */
bool exporter_settle(struct exporter *exporter);

/* Never blocks. */
void exporter_offer(const struct exporter *exporter, struct profile *window);

/* Delivers or spools what is waiting, within the shutdown timeout. */
void exporter_free(struct exporter *exporter);
DEFINE_DROP(exporter)
