#include <inttypes.h>
#include <signal.h>
#include <string.h>
#include <time.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/signals.h"
#include "base/units.h"
#include "cli/command.h"
#include "cli/commands.h"
#include "cli/flags.h"
#include "cli/outputs.h"
#include "cli/summary.h"
#include "cli/time_shares.h"
#include "collect/collector.h"
#include "collect/totals.h"
#include "process/procfs.h"
#include "view/nameless.h"

#define DEFAULT_FREQUENCY 99
#define WINDOW (5 * SECOND)
/* Someone is waiting for this very profile, and would rather have it named than early. */
#define PATIENCE MINUTE
#define PROGRESS_INTERVAL (250 * MILLISECOND)
/* timeout(1), for one, sends its signal twice. */
#define ECHO_TIME (500 * MILLISECOND)
#define MAX_RECORDING_MEMORY GIB

struct record_settings {
	struct collector_options collector;
	struct output_settings output;
	uint64_t duration_ns;
	char default_output[48];
};

struct target_exit {
	struct watch watch;
	struct recording *recording;
	int fd;
};

struct recording {
	const struct record_settings *settings;
	struct loop *loop;
	struct signals *signals;
	struct collector *collector;
	struct command command;
	VEC(struct target_exit) exits;
	size_t nr_running;
	struct watch deadline, progress;
	uint64_t started_ns, stopped_ns; /* The second is 0 until then. */
	bool command_runs, ended_command;

	struct totals totals;
	struct thread_time_list thread_times;
};

static void recording_drop(struct recording *recording)
{
	collector_free(recording->collector);
	VEC_EACH(exit, &recording->exits)
		fd_drop(&exit->fd);
	vec_free(&recording->exits);
	signals_free(recording->signals);
	loop_free(recording->loop);
	command_drop(&recording->command);
	totals_drop(&recording->totals);
	vec_free(&recording->thread_times);
}

static void stop(struct recording *recording)
{
	if (!recording->stopped_ns)
		recording->stopped_ns = clock_now_ns();
}

static void stop_early(struct recording *recording)
{
	stop(recording);
	if (recording->command_runs && !recording->ended_command) {
		kill(recording->command.pid, SIGTERM);
		recording->ended_command = true;
	}
}

static void merge_window(void *context, const struct window_report *report)
{
	struct recording *recording = context;
	totals_add(&recording->totals, report);
	if (!recording->stopped_ns &&
	    profile_memory(recording->totals.profile) > MAX_RECORDING_MEMORY) {
		log_warning(
			"the recording has reached its limit of %s and ends here; for long runs use `wick agent`",
			format_size(MAX_RECORDING_MEMORY).text);
		stop_early(recording);
	}
}

static void on_signal(void *context, const struct signalfd_siginfo *signal)
{
	struct recording *recording = context;
	stop(recording);
	if (recording->collector && clock_now_ns() - recording->stopped_ns > ECHO_TIME) {
		log_warning("not waiting for names, so some frames will lack them");
		collector_stop_waiting(recording->collector);
	}
	/* What comes from the terminal has reached the command too. */
	if (recording->command_runs && signal->ssi_code != SI_KERNEL)
		kill(recording->command.pid, (int)signal->ssi_signo);
}

static void on_deadline(void *context)
{
	stop_early(context);
}

static void on_target_exit(void *context)
{
	const struct target_exit *exit = context;
	struct recording *recording = exit->recording;
	loop_unwatch(recording->loop, exit->fd);
	recording->nr_running--;
	/* A command is the last target, and sets the length whatever else is profiled beside it. */
	bool is_command =
		recording->command.pid && exit == &recording->exits.items[recording->exits.len - 1];
	recording->command_runs &= !is_command;
	if (is_command || !recording->nr_running)
		stop(recording);
}

static void show_progress(void *context)
{
	struct recording *recording = context;
	uint64_t now = clock_now_ns();
	char line[96];
	(void)snprintf(line, sizeof(line),
		       "recording: %" PRIu64 "s, %" PRIu64 " samples (Ctrl-C to stop)",
		       (uint64_t)((now - recording->started_ns) / SECOND),
		       collector_samples_taken(recording->collector));
	log_set_progress(line);
	loop_set_timer(recording->loop, &recording->progress, now + PROGRESS_INTERVAL);
}

