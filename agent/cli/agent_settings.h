#pragma once
#include "collect/collector.h"
#include "export/options.h"
#include "status/listener.h"

struct agent_settings {
	struct collector_options collector;
	struct export_options export;
	const char *user;
	union address listen;
	bool cache_in_data_dir; /* No other place was chosen. */
};

/* Exits after --help and after a message for wrong usage. Blanks header values in @argv. */
void agent_settings_parse(int argc, char **argv, struct agent_settings *ret);
void agent_settings_drop(struct agent_settings *settings);
