#pragma once
#include "budget/limits.h"
#include "cli/config/assignments.h"
#include "cli/flags.h"
#include "collect/collector.h"
#include "export/options.h"
#include "schedule/duty_cycle.h"
#include "status/listener.h"

#define DEFAULT_DATA_DIR "/var/lib/wick"

struct agent_settings {
	struct collector_options collector;
	struct duty_cycles duty;
	struct budget_options budget;
	struct export_options export;
	struct logging_options logging;
	const char *config_path, *user;
	union address listen;
	struct access_options page;
	bool cache_in_data_dir;	  /* No other place was chosen. */
	struct assignments given; /* The strings above are borrowed from these. */
};

/* The agent's flags, bound to one struct agent_settings. */
struct agent_tables {
	VEC(struct flag_group) groups;
	struct flag *per_backend[NR_BACKENDS];
	struct keys keys;
};

struct agent_tables agent_tables_for(struct agent_settings *settings);
void agent_tables_drop(struct agent_tables *tables);

struct agent_settings agent_settings_defaults(void);
/* Fills in what follows from other settings, once all are set. */
void agent_settings_complete(struct agent_settings *settings);
void agent_settings_drop(struct agent_settings *settings);

/* Exits after --help and after a message for wrong usage. Blanks header values in @argv. */
void agent_arguments_parse(int argc, char **argv, struct assignments *out);