/* A recording of processes ends with them, unless a cgroup is recorded too. */
static void watch_targets(struct recording *recording, const struct sampling_options *sampling)
{
	if (sampling->cgroups.len && !recording->command.pid)
		return;
	vec_reserve(&recording->exits, sampling->pids.len);
	VEC_EACH(pid, &sampling->pids) {
		struct target_exit *exit = &recording->exits.items[recording->exits.len++];
		*exit = (struct target_exit){ { on_target_exit, exit },
					      recording,
					      process_exit_fd(*pid) };
		recording->nr_running += !loop_watch(recording->loop, exit->fd, &exit->watch);
	}
	recording->command_runs = recording->command.pid && recording->nr_running;
	if (sampling->pids.len && !recording->nr_running)
		stop(recording);
}

/* As under nohup. */
static bool is_ignored(int number)
{
	struct sigaction action;
	return !sigaction(number, NULL, &action) && action.sa_handler == SIG_IGN;
}

static int start_recording(struct recording *recording, struct collector_options *options)
{
	/* Ctrl-C also ends a reader of our messages, and the profile must still be saved. */
	(void)signal(SIGPIPE, SIG_IGN);
	options->deliver = merge_window;
	options->context = recording;
	options->sampling.times_threads = log_enabled(LOG_LEVEL_INFO);
	int err = loop_new(&recording->loop);
	err = err ? err
		  : signals_new(
			    recording->loop,
			    (const int[]){ SIGINT, SIGTERM, is_ignored(SIGHUP) ? 0 : SIGHUP, 0 },
			    on_signal, recording, &recording->signals);
	if (err)
		return log_failure(err, "cannot start: %s", strerror(-err));
	err = collector_start(recording->loop, options, &recording->collector);
	if (err)
		return err;
	collector_await_triggers(recording->collector);
	watch_targets(recording, &options->sampling);
	recording->started_ns = clock_now_ns();
	recording->deadline = (struct watch){ on_deadline, recording };
	recording->progress = (struct watch){ show_progress, recording };
	if (recording->settings->duration_ns)
		loop_set_timer(recording->loop, &recording->deadline,
			       recording->started_ns + recording->settings->duration_ns);
	if (isatty(STDERR_FILENO) && log_enabled(LOG_LEVEL_INFO))
		loop_set_timer(recording->loop, &recording->progress,
			       recording->started_ns + PROGRESS_INTERVAL);
	log_info("sampling at %" PRIu64 " Hz on %u CPUs", options->sampling.frequency,
		 collector_nr_cpus(recording->collector));
	return 0;
}

static void run_to_end(struct recording *recording)
{
	while (!recording->stopped_ns)
		loop_run_once(recording->loop);
	loop_cancel_timer(recording->loop, &recording->deadline);
	if (recording->progress.due_ns) {
		loop_cancel_timer(recording->loop, &recording->progress);
		log_set_progress("naming frames (Ctrl-C to skip)");
	}
	collector_finish(recording->collector);
	VEC_EACH(time, collector_thread_times(recording->collector))
		vec_push(&recording->thread_times, *time);
	collector_free(MOVE(recording->collector));
	log_set_progress(NULL);
}

static int save_recording(struct recording *recording, struct outputs *outputs)
{
	struct profile *profile = recording->totals.profile;
	const struct account *account = &recording->totals.account;
	const char *cause =
		recording->totals.types == TYPE_BIT(PROFILE_CPU)
			? "the target used too little CPU; record for longer, raise --frequency, or see where it waits with --profile wall"
			: "nothing that these types count has happened; record for longer";
	if (account->lost[LOSS_UNTRACKED])
		cause = "none of the calls that were seen could be followed to its end";
	if (account->filtered_late || account->lost[LOSS_LABELS_LATE])
		cause = "nothing that ran passed the filter; record without it to see the labels";
	if (!account_delivered(account))
		return log_failure(-ENODATA, "no samples in %s, so nothing was written: %s",
				   format_duration(profile->duration_ns).text, cause);
	totals_annotate(&recording->totals);
	print_summary(profile, account);
	print_time_shares(&recording->thread_times, profile,
			  account->filtered_late || account->lost[LOSS_LABELS_LATE]);
	CLEANUP(nameless_notes_drop) struct nameless_notes notes = { 0 };
	nameless_tell(&notes, profile,
		      library_uses_debuginfod(&recording->settings->collector.naming));
	return outputs_write(outputs, profile, &(struct view_options){ 0 });
}

