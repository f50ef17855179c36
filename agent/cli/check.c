#include <fcntl.h>
#include <linux/capability.h>
#include <string.h>
#include <sys/utsname.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/text.h"
#include "cli/agent_config.h"
#include "cli/commands.h"
#include "cli/config/file.h"
#include "cli/profile_flags.h"
#include "collect/cpu_events.h"
#include "collect/host.h"

#define TRIAL_FREQUENCY 99
#define TRIAL_SAMPLES 3
#define TRIAL_LIMIT (5 * SECOND)

static void print_program(const char *name, unsigned long instructions)
{
	printf("ok       BPF program %s: %lu instructions verified\n", name, instructions);
}

/* Samples this very process while it spins. */
static int try_sampling(const struct sampling_options *trial)
{
	CLEANUP(sampling_options_drop)
	struct sampling_options options = { .types = TYPE_BIT(PROFILE_CPU) | trial->types,
					    .allows_risky_kernel = trial->allows_risky_kernel,
					    .frequency = TRIAL_FREQUENCY,
					    .times_threads = true };
	options.event = "context-switches"; /* Any event loads the same program. */
	vec_push(&options.pids, getpid());
	CLEANUP(loop_drop) struct loop *loop = NULL;
	CLEANUP(sampler_drop) struct sampler *sampler = NULL;
	CLEANUP(cpu_events_drop) struct cpu_events *events = NULL;
	CLEANUP(vec_drop) struct pid_list targets = { 0 };
	int err = loop_new(&loop);
	if (err)
		return log_failure(err, "cannot start: %s", strerror(-err));
	err = sampler_new(&options, (struct sampler_listener){ 0 }, &sampler);
	if (err)
		return err;
	sampler_each_program(sampler, print_program);
	err = cpu_events_new(loop, sampler, NULL, (struct watch){ 0 }, &events);
	err = err ? err : sampler_enlist(sampler, &options, &targets);
	if (err)
		return err;
	for (uint64_t until = clock_now_ns() + TRIAL_LIMIT; sampler_taken(sampler) < TRIAL_SAMPLES;)
		if (clock_now_ns() > until)
			return log_failure(
				-ENODATA,
				"the programs load, but no samples arrive; this kernel or hypervisor delivers no cpu-clock events");
	printf("ok       samples arrive; %u CPUs are online\n", cpu_events_count(events));
	return 0;
}

static bool can_see_kernel_addresses(void)
{
	CLEANUP(stream_drop) FILE *symbols = fopen("/proc/kallsyms", "re");
	char line[512];
	while (symbols && fgets(line, sizeof(line), symbols)) {
		char *type;
		uint64_t address = strtoull(line, &type, 16);
		if (strncasecmp(type, " t ", 3) == 0)
			return address != 0;
	}
	return false;
}

static void print_finding(bool is_met, const char *ability, const char *remedy)
{
	if (is_met)
		printf("ok       can %s\n", ability);
	else
		printf("limited  cannot %s; %s\n", ability, remedy);
}

static void print_limits(void)
{
	print_finding(can_see_kernel_addresses(), "name kernel frames",
		      "add CAP_SYSLOG, and set kernel.kptr_restrict to 0 or 1");
	print_finding(host_has_capability(CAP_SYS_PTRACE), "read other users' processes",
		      "add CAP_SYS_PTRACE");
	print_finding(host_has_capability(CAP_DAC_READ_SEARCH) ||
			      host_has_capability(CAP_DAC_OVERRIDE),
		      "read other users' programs", "add CAP_DAC_READ_SEARCH");
	print_finding(host_has_capability(CAP_CHECKPOINT_RESTORE) ||
			      host_has_capability(CAP_SYS_ADMIN),
		      "read deleted programs", "add CAP_CHECKPOINT_RESTORE");
}

/* A file of secrets that only the agent's own user may read is no mistake in the settings. */
static const char *find_closed_file(const struct export_options *options)
{
	for (size_t i = 0; i < NR_BACKENDS; i++) {
		const struct endpoint *endpoint = &options->endpoints[i];
		const char *const paths[] = { endpoint->password_file, endpoint->token_file,
					      endpoint->header_file,   endpoint->ca_file,
					      endpoint->cert_file,     endpoint->key_file };
		for (size_t j = 0; endpoint->url && j < ARRAY_LEN(paths); j++)
			if (paths[j] && faccessat(AT_FDCWD, paths[j], R_OK, AT_EACCESS) &&
			    errno == EACCES)
				return endpoint->backend->name;
	}
	return NULL;
}

static int check_config(const char *path, struct sampling_options *trial)
{
	CLEANUP(assignments_drop) struct assignments arguments = { 0 };
	assignments_add(&arguments, FROM_COMMAND_LINE, CONFIG_FLAG, path, "--" CONFIG_FLAG);
	/* The file's log level is the agent's, and must not hide this command's warnings. */
	assignments_add(&arguments, FROM_COMMAND_LINE, "log-level", NULL, "");
	assignments_add(&arguments, FROM_COMMAND_LINE, "log-format", NULL, "");
	CLEANUP(agent_settings_drop) struct agent_settings settings = agent_settings_defaults();
	int err = agent_config_load(&arguments, false, &settings);
	const char *closed = err ? NULL : find_closed_file(&settings.export);
	if (err || (!closed && agent_config_check_backends(&settings)))
		return -EINVAL;
	trial->allows_risky_kernel |= settings.collector.sampling.allows_risky_kernel;
	char shown[512];
	printf("ok       the configuration in %s is valid\n",
	       text_printable(shown, sizeof(shown), path));
	if (closed)
		printf("limited  cannot check the backends' credentials, since the files for %s are "
		       "closed to this user; run as the agent's\n",
		       closed);
	return 0;
}

int check_main(int argc, char **argv)
{
	static const struct flag config_flags[] = {
		{ CONFIG_FLAG, 0, "FILE",
		  "first check the agent's settings, which needs no privilege;\n"
		  "exits with 2 if they are wrong",
		  flag_set_text },
		{ 0 },
	};
	const char *config_path = getenv("WICK_CONFIG");
	static const struct flag trial_flags[] = {
		{ "profile", 0, "TYPE[,TYPE]...", "also load the programs of these profile types",
		  flag_add_profile_types },
		RISKY_KERNEL_FLAG,
		{ 0 },
	};
	CLEANUP(sampling_options_drop) struct sampling_options trial = { 0 };
	const struct flag_group groups[] = {
		{ "Sampling", trial_flags, &trial },
		{ "Configuration", config_flags, (void *)&config_path },
		{ "Logging", logging_flags },
		{ 0 },
	};
	const struct command_line line = {
		.name = "check",
		.usage = "[FLAGS]",
		.description =
			"Says whether this host can run wick with the present privileges, and if not, why.\n"
			"It loads the BPF programs and samples only itself.\n",
		.examples = "  sudo wick check\n  wick check --config /etc/wick/wick.yaml\n",
		.groups = groups,
	};
	options_parse(&line, argc, argv);
	(void)setvbuf(stdout, NULL, _IOLBF, 0);
	struct utsname system;
	uname(&system);
	printf("wick " WICK_VERSION " on Linux %s, %s\n", system.release, system.machine);
	if (config_path && *config_path && check_config(config_path, &trial))
		return EXIT_USAGE;
	if (try_sampling(&trial))
		return EXIT_FAILURE;
	print_limits();
	puts("This host can run wick.");
	return EXIT_SUCCESS;
}
