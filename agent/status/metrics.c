#include "status/metrics.h"

#include <string.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/text.h"
#include "export/history.h"
#include "status/footprint.h"
#include "status/health.h"

struct page {
	struct buffer *out;
	const char *name; /* Of the family being written. */
};

static void start_family(struct page *page, const char *name, const char *help)
{
	page->name = name;
	buffer_format(page->out, "# HELP %s %s\n# TYPE %s %s\n", name, help, name,
		      text_ends_with(name, "_total") ? "counter" : "gauge");
}

/* @labels are names and values in turn, ended by NULL. Spaces in them become underscores. */
static void add_series(const struct page *page, double value, const char *const *labels)
{
	struct buffer *out = page->out;
	size_t start = out->len;
	buffer_append_text(out, page->name);
	for (const char *const *pair = labels; *pair; pair += 2)
		buffer_format(out, "%c%s=\"%s\"%s", pair == labels ? '{' : ',', pair[0], pair[1],
			      pair[2] ? "" : "}");
	for (char *space = out->data + start; (space = strchr(space, ' '));)
		*space = '_';
	buffer_format(out, " %.15g\n", value);
}

#define SERIES(page, value, ...) \
	add_series(page, (double)(value), (const char *const[]){ __VA_ARGS__, NULL })

static void add_single(struct page *page, const char *name, double value, const char *help)
{
	start_family(page, name, help);
	SERIES(page, value, NULL);
}

static double seconds(uint64_t ns)
{
	return (double)ns / SECOND;
}

static void describe_samples(struct page *page, const struct account *total)
{
	start_family(page, "wick_samples_total", "Samples taken: in a profile, or lost and why.");
	SERIES(page, account_delivered(total), "outcome", "collected");
	for (enum loss loss = 0; loss < NR_LOSSES; loss++)
		SERIES(page, total->lost[loss], "outcome", loss_text(loss));

	start_family(page, "wick_stacks_total", "Collected samples by how their user stack ends.");
	for (enum stack_end end = 0; end < NR_STACK_ENDS; end++) {
		if (end < FIRST_TRUNCATED_END)
			SERIES(page, total->ends[end], "state", stack_end_text(end));
		else
			SERIES(page, total->ends[end], "state", "truncated", "reason",
			       stack_end_text(end));
	}
	start_family(page, "wick_frames_total", "Frames of collected samples.");
	SERIES(page, total->named_frames, "state", "named");
	SERIES(page, total->frames - total->named_frames, "state", "unnamed");

	add_single(page, "wick_late_stacks_total", total->finished_late,
		   "Samples whose walk was finished in user space.");
	add_single(page, "wick_suppressed_ticks_total", total->suppressed_ticks,
		   "Timer ticks that the kernel kept from the sampler.");
	add_single(page, "wick_skipped_runs_total", total->skipped_runs,
		   "Runs of tracepoints' programs that the kernel skipped.");
	add_single(page, "wick_lost_records_total", total->lost_records,
		   "Process and mapping events that the kernel had no room for.");
}

static void describe_windows(struct page *page, const struct progress *progress)
{
	add_single(page, "wick_windows_total", progress->windows,
		   "Windows drained from the kernel.");
	add_single(page, "wick_last_window_timestamp_seconds",
		   progress->windows ? seconds(clock_to_wall_ns(progress->last_window_ns)) : 0,
		   "When the last window was drained.");
	const struct table_use *end = progress->tables + NR_TABLES;
	start_family(page, "wick_table_used",
		     "Use of each bounded table as the last window ended.");
	for (const struct table_use *table = progress->tables; table < end && table->name; table++)
		SERIES(page, table->used, "table", table->name);
	start_family(page, "wick_table_capacity", "The bound of each table.");
	for (const struct table_use *table = progress->tables; table < end && table->name; table++)
		SERIES(page, table->capacity, "table", table->name);
}

static void describe_reloads(struct page *page, const struct progress *progress)
{
	start_family(page, "wick_config_reloads_total", "Reloads of the configuration.");
	SERIES(page, progress->reloads - progress->failed_reloads, "result", "success");
	SERIES(page, progress->failed_reloads, "result", "failure");
	add_single(page, "wick_config_last_reload_successful", !progress->last_reload_failed,
		   "0 if the last reload failed, so that older settings are in use.");
}

static void describe_budgets(struct page *page, const struct budget_state *budget,
			     uint64_t frequency)
{
	const struct economy *economy = &budget->economy;
	add_single(page, "wick_sampling_frequency_hertz",
		   (double)frequency / (1 << economy->rate_shift),
		   "Samples per second of CPU time.");
	add_single(page, "wick_memory_budget_bytes", budget->memory_limit, "0 if there is none.");
	add_single(page, "wick_memory_bytes", budget->memory_bytes,
		   "The agent, its children and the kernel's tables, at the last look.");
	add_single(page, "wick_cpu_budget_cores", budget->core_limit, "0 if there is none.");
	add_single(page, "wick_bpf_cpu_seconds_total", seconds(budget->bpf_ns),
		   "Time that BPF programs spent on samples.");
	start_family(page, "wick_budget_measure", "1 while a budget calls for this measure.");
	SERIES(page, economy->evicts, "measure", "evict");
	SERIES(page, economy->postpones_lines, "measure", "postpone_lines");
	SERIES(page, economy->rate_shift > 0, "measure", "lower_rate");
	add_single(page, "wick_budget_changes_total", budget->nr_changes,
		   "Times that the measures have changed.");
	add_single(page, "wick_stopped_indexers_total", budget->nr_stopped_children,
		   "Children that were ended for want of memory.");
}