static int record(struct record_settings *settings, char **command)
{
	CLEANUP(outputs_drop) struct outputs outputs = { 0 };
	int status = outputs_open(&settings->output, &outputs);
	if (status)
		return status;
	CLEANUP(recording_drop)
	struct recording recording = { settings, .command = COMMAND_NONE };
	if (*command) {
		if (command_prepare(command, outputs.take_stdout, &recording.command))
			return EXIT_FAILURE;
		vec_push(&settings->collector.sampling.pids, recording.command.pid);
		settings->collector.sampling.command = command;
	}
	if (start_recording(&recording, &settings->collector))
		return EXIT_FAILURE;
	if (*command)
		collector_await_process(recording.collector, recording.command.pid);
	status = *command ? command_release(&recording.command) : 0;
	if (status)
		return status;
	run_to_end(&recording);
	int err = save_recording(&recording, &outputs);
	/* A command that was interrupted takes as long as it needs. */
	while (recording.command_runs && !recording.ended_command)
		loop_run_once(recording.loop);
	status = *command ? command_reap(&recording.command) : 0;
	if (status && !recording.ended_command)
		return status;
	return err ? EXIT_FAILURE : EXIT_SUCCESS;
}

static void choose_default_output(struct record_settings *settings)
{
	time_t now = time(NULL);
	struct tm local;
	(void)strftime(settings->default_output, sizeof(settings->default_output),
		       "wick-%Y%m%d-%H%M%S.pb.gz", localtime_r(&now, &local));
	vec_push(&settings->output.paths, settings->default_output);
}

static void record_settings_drop(struct record_settings *settings)
{
	collector_options_drop(&settings->collector);
	vec_free(&settings->output.paths);
}

int record_main(int argc, char **argv)
{
	static const struct flag record_flags[] = {
		{ "duration", 'd', "DURATION",
		  "stop after this long, such as 30s; a command is then ended", flag_set_duration,
		  offsetof(struct record_settings, duration_ns), MILLISECOND, 720 * HOUR },
		{ 0 },
	};
	CLEANUP(record_settings_drop)
	struct record_settings settings = {
		.collector = { .sampling.frequency = DEFAULT_FREQUENCY,
			       .naming = library_default_options(),
			       .interval_ns = WINDOW,
			       .patience_ns = PATIENCE },
	};
	const struct flag_group groups[] = {
		{ "Recording", record_flags, &settings },
		{ "Output", output_flags, &settings.output },
		COLLECTOR_FLAG_GROUPS(&settings.collector),
		{ 0 },
	};
	const struct command_line line = {
		.name = "record",
		.usage = "[-d DURATION] [-o FILE]... [FLAGS] [-- COMMAND...]",
		.description =
			"Profiles a command, processes, a cgroup or everything, until the command ends, the\n"
			"duration passes or Ctrl-C. Without -o it writes wick-DATE-TIME.pb.gz here.\n"
			"It exits as the command did.\n",
		.examples =
			"  sudo wick record -- make -j8\n"
			"  sudo wick record -d 30s -p $(pidof redis-server) -o redis.pb.gz\n"
			"  sudo wick record -d 10s --cgroup system.slice/nginx.service -o nginx.folded\n",
		.groups = groups,
		.takes_command = true,
	};
	int first_operand = options_parse(&line, argc, argv);
	if (!settings.output.paths.len && settings.output.format)
		return log_failure(
			EXIT_USAGE,
			"--format needs a place to write to; add -o FILE, or -o - for a pipe");
	if (!settings.output.paths.len)
		choose_default_output(&settings);
	return record(&settings, argv + first_operand);
}
