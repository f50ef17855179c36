#include "cli/agent_settings.h"

#include <string.h>
#include <sys/utsname.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/text.h"
#include "cli/export_flags.h"
#include "cli/flags.h"

#define DEFAULT_FREQUENCY 19
#define DEFAULT_DATA_DIR "/var/lib/wick"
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
	{ "interval", 0, "DURATION", "the length of one window (default 10s)", flag_set_duration,
	  AT(collector.interval_ns), 100 * MILLISECOND, 10 * MINUTE },
	{ "data-dir", 0, "DIR",
	  "for profiles, the spool and the cache\n(default " DEFAULT_DATA_DIR ")", flag_set_text,
	  AT(export.data_dir) },
	{ "listen", 0, "ADDR:PORT",
	  "serve /metrics, /healthz and /readyz here, or off\n(default " DEFAULT_LISTEN ")",
	  set_listen, AT(listen) },
	{ "user", 0, "USER", "when started as root, run as this user: a name or a number",
	  flag_set_text, AT(user) },
	{ 0 },
};

static const struct command_line command_line = {
	.name = "agent",
	.usage = "[FLAG]...",
	.description =
		"Profiles continuously, at 19 Hz unless told otherwise, and pushes each window to\n"
		"every backend given. With none it keeps the profiles under --data-dir.\n"
		"In place of a file, WICK_PYROSCOPE_TOKEN, WICK_PARCA_PASSWORD and the like may\n"
		"hold a backend's token or password.\n",
	.examples =
		"  wick agent\n"
		"  wick agent --pyroscope http://localhost:4040 --label region=eu-west\n"
		"  wick agent --parca https://parca.example.org --parca-token-file /etc/wick/token\n"
		"  wick agent --otlp http://localhost:4317 --otlp-protocol grpc\n",
};

static void parse_flags(int argc, char **argv, struct agent_settings *settings)
{
	CLEANUP(vec_drop) VEC(struct flag_group) groups = { 0 };
	vec_push(&groups, { "Agent", agent_flags, settings });
	vec_push(&groups, { "Sampling", sampling_flags, &settings->collector.sampling });
	vec_push(&groups, { "Targets", policy_flags, &settings->collector.policy });
	vec_push(&groups, { "Workloads", workload_flags, &settings->collector.workloads });
	vec_push(&groups, { "Naming", naming_flags, &settings->collector.naming });
	vec_push(&groups, { "Labels", label_flags, &settings->export });
	vec_push(&groups, { "Delivery", delivery_flags, &settings->export });
	struct flag *per_backend[NR_BACKENDS];
	for (size_t i = 0; i < NR_BACKENDS; i++) {
		per_backend[i] = endpoint_flags_new(backends[i]);
		vec_push(&groups,
			 { backends[i]->title, per_backend[i], &settings->export.endpoints[i] });
	}
	vec_push(&groups, { "Logging", logging_flags });
	vec_push(&groups, { 0 });

	struct command_line line = command_line;
	line.groups = groups.items;
	options_parse(&line, argc, argv);
	for (size_t i = 0; i < NR_BACKENDS; i++)
		endpoint_flags_free(per_backend[i]);
}

/* A secret may sit in a header whose name does not give it away. */
static void blank_header(const char *header, int argc, char **argv)
{
	size_t len = strlen(strchr(header, ':') + 1);
	for (int i = 0; i < argc; i++)
		if (text_ends_with(argv[i], header))
			memset(argv[i] + strlen(argv[i]) - len, '*', len);
}

static void check_endpoint(const struct endpoint *endpoint)
{
	const char *name = endpoint->backend->name;
	bool has_settings = endpoint->tenant || endpoint->user || endpoint->password_file ||
			    endpoint->token_file || endpoint->headers.len ||
			    endpoint->header_file || endpoint->ca_file || endpoint->cert_file ||
			    endpoint->key_file || endpoint->max_part_bytes ||
			    endpoint->protocol != endpoint->backend->default_protocol;
	if (!endpoint->url && has_settings) {
		log_error("the --%s-... flags need a server; add --%s URL", name, name);
		exit(EXIT_USAGE);
	}
	if (endpoint->url && endpoint_check(endpoint))
		exit(EXIT_USAGE);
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

void agent_settings_parse(int argc, char **argv, struct agent_settings *ret)
{
	*ret = (struct agent_settings){
		.collector = { .sampling.frequency = DEFAULT_FREQUENCY,
			       .interval_ns = 10 * SECOND },
		.export = export_defaults(),
	};
	ret->export.data_dir = DEFAULT_DATA_DIR;
	ret->export.spread_ns = NOT_CHOSEN;
	address_parse(DEFAULT_LISTEN, &ret->listen);
	static const char unset[] = "";
	struct library_options *naming = &ret->collector.naming;
	*naming = library_default_options();
	if (!getenv("WICK_CACHE_DIR"))
		naming->cache_dir = unset;
	parse_flags(argc, argv, ret);
	ret->cache_in_data_dir = naming->cache_dir == unset;

	for (size_t i = 0; i < NR_BACKENDS; i++) {
		VEC_EACH(header, &ret->export.endpoints[i].headers)
			blank_header(*header, argc, argv);
		check_endpoint(&ret->export.endpoints[i]);
	}
	if (ret->export.spread_ns == NOT_CHOSEN)
		ret->export.spread_ns = ret->collector.interval_ns;
	add_node_label(&ret->export.labels);
	VEC_EACH(name, &ret->export.labels.per_process)
		ret->collector.sampling.cpu_label |= strcmp(*name, LABEL_CPU) == 0;
}

void agent_settings_drop(struct agent_settings *settings)
{
	export_options_drop(&settings->export);
	collector_options_drop(&settings->collector);
}