static void describe_deliveries(struct page *page, const struct exporter *exporter)
{
	static const char *const results[NR_PUSH_RESULTS] = {
		[PUSH_DELIVERED] = "delivered",	  [PUSH_REJECTED] = "rejected",
		[PUSH_THROTTLED] = "throttled",	  [PUSH_FAILED] = "failed",
		[PUSH_UNANSWERED] = "unanswered",
	};
	static const char *const fates[NR_FATES] = {
		[FATE_DELIVERED] = "delivered",	  [FATE_REJECTED] = "rejected",
		[FATE_QUEUE_FULL] = "queue_full", [FATE_SPOOL_FULL] = "spool_full",
		[FATE_EXPIRED] = "expired",	  [FATE_DAMAGED] = "damaged",
		[FATE_UNWRITABLE] = "unwritable",
	};
	start_family(page, "wick_pushes_total", "Tries at delivering one profile.");
	VEC_EACH(outlet, &exporter->outlets)
		for (enum push_result result = 0; result < NR_PUSH_RESULTS; result++)
			SERIES(page, outlet_tally(*outlet)->pushes[result], "backend",
			       outlet_name(*outlet), "result", results[result]);
	start_family(page, "wick_export_samples_total", "Samples delivered, or dropped and why.");
	VEC_EACH(outlet, &exporter->outlets)
		for (enum fate fate = 0; fate < NR_FATES; fate++)
			SERIES(page, outlet_tally(*outlet)->samples[fate], "backend",
			       outlet_name(*outlet), "outcome", fates[fate]);
	start_family(page, "wick_export_bytes_total", "Size of the profiles delivered.");
	VEC_EACH(outlet, &exporter->outlets)
		SERIES(page, outlet_tally(*outlet)->delivered_bytes, "backend",
		       outlet_name(*outlet));
	start_family(page, "wick_last_delivery_timestamp_seconds",
		     "When a profile was last delivered.");
	VEC_EACH(outlet, &exporter->outlets)
		SERIES(page, seconds(outlet_tally(*outlet)->last_delivery_ns), "backend",
		       outlet_name(*outlet));
}

static void describe_backlogs(struct page *page, const struct exporter *exporter)
{
	start_family(page, "wick_queue_bytes", "Profiles that wait in memory.");
	VEC_EACH(outlet, &exporter->outlets) {
		const struct tally *tally = outlet_tally(*outlet);
		SERIES(page, tally->window_bytes + tally->fresh_bytes + tally->unsaved_bytes,
		       "backend", outlet_name(*outlet));
	}
	start_family(page, "wick_spool_bytes",
		     "Disk space of the pushes that wait for another try.");
	VEC_EACH(outlet, &exporter->outlets)
		if (!outlet_is_history(*outlet))
			SERIES(page, outlet_tally(*outlet)->disk_bytes, "backend",
			       outlet_name(*outlet));
	start_family(page, "wick_spool_pushes", "Pushes that wait on disk for another try.");
	VEC_EACH(outlet, &exporter->outlets)
		if (!outlet_is_history(*outlet))
			SERIES(page, outlet_tally(*outlet)->disk_files, "backend",
			       outlet_name(*outlet));
	VEC_EACH(outlet, &exporter->outlets)
		if (outlet_is_history(*outlet))
			add_single(page, "wick_history_bytes", outlet_tally(*outlet)->disk_bytes,
				   "Disk space of the profiles kept on this host.");
}

static void describe_agent(struct page *page, struct status *status)
{
	start_family(page, "wick_build_info", "Always 1.");
	SERIES(page, 1, "version", WICK_VERSION);
	CLEANUP(health_drop) struct health health = health_judge(status, clock_now_ns());
	start_family(page, "wick_stage_state", "0 if a stage is ok, 1 if degraded, 2 if failing.");
	VEC_EACH(stage, &health.stages)
		SERIES(page, stage->state, "stage", stage->name);
	add_single(page, "wick_suppressed_logs_total", log_suppressed(),
		   "Log lines held back by the rate limit or a stalled reader.");

	struct footprint used = footprint_measure();
	add_single(page, "process_start_time_seconds", seconds(status->launched_wall_ns),
		   "When the agent started.");
	add_single(page, "process_cpu_seconds_total", used.cpu_seconds, "CPU time of the agent.");
	add_single(page, "wick_indexer_cpu_seconds_total", used.child_cpu_seconds,
		   "CPU time of the children that have indexed binaries.");
	add_single(page, "process_resident_memory_bytes", used.resident_bytes,
		   "Resident memory of the agent.");
	add_single(page, "wick_peak_resident_memory_bytes", used.peak_resident_bytes,
		   "The most resident memory that the agent has had.");
	add_single(page, "wick_bpf_map_bytes", used.bpf_map_bytes,
		   "Memory of the agent's BPF maps, as the kernel reports it.");
	add_single(page, "process_open_fds", used.open_fds, "Open file descriptors.");
}

void metrics_describe(struct status *status, struct buffer *out)
{
	struct page page = { out };
	struct progress progress = status_progress(status);
	describe_samples(&page, &progress.total);
	describe_windows(&page, &progress);
	describe_reloads(&page, &progress);
	describe_budgets(&page, &progress.budget, status->frequency);
	pthread_mutex_lock(&status->exporter->lock);
	describe_deliveries(&page, status->exporter);
	describe_backlogs(&page, status->exporter);
	pthread_mutex_unlock(&status->exporter->lock);
	describe_agent(&page, status);
}
