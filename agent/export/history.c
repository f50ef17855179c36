#include "export/history.h"

#include "base/log.h"
#include "base/units.h"
#include "export/split.h"
#include "store/database.h"
#include "store/writer.h"

#define HISTORY_NAME "history"

struct history {
	const struct export_options *options;
	struct tally *tally;
	struct store_writer *writer;
};

static struct store_limits limits_of(const struct export_options *options)
{
	return (struct store_limits){ options->history_bytes, options->history_age_ns };
}

static void take_window(void *context, const struct profile *window)
{
	struct history *history = context;
	struct tally *tally = history->tally;
	CLEANUP(vec_drop) struct label_list fixed = { 0 };
	VEC_EACH(label, &history->options->labels.fixed)
		vec_push(&fixed, { (char *)label->name, (char *)label->value });
	CLEANUP(buffer_drop) struct buffer problem = { 0 };
	int64_t size =
		store_write(history->writer, &(struct store_window){ window, &fixed }, &problem);
	tally->disk_bytes = store_disk_bytes(history->writer);
	if (!profile_nr_samples(window))
		return;
	tally->pushes[size < 0 ? PUSH_FAILED : PUSH_DELIVERED]++;
	if (size >= 0) {
		tally_delivery(tally, split_count_samples(window), size);
		if (tally_note(tally, &tally->delivery, NULL) >= FAILURES_OF_AN_OUTAGE)
			log_info("writing to %s/" HISTORY_FILE " again",
				 history->options->data_dir);
		return;
	}
	tally->samples[FATE_UNWRITABLE] += split_count_samples(window);
	if (!tally_note(tally, &tally->delivery, problem.data))
		log_warning("profiles are being lost: %s", problem.data);
}

/* Does a piece of the work that is not urgent. False if the rest can wait for the next window. */
static bool do_chore(struct history *history)
{
	CLEANUP(buffer_drop) struct buffer problem = { 0 };
	int result = store_tidy(history->writer, &problem);
	history->tally->disk_bytes = store_disk_bytes(history->writer);
	/* Once windows fail too, they say why. */
	if (result < 0 && !tally_read(history->tally, &history->tally->delivery).failures)
		log_warning("%s", problem.data);
	return result > 0;
}

static void adopt_successor(struct outlet *outlet, struct history *history)
{
	const struct history *successor = outlet_successor(outlet);
	if (!successor)
		return;
	history->options = successor->options;
	store_writer_set_limits(history->writer, limits_of(history->options));
	outlet_note_adoption(outlet);
}

static void run(struct outlet *outlet, void *context)
{
	struct history *history = context;
	history->tally = outlet_tally(outlet);
	history->writer = store_writer_new(history->options->data_dir, limits_of(history->options));
	while (outlet_drain(outlet, take_window, history) == UINT64_MAX) {
		adopt_successor(outlet, history);
		if (!do_chore(history))
			outlet_wait(outlet);
		adopt_successor(outlet, history);
	}
	store_writer_free(history->writer);
}

struct outlet_options history_prepare(const struct export_options *options)
{
	struct history *history = NEW(struct history);
	history->options = options;
	struct outlet_options outlet = { HISTORY_NAME, options->queue_bytes, run, free, history };
	(void)snprintf(outlet.description, sizeof(outlet.description),
		       "keeping up to %s of profiles in %s/" HISTORY_FOLDER ", for up to %s",
		       format_size(options->history_bytes).text, options->data_dir,
		       format_duration(options->history_age_ns).text);
	return outlet;
}

bool outlet_is_history(const struct outlet *outlet)
{
	return strcmp(outlet_name(outlet), HISTORY_NAME) == 0;
}
