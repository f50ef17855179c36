#include <inttypes.h>
#include <signal.h>
#include <string.h>
#include <sys/file.h>
#include <sys/utsname.h>

#include "base/clock.h"
#include "base/give_back.h"
#include "base/log.h"
#include "base/signals.h"
#include "base/units.h"
#include "cli/agent_config.h"
#include "cli/commands.h"
#include "cli/reload.h"
#include "collect/trigger.h"
#include "export/shelf.h"
#include "page/page.h"
#include "profile/types.h"
#include "schedule/capture_route.h"
#include "schedule/schedule.h"
#include "service/notifier.h"
#include "service/privileges.h"
#include "status/routes.h"
#include "status/status.h"
#include "view/nameless.h"

/* Caches that grow and are dropped would otherwise leave holes of megabytes in the heap. */
#define LARGE_BLOCK (256 * KIB)

struct agent {
	struct status status;
	struct nameless_notes nameless;
	struct notifier *notifier;
	struct schedule *schedule;
	struct governor *governor;
	const struct event_opener *opener;
	struct reload_subject reload;
	struct reloader *reloader;
	bool stopping, uses_debuginfod;
};

static void log_window(const struct window_report *report)
{
	const struct account *account = &report->account;
	struct short_text length = format_duration(report->profile->duration_ns);
	if (account->taken)
		log_info("%" PRIu64 " samples in %s, %.1f%% whole stacks, %" PRIu64 " lost",
			 account->taken, length.text, account_whole_share(account),
			 account_lost(account));
	else
		log_info("no samples in %s", length.text);
}

static void deliver(void *context, const struct window_report *report)
{
	struct agent *agent = context;
	governor_deliver(agent->governor, report);
	schedule_deliver(agent->schedule, report);
	status_note_window(&agent->status, report);
	if (!report->running_types)
		return;
	EACH_TYPE(type, report->running_types)
		exporter_offer(agent->status.exporter, report->types[type].profile);
	log_window(report);
	notifier_status(agent->notifier, "%" PRIu64 " samples in the last window, %" PRIu64 " lost",
			report->account.taken, account_lost(&report->account));
	nameless_tell(&agent->nameless, report->profile, agent->uses_debuginfod);
}

static void handle_signal(void *context, const struct signalfd_siginfo *signal)
{
	struct agent *agent = context;
	if (signal->ssi_signo == SIGHUP)
		reloader_request(agent->reloader);
	else
		agent->stopping = true;
}

/*
 * Leaves in *@ret_lock_fd a descriptor that keeps other agents out until this process ends. With a
 * backend the agent can do without the folder, which is then taken out of @options.
 */
static int claim_data_dir(struct export_options *options, int *ret_lock_fd)
{
	const char *path = options->data_dir;
	CLEANUP(fd_drop) int fd = shelf_open(path);
	if (fd < 0 && (options->keep_history || !export_has_backend(options)))
		return log_failure(
			fd,
			"cannot write to %s: %s; %sgive --data-dir a folder that can be written",
			path, strerror(-fd), geteuid() ? "run as root, or " : "");
	if (fd < 0) {
		log_warning(
			"cannot write to %s: %s; failed pushes will wait in memory only, unless "
			"--data-dir is a folder that can be written",
			path, strerror(-fd));
		options->data_dir = NULL;
		return 0;
	}
	if (flock(fd, LOCK_EX | LOCK_NB) && errno == EWOULDBLOCK)
		return log_failure(-EBUSY,
				   "another agent is using %s; stop it, or give another --data-dir",
				   path);
	*ret_lock_fd = fd_move(&fd);
	return 0;
}

static void log_start(const struct agent_settings *settings, const struct exporter *exporter,
		      const struct listener *listener)
{
	const char *data_dir = settings->export.data_dir;
	log_info("sampling at %" PRIu64 " Hz in windows of %s; data in %s",
		 settings->collector.sampling.frequency,
		 format_duration(settings->collector.interval_ns).text,
		 data_dir ? data_dir : "memory");
	VEC_EACH(outlet, &exporter->outlets)
		log_info("%s", outlet_description(*outlet));
	if (!listener)
		return;
	const union address *address = listener_address(listener);
	const char *closed = access_why_closed(&settings->page, address);
	log_info("listening on http://%s (%s)", address_format(address).text,
		 closed ?: "open it in a browser for flame graphs");
}

static void log_duty_cycles(const struct agent_settings *settings)
{
	uint32_t types = sampling_types(&settings->collector.sampling);
	EACH_TYPE(type, ~0U) {
		struct duty_cycle cycle = duty_cycle_of(&settings->duty, type);
		if (types & TYPE_BIT(type) && cycle.every_ns)
			log_info("taking %s for %s in every %s", profile_types[type].name,
				 format_duration(cycle.on_ns).text,
				 format_duration(cycle.every_ns).text);
		else if (!(types & TYPE_BIT(type)) && settings->duty.of_type[type].every_ns)
			log_warning("%s has a duty cycle but is not taken; add it to --profile",
				    profile_types[type].name);
	}
}

