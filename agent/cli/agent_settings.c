#include "cli/agent_settings.h"

#include <string.h>
#include <sys/utsname.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/text.h"
#include "cli/config/file.h"
#include "cli/export_flags.h"

#define DEFAULT_FREQUENCY 19
#define DEFAULT_LISTEN "127.0.0.1:7171"
#define NOT_CHOSEN UINT64_MAX

#define AT(member) offsetof(struct agent_settings, member)

static int set_listen(const struct flag *flag, const char *text, void *field)
{
	if (strcmp(text, "off") == 0)
		memset(field, 0, sizeof(union address));
	else if (address_parse(text, field))
		return flag_refuse(
			flag,
			"\"%s\" is not an address and a port; give one like " DEFAULT_LISTEN
			" or [::1]:7171, or off",
			text);
	return 0;
}

static const struct flag agent_flags[] = {
	{ CONFIG_FLAG, 0, "FILE", "Read settings from this YAML file, and again on SIGHUP.",
	  flag_set_text, AT(config_path) },
	{ "interval", 0, "DURATION", "The length of one window (10s).", flag_set_duration,
	  AT(collector.interval_ns), 100 * MILLISECOND, 10 * MINUTE },
	{ "data-dir", 0, "DIR",
	  "For profiles, the spool and, unless --cache-dir is given,\nthe indexes (" DEFAULT_DATA_DIR
	  ").",
	  flag_set_text, AT(export.data_dir) },
	{ "listen", 0, "ADDR:PORT|off",
	  "Serve the page, /metrics, /healthz and /readyz here\n(" DEFAULT_LISTEN ").", set_listen,
	  AT(listen) },
	{ "user", 0, "USER", "When started as root, run as this user: a name or a number.",
	  flag_set_text, AT(user) },
	{ 0 },
};

static const struct command_line command_line = {
	.name = "agent",
	.usage = "[FLAG]...",
	.description =
		"Profiles continuously, at 19 Hz unless told otherwise, and pushes each window to\n"
		"every backend given. With none it keeps the profiles under --data-dir.\n"
		"A flag such as --data-dir is also the variable WICK_DATA_DIR and the key data_dir in\n"
		"the --config file. Flags win over variables, which win over the file.\n"
		"In place of a file, WICK_PYROSCOPE_TOKEN, WICK_PARCA_PASSWORD and the like may\n"
		"hold a backend's token or password.\n",
	.examples =
		"  wick agent\n"
		"  wick agent --config /etc/wick/wick.yaml\n"
		"  wick agent --pyroscope http://localhost:4040 --label region=eu-west\n"
		"  wick agent --parca https://parca.example.org --parca-token-file /etc/wick/token\n"
		"  wick agent --otlp http://localhost:4317 --otlp-protocol grpc\n",
};

struct agent_tables agent_tables_for(struct agent_settings *settings)
{
	struct agent_tables tables = { 0 };
	vec_push(&tables.groups, { "Agent", agent_flags, settings });
	vec_push(&tables.groups, { "The page", page_flags, &settings->page });
	vec_push(&tables.groups, { "Sampling", sampling_flags, &settings->collector.sampling });
	vec_push(&tables.groups, { "Duty cycle", duty_flags, &settings->duty });
	vec_push(&tables.groups, { "Budgets", budget_flags, &settings->budget });
	vec_push(&tables.groups, { "Targets", policy_flags, &settings->collector.policy });
	vec_push(&tables.groups, { "Workloads", workload_flags, &settings->collector.workloads });
	vec_push(&tables.groups, { "Naming", naming_flags, &settings->collector.naming });
	vec_push(&tables.groups, { "Labels", label_flags, &settings->export });
	vec_push(&tables.groups, { "Delivery", delivery_flags, &settings->export });
	for (size_t i = 0; i < NR_BACKENDS; i++) {
		tables.per_backend[i] = endpoint_flags_new(backends[i]);
		vec_push(&tables.groups, { backends[i]->title, tables.per_backend[i],
					   &settings->export.endpoints[i], backends[i]->name });
	}
	vec_push(&tables.groups, { "Logging", logging_flags, &settings->logging });
	vec_push(&tables.groups, { 0 });
	tables.keys = keys_of(tables.groups.items);
	return tables;
}

void agent_tables_drop(struct agent_tables *tables)
{
	keys_drop(&tables->keys);
	for (size_t i = 0; i < NR_BACKENDS; i++)
		endpoint_flags_free(tables->per_backend[i]);
	vec_free(&tables->groups);
}

/* A secret may sit in a header whose name does not give it away. */
static void blank_header(const char *header, int argc, char **argv)
{
	size_t len = strlen(strchr(header, ':') + 1);
	for (int i = 0; i < argc; i++)
		if (text_ends_with(argv[i], header))
			memset(argv[i] + strlen(argv[i]) - len, '*', len);
}

static void note_argument(void *out, const struct flag *flag, const char *text)
{
	CLEANUP(memory_drop) char *origin = must_format("--%s", flag->name);
	assignments_add(out, FROM_COMMAND_LINE, flag->name, text, origin);
}

void agent_arguments_parse(int argc, char **argv, struct assignments *out)
{
	CLEANUP(agent_settings_drop) struct agent_settings trial = agent_settings_defaults();
	CLEANUP(agent_tables_drop) struct agent_tables tables = agent_tables_for(&trial);
	VEC_EACH(group, &tables.groups)
		if (group->flags == logging_flags)
			group->settings = NULL;
	struct command_line line = command_line;
	line.groups = tables.groups.items;
	line.note = note_argument;
	line.context = out;
	options_parse(&line, argc, argv);
	for (size_t i = 0; i < NR_BACKENDS; i++)
		VEC_EACH(header, &trial.export.endpoints[i].headers)
			blank_header(*header, argc, argv);
}

static void add_node_label(struct label_rules *labels)
{
	struct utsname host;
	if (label_rules_find(labels, "node") || uname(&host))
		return;
	CLEANUP(buffer_drop) struct buffer valid = { 0 };
	text_append_valid(&valid, host.nodename, strlen(host.nodename));
	label_rules_fix(labels, "node", valid.data);
}

struct agent_settings agent_settings_defaults(void)
{
	struct agent_settings settings = {
		.collector = { .sampling.frequency = DEFAULT_FREQUENCY,
			       .naming = library_default_options(),
			       .workloads.cluster.use = CLUSTER_AUTO,
			       .interval_ns = 10 * SECOND },
		.export = export_defaults(),
		.logging = { LOG_LEVEL_INFO, LOG_FORMAT_TEXT },
	};
	settings.export.data_dir = DEFAULT_DATA_DIR;
	settings.export.spread_ns = NOT_CHOSEN;
	address_parse(DEFAULT_LISTEN, &settings.listen);
	return settings;
}

void agent_settings_complete(struct agent_settings *settings)
{
	settings->cache_in_data_dir =
		!assignments_winner(&settings->given, "cache-dir") && !systemd_cache_dir();
	if (settings->export.spread_ns == NOT_CHOSEN)
		settings->export.spread_ns = settings->collector.interval_ns;
	add_node_label(&settings->export.labels);
	VEC_EACH(name, &settings->export.labels.per_process)
		settings->collector.sampling.cpu_label |= strcmp(*name, LABEL_CPU) == 0;
}

void agent_settings_drop(struct agent_settings *settings)
{
	export_options_drop(&settings->export);
	collector_options_drop(&settings->collector);
	vec_free(&settings->page.hosts);
	assignments_drop(&settings->given);
}
