#include "status/health.h"

#include <inttypes.h>
#include <stdarg.h>

#include "base/clock.h"
#include "base/units.h"
#include "export/history.h"

#define PATIENCE_WINDOWS 3
/* A window may be held back while the files that it needs are indexed. */
#define STALL_GRACE MINUTE
/* A share of fewer samples says little. */
#define MIN_SAMPLES 20

static PRINTF_LIKE(4) void add_stage(struct health *health, const char *name,
				     enum stage_state state, const char *format, ...)
{
	struct stage stage = { .state = state };
	(void)snprintf(stage.name, sizeof(stage.name), "%s", name);
	va_list args;
	va_start(args, format);
	(void)vsnprintf(stage.detail, sizeof(stage.detail), format, args);
	va_end(args);
	vec_push(&health->stages, stage);
	health->ready &= state != STAGE_FAILING;
}

static enum loss commonest_loss(const struct account *account)
{
	enum loss worst = 0;
	for (enum loss loss = 0; loss < NR_LOSSES; loss++)
		if (account->lost[loss] > account->lost[worst])
			worst = loss;
	return worst;
}

static enum stack_end commonest_cut(const struct account *account)
{
	enum stack_end worst = FIRST_TRUNCATED_END;
	for (enum stack_end end = worst; end < NR_STACK_ENDS; end++)
		if (account->ends[end] > account->ends[worst])
			worst = end;
	return worst;
}

static uint64_t time_since(const struct progress *progress, uint64_t moment_ns, uint64_t now_ns)
{
	return now_ns - CLAMP(moment_ns, progress->started_ns, now_ns);
}

static void judge_sampling(struct health *health, const struct progress *progress,
			   uint64_t patience_ns, uint64_t period_ns, uint64_t now_ns)
{
	const struct account *last = &progress->last;
	uint64_t no_window_ns = time_since(progress, progress->last_window_ns, now_ns);
	uint64_t no_sample_ns = time_since(progress, progress->last_sample_ns, now_ns);
	/* An idle CPU ticks too. Only windows that have come can show that there were none. */
	uint64_t no_tick_ns = time_since(progress, progress->last_tick_ns,
					 MAX(progress->last_window_ns, progress->started_ns));
	uint64_t lost = account_lost(last);
	health->live = !progress->started_ns || no_window_ns <= patience_ns + STALL_GRACE;
	if (!progress->started_ns)
		add_stage(health, "sampling", STAGE_FAILING, "not started yet");
	else if (!health->live)
		add_stage(health, "sampling", STAGE_FAILING, "no window for %s; restart the agent",
			  format_duration(no_window_ns).text);
	else if (no_tick_ns > patience_ns + 2 * period_ns)
		add_stage(health, "sampling", STAGE_FAILING,
			  "no timer tick has reached the sampler for %s; run `wick check`",
			  format_duration(no_tick_ns).text);
	else if (lost)
		add_stage(health, "sampling",
			  2 * lost > last->taken ? STAGE_FAILING : STAGE_DEGRADED,
			  "%" PRIu64 " of %" PRIu64 " samples were lost (%s)", lost, last->taken,
			  loss_text(commonest_loss(last)));
	else if (no_sample_ns > patience_ns && !last->taken)
		add_stage(
			health, "sampling", STAGE_DEGRADED,
			"no samples for %s; the targets are idle, gone, or outside this PID namespace",
			format_duration(no_sample_ns).text);
	else
		add_stage(health, "sampling", STAGE_OK, "%" PRIu64 " samples in the last window",
			  last->taken);
}

static void judge_stacks(struct health *health, const struct account *last)
{
	double whole = account_whole_share(last);
	if (whole < 50 && account_truncated(last) >= MIN_SAMPLES)
		add_stage(health, "unwinding", STAGE_DEGRADED, "%.1f%% of stacks are whole (%s)",
			  whole, stack_end_text(commonest_cut(last)));
	else
		add_stage(health, "unwinding", STAGE_OK, "%.1f%% of stacks are whole", whole);

	double named =
		last->frames ? 100.0 * (double)last->named_frames / (double)last->frames : 100;
	bool nameless = named < 10 && account_delivered(last) >= MIN_SAMPLES;
	add_stage(health, "naming", nameless ? STAGE_DEGRADED : STAGE_OK,
		  "%.1f%% of frames have names", named);
}

static void judge_budget(struct health *health, const struct budget_state *budget,
			 uint64_t frequency)
{
	CLEANUP(buffer_drop) struct buffer text = { 0 };
	budget_state_describe(budget, frequency, &text);
	add_stage(health, "budget", text.len ? STAGE_DEGRADED : STAGE_OK, "%s",
		  text.len ? text.data : "nothing is given up");
}

static void judge_outlet(struct health *health, struct outlet *outlet)
{
	const char *name = outlet_name(outlet);
	struct tally *tally = outlet_tally(outlet);
	struct condition delivery = tally_read(tally, &tally->delivery);
	if (delivery.failures)
		add_stage(health, name,
			  delivery.failures >= FAILURES_OF_AN_OUTAGE ? STAGE_FAILING
								     : STAGE_DEGRADED,
			  "%s (%" PRIu64 " in a row)", delivery.problem, delivery.failures);
	else
		add_stage(health, name, STAGE_OK, "%" PRIu64 " samples delivered",
			  (uint64_t)tally->samples[FATE_DELIVERED]);
	if (outlet_is_history(outlet))
		return;

	CLEANUP(memory_drop) char *spool_name = must_format("%s_spool", name);
	struct condition spool = tally_read(tally, &tally->spool);
	if (spool.failures)
		add_stage(health, spool_name, STAGE_DEGRADED, "%s", spool.problem);
	else
		add_stage(health, spool_name, STAGE_OK, "%" PRIu64 " pushes wait",
			  (uint64_t)tally->disk_files);
}

struct health health_judge(struct status *status, uint64_t now_ns)
{
	struct health health = { .ready = true };
	struct progress progress = status_progress(status);
	judge_sampling(&health, &progress, PATIENCE_WINDOWS * status->interval_ns,
		       SECOND / status->frequency, now_ns);
	judge_stacks(&health, &progress.last);
	judge_budget(&health, &progress.budget, status->frequency);
	pthread_mutex_lock(&status->exporter->lock);
	VEC_EACH(outlet, &status->exporter->outlets)
		judge_outlet(&health, *outlet);
	pthread_mutex_unlock(&status->exporter->lock);
	return health;
}

void health_drop(struct health *health)
{
	vec_free(&health->stages);
}

void health_describe(const struct health *health, struct buffer *out)
{
	static const char *const states[] = { "ok", "degraded", "failing" };
	VEC_EACH(stage, &health->stages)
		buffer_format(out, "%s: %s: %s\n", stage->name, states[stage->state],
			      stage->detail);
}
