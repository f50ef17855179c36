/*
 * A destination's thread switches to new settings between two pushes, and borrows the old ones
 * until then. The next reload waits for that, so there are never more than two sets besides the
 * first.
 */
#include "cli/reload.h"

#include "base/clock.h"
#include "base/workers.h"
#include "cli/agent_config.h"

#define SETTLING_CHECK (20 * MILLISECOND)

/* With the backends' flags, these take effect on a reload. Any other needs a restart. */
static const char *const reloadable_flags[] = {
	"label",
	"send-label",
	"match",
	"pods",
	"max-series",
	"history",
	"history-size",
	"history-age",
	"push-spread",
	"push-timeout",
	"push-concurrency",
	"log-level",
	"shutdown-timeout",
	"log-format",
	"memory-budget",
	"cpu-budget",
};

/* One reading of the settings. */
struct edition {
	struct job job;
	struct reloader *reloader;
	struct assignments arguments;
	struct agent_settings settings;
	struct export_plan plan;
	int err;

	/* What the running agent is bound to. */
	uint64_t interval_ns, queue_bytes, spool_bytes, spool_age_ns;
	char *data_dir;
};

struct reloader {
	struct loop *loop;
	const struct reload_subject *subject;
	struct workers *workers;
	struct watch settling_timer;
	struct edition *current, *previous;
	bool busy, requested;
};

static void edition_free(struct edition *edition)
{
	if (!edition)
		return;
	export_plan_drop(&edition->plan);
	agent_settings_drop(&edition->settings);
	assignments_drop(&edition->arguments);
	free(edition->data_dir);
	free(edition);
}

static int read_edition(struct edition *edition)
{
	struct agent_settings *settings = &edition->settings;
	if (agent_config_load(&edition->arguments, true, settings) ||
	    agent_config_check_backends(settings))
		return -EINVAL;
	struct export_options *export = &settings->export;
	export->data_dir = edition->data_dir;
	export->queue_bytes = edition->queue_bytes;
	export->spool_bytes = edition->spool_bytes;
	export->spool_age_ns = edition->spool_age_ns;
	if (!assignments_winner(&settings->given, "push-spread"))
		export->spread_ns = edition->interval_ns;
	if (!export->data_dir && (export->keep_history || !export_has_backend(export)))
		return log_failure(-EROFS,
				   "profiles cannot be kept on this host, since data_dir "
				   "could not be written at the start; fix that and restart");
	return export_plan_make(export, &edition->plan);
}

static void run_reading(struct job *job)
{
	struct edition *edition = CONTAINER_OF(job, struct edition, job);
	edition->err = read_edition(edition);
}

static bool is_reloadable(const struct key *key)
{
	for (size_t i = 0; i < ARRAY_LEN(reloadable_flags); i++)
		if (strcmp(key->flag->name, reloadable_flags[i]) == 0)
			return true;
	return key->section;
}

static void warn_of_restart(const struct agent_settings *first, struct agent_settings *now)
{
	CLEANUP(agent_tables_drop) struct agent_tables tables = agent_tables_for(now);
	CLEANUP(buffer_drop) struct buffer names = { 0 };
	VEC_EACH(key, &tables.keys)
		if (!is_reloadable(key) &&
		    !assignments_agree(&first->given, &now->given, key->flag->name))
			buffer_format(&names, ", %s", key->path);
	if (now->collector.sampling.cpu_label && !first->collector.sampling.cpu_label)
		buffer_append_text(&names, ", the cpu in send_label");
	if (names.len)
		log_warning("these changes take effect only when the agent is restarted: %s",
			    names.data + 2);
}

