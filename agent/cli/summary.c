#include "cli/summary.h"

#include <inttypes.h>

#include "base/file.h"
#include "base/log.h"
#include "base/units.h"
#include "view/grouping.h"
#include "view/view.h"

#define TOP_FUNCTIONS 10

static void append_reason(struct buffer *list, const char *reason, uint64_t count)
{
	if (count)
		buffer_format(list, "%s%" PRIu64 " %s", list->len ? ", " : "", count, reason);
}

static void log_shortfalls(const struct account *account)
{
	CLEANUP(buffer_drop) struct buffer reasons = { 0 };
	for (enum stack_end end = FIRST_TRUNCATED_END; end < NR_STACK_ENDS; end++)
		append_reason(&reasons, stack_end_text(end), account->ends[end]);
	if (reasons.len)
		log_info("truncated: %s", reasons.data);
	if (account->ends[STACK_BUFFER_FULL] > account->taken / 100)
		log_info(
			"for fewer that say \"buffer full\", raise --buffer-size or lower --frequency");
	static const char *const remedies[NR_LOSSES] = {
		[LOSS_COUNTS_FULL] = "raise --count-entries, or lower --frequency",
		[LOSS_WINDOW_FULL] = "lower --frequency or --max-depth",
		[LOSS_LABELS_LATE] = "the filter needs labels that did not come",
		[LOSS_UNTRACKED] = "they threw, were preempted, or belong to too many threads",
	};
	for (enum loss loss = 0; loss < NR_LOSSES; loss++)
		if (account->lost[loss])
			log_warning("lost: %" PRIu64 " %s; %s", account->lost[loss],
				    loss_text(loss), remedies[loss]);
	if (account->filtered_late)
		log_debug("%" PRIu64 " samples were dropped before the kernel knew to",
			  account->filtered_late);
	if (account->lost_records)
		log_warning(
			"the kernel dropped %" PRIu64
			" records of processes and mappings, so some short-lived processes have no stacks",
			account->lost_records);
}

static void append_states(struct profile *profile, struct buffer *out)
{
	const char *type = profile_sample_type(profile, profile->default_type);
	if (strcmp(type, "offcpu") != 0 && strcmp(type, "wall") != 0)
		return;
	CLEANUP(profile_drop) struct profile *grouped = group_frames(profile, LABEL_STATE);
	buffer_append_text(out, "\n");
	view_table_rows(grouped, &(struct view_options){ .by = LABEL_STATE }, out);
}

void print_summary(struct profile *profile, const struct account *account)
{
	double named = 100.0 * (double)account->named_frames / (double)MAX(account->frames, 1);
	log_info("%" PRIu64
		 " samples in %s: %.1f%% of stacks whole, %.1f%% of frames named, %" PRIu64 " lost",
		 account_delivered(account), format_duration(profile->duration_ns).text,
		 account_whole_share(account), named, account_lost(account));
	log_shortfalls(account);
	if (!log_enabled(LOG_LEVEL_INFO))
		return;
	CLEANUP(buffer_drop) struct buffer table = { 0 };
	view_table_rows(profile, &(struct view_options){ .max_rows = TOP_FUNCTIONS }, &table);
	append_states(profile, &table);
	file_write_all(STDERR_FILENO, table.data, table.len);
}