static int sample_until_stopped(struct loop *loop, struct agent_settings *settings,
				struct agent *agent)
{
	struct utsname host = { 0 };
	uname(&host);
	CLEANUP(schedule_drop) struct schedule *schedule = NULL;
	int err = schedule_new(loop, &settings->duty, sampling_types(&settings->collector.sampling),
			       host.nodename, &schedule);
	if (err)
		return log_failure(EXIT_FAILURE, "cannot start: %s; raise the limit on open files",
				   strerror(-err));
	agent->schedule = schedule;
	struct page page = PAGE_ON(settings->export.data_dir, agent->status.exporter);
	const struct route_group routes[] = {
		{ status_routes, &agent->status },
		{ page_routes, &page, .holds_profiles = true },
		{ capture_routes, schedule, .holds_profiles = true },
		{ 0 },
	};
	CLEANUP(listener_drop) struct listener *listener = NULL;
	if (settings->listen.any.sa_family &&
	    listener_start(&settings->listen, routes, &settings->page, &listener))
		return EXIT_FAILURE;

	struct collector_options *options = &settings->collector;
	options->sampling.opener = agent->opener;
	options->paused_types = schedule_paused(schedule);
	options->deliver = deliver;
	options->context = agent;
	agent->uses_debuginfod = library_uses_debuginfod(&options->naming);
	const char *data_dir = settings->export.data_dir;
	CLEANUP(memory_drop) char *cache_dir = data_dir ? must_format("%s/cache", data_dir) : NULL;
	if (settings->cache_in_data_dir)
		options->naming.cache_dir = cache_dir;
	CLEANUP(governor_drop)
	struct governor *governor = governor_new(loop, &settings->budget, &agent->status);
	agent->governor = agent->reload.governor = governor;
	CLEANUP(collector_drop) struct collector *collector = NULL;
	if (collector_start(loop, options, &collector) || governor_start(governor, collector))
		return EXIT_FAILURE;
	privileges_seal();
	give_back_large_blocks(LARGE_BLOCK);
	status_note_start(&agent->status);
	log_duty_cycles(settings);
	log_start(settings, agent->status.exporter, listener);
	notifier_ready(agent->notifier);

	agent->reload.collector = collector;
	schedule_drive(schedule, collector);
	while (!agent->stopping)
		loop_run_once(loop);
	schedule_drive(schedule, NULL);
	governor_stop(governor);
	agent->reload.collector = NULL;
	notifier_stopping(agent->notifier);
	collector_finish(collector);
	nameless_notes_drop(&agent->nameless);
	return EXIT_SUCCESS;
}

int agent_main(int argc, char **argv)
{
	CLEANUP(assignments_drop) struct assignments arguments = { 0 };
	agent_arguments_parse(argc, argv, &arguments);
	CLEANUP(agent_settings_drop) struct agent_settings settings = agent_settings_defaults();
	if (agent_config_load(&arguments, false, &settings) ||
	    agent_config_check_backends(&settings))
		return EXIT_USAGE;
	struct agent agent = { .status = { .interval_ns = settings.collector.interval_ns,
					   .frequency = settings.collector.sampling.frequency,
					   .launched_wall_ns = clock_wall_ns(),
					   .lock = PTHREAD_MUTEX_INITIALIZER } };

	CLEANUP(event_opener_drop) struct event_opener *opener = NULL;
	if (privileges_reduce(settings.user,
			      settings.collector.sampling.types & TYPE_BIT(PROFILE_HEAP), &opener))
		return EXIT_FAILURE;
	agent.opener = opener;
	if (access_check_options(&settings.page))
		return EXIT_USAGE;

	/* A log reader that goes away must not end the agent, nor one that hangs stop it. */
	(void)signal(SIGPIPE, SIG_IGN);
	log_drop_when_stalled();
	CLEANUP(loop_drop) struct loop *loop = NULL;
	CLEANUP(signals_drop) struct signals *signals = NULL;
	int err = loop_new(&loop);
	if (!err)
		err = signals_new(loop, (const int[]){ SIGTERM, SIGINT, SIGHUP, 0 }, handle_signal,
				  &agent, &signals);
	if (err)
		return log_failure(EXIT_FAILURE, "cannot start: %s; raise the limit on open files",
				   strerror(-err));

	CLEANUP(notifier_drop) struct notifier *notifier = notifier_new(loop);
	agent.notifier = notifier;
	agent.reload = (struct reload_subject){ &arguments, &settings, &agent.status, notifier };
	CLEANUP(reloader_drop) struct reloader *reloader = NULL;
	if (reloader_new(loop, &agent.reload, &reloader))
		return EXIT_FAILURE;
	agent.reloader = reloader;
	CLEANUP(fd_drop) int lock_fd = -1;
	CLEANUP(exporter_drop) struct exporter *exporter = NULL;
	if (claim_data_dir(&settings.export, &lock_fd) ||
	    exporter_start(&settings.export, &exporter))
		return EXIT_FAILURE;
	agent.status.exporter = exporter;
	return sample_until_stopped(loop, &settings, &agent);
}