static int switch_over(const struct reload_subject *subject, struct edition *edition)
{
	struct exporter *exporter = subject->status->exporter;
	struct agent_settings *settings = &edition->settings;
	int err = collector_check_policy(subject->collector, &settings->collector.policy);
	err = err ? err : governor_check(subject->governor, &settings->budget);
	err = err ? err : exporter_switch(exporter, &edition->plan);
	if (err)
		return err;
	governor_set_options(subject->governor, &settings->budget);
	collector_set_policy(subject->collector, &settings->collector.policy);
	log_set_level(settings->logging.level);
	log_set_format(settings->logging.format);
	warn_of_restart(subject->first, settings);
	log_info("reloaded %s", settings->config_path);
	VEC_EACH(outlet, &exporter->outlets)
		log_info("%s", outlet_description(*outlet));
	return 0;
}

static void conclude(const struct reload_subject *subject, int err)
{
	if (err)
		log_error(
			"%s was not reloaded, so the old settings stay; fix it and send SIGHUP again",
			subject->first->config_path);
	status_note_reload(subject->status, !err);
	notifier_ready(subject->notifier);
}

static void check_settling(void *context)
{
	struct reloader *reloader = context;
	if (!reloader->subject->collector)
		return;
	if (!exporter_settle(reloader->subject->status->exporter)) {
		loop_set_timer(reloader->loop, &reloader->settling_timer,
			       clock_now_ns() + SETTLING_CHECK);
		return;
	}
	edition_free(MOVE(reloader->previous));
	reloader->busy = false;
	if (reloader->requested)
		reloader_request(reloader);
}

static void finish_reading(struct job *job, bool cancelled)
{
	struct edition *edition = CONTAINER_OF(job, struct edition, job);
	struct reloader *reloader = edition->reloader;
	if (cancelled || !reloader->subject->collector) {
		edition_free(edition);
		return;
	}
	int err = edition->err ? edition->err : switch_over(reloader->subject, edition);
	if (err) {
		edition_free(edition);
	} else {
		reloader->previous = reloader->current;
		reloader->current = edition;
	}
	conclude(reloader->subject, err);
	check_settling(reloader);
}

static struct edition *edition_new(struct reloader *reloader)
{
	const struct agent_settings *first = reloader->subject->first;
	struct edition *edition = NEW(struct edition);
	*edition = (struct edition){
		.job = { run_reading, finish_reading },
		.reloader = reloader,
		.settings = agent_settings_defaults(),
		.interval_ns = first->collector.interval_ns,
		.queue_bytes = first->export.queue_bytes,
		.spool_bytes = first->export.spool_bytes,
		.spool_age_ns = first->export.spool_age_ns,
		.data_dir = first->export.data_dir ? must_strdup(first->export.data_dir) : NULL,
	};
	assignments_append(&edition->arguments, reloader->subject->arguments);
	return edition;
}

void reloader_request(struct reloader *reloader)
{
	const struct reload_subject *subject = reloader->subject;
	if (!subject->collector)
		return;
	if (!subject->first->config_path) {
		log_warning("there is nothing to reload; start the agent with --config FILE");
		return;
	}
	reloader->requested = reloader->busy;
	if (reloader->busy) {
		log_info("this reload waits for the last one to finish");
		return;
	}
	notifier_reloading(subject->notifier);
	struct edition *edition = edition_new(reloader);
	int err = workers_submit(reloader->workers, &edition->job);
	reloader->busy = !err;
	if (err) {
		edition_free(edition);
		conclude(subject, err);
	}
}

int reloader_new(struct loop *loop, const struct reload_subject *subject, struct reloader **ret)
{
	static const struct workers_options one_thread = { "reload", 1, 1, SECOND, MINUTE };
	CLEANUP(reloader_drop) struct reloader *reloader = NEW(struct reloader);
	*reloader =
		(struct reloader){ loop, subject, .settling_timer = { check_settling, reloader } };
	int err = workers_new(loop, &one_thread, &reloader->workers);
	if (err)
		return log_failure(err, "cannot start: %s; raise the limit on open files",
				   strerror(-err));
	*ret = MOVE(reloader);
	return 0;
}

void reloader_free(struct reloader *reloader)
{
	if (!reloader)
		return;
	loop_cancel_timer(reloader->loop, &reloader->settling_timer);
	workers_free(reloader->workers);
	edition_free(reloader->current);
	edition_free(reloader->previous);
	free(reloader);
}
