#include "export/exporter.h"

#include "base/clock.h"
#include "export/history.h"
#include "export/sender.h"

int exporter_start(const struct export_options *options, struct exporter **ret)
{
	CLEANUP(exporter_drop) struct exporter *exporter = NEW(struct exporter);
	exporter->options = options;
	struct outlet *outlet;
	for (size_t i = 0; i < NR_BACKENDS; i++) {
		if (!options->endpoints[i].url)
			continue;
		int err = sender_start(options, &options->endpoints[i], &outlet);
		if (err)
			return err;
		vec_push(&exporter->outlets, outlet);
	}
	if (options->data_dir && (options->keep_history || !exporter->outlets.len)) {
		int err = history_start(options, &outlet);
		if (err)
			return err;
		vec_push(&exporter->outlets, outlet);
	}
	*ret = MOVE(exporter);
	return 0;
}

void exporter_offer(const struct exporter *exporter, struct profile *window)
{
	if (!profile_nr_samples(window))
		return;
	VEC_EACH(outlet, &exporter->outlets)
		outlet_offer(*outlet, window);
}

void exporter_free(struct exporter *exporter)
{
	if (!exporter)
		return;
	uint64_t deadline = clock_now_ns() + exporter->options->shutdown_timeout_ns;
	VEC_EACH(outlet, &exporter->outlets)
		outlet_close(*outlet, deadline);
	VEC_EACH(outlet, &exporter->outlets)
		outlet_free(*outlet);
	vec_free(&exporter->outlets);
	free(exporter);
}
