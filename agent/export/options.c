#include "export/options.h"

#include "base/clock.h"

struct export_options export_defaults(void)
{
	struct export_options options = {
		.history_bytes = 256 * MIB,
		.history_age_ns = HOUR * 24 * 30,
		.queue_bytes = 8 * MIB,
		.spool_bytes = 256 * MIB,
		.max_pushes = 16,
		.push_timeout_ns = 10 * SECOND,
		.shutdown_timeout_ns = 5 * SECOND,
	};
	for (size_t i = 0; i < NR_BACKENDS; i++) {
		options.endpoints[i].backend = backends[i];
		options.endpoints[i].protocol = backends[i]->default_protocol;
	}
	return options;
}

void export_options_drop(struct export_options *options)
{
	for (size_t i = 0; i < NR_BACKENDS; i++) {
		VEC_EACH(header, &options->endpoints[i].headers)
			free(*header);
		vec_free(&options->endpoints[i].headers);
	}
	label_rules_drop(&options->labels);
}

bool export_has_backend(const struct export_options *options)
{
	for (size_t i = 0; i < NR_BACKENDS; i++)
		if (options->endpoints[i].url)
			return true;
	return false;
}
