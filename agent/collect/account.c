#include "collect/account.h"

#include <inttypes.h>

#include "base/clock.h"
#include "base/units.h"
#include "collect/trigger.h"
#include "profile/types.h"

const char *stack_end_text(enum stack_end end)
{
	static const char *const texts[NR_STACK_ENDS] = {
		[STACK_WHOLE] = "whole",
		[STACK_KERNEL_ONLY] = "kernel only",
		[STACK_TOO_DEEP] = "too deep",
		[STACK_NO_UNWIND_INFO] = "no unwind info",
		[STACK_UNSUPPORTED_RULE] = "unsupported unwind rule",
		[STACK_UNREADABLE] = "stack unreadable",
		[STACK_BAD_RETURN] = "bad return address",
		[STACK_COPY_ENDED] = "stack copy ended",
		[STACK_32_BIT] = "32 bit process",
		[STACK_FILE_UNAVAILABLE] = "file unavailable",
		[STACK_MAPPINGS_UNKNOWN] = "mappings unknown",
		[STACK_MAPPING_CHANGED] = "mapping changed",
		[STACK_BUFFER_FULL] = "buffer full",
		[STACK_TABLE_LATE] = "table not ready",
		[STACK_MOVED_ON] = "thread moved on",
		[STACK_CODE_GONE] = "code gone",
		[STACK_FROZEN] = "frames on the heap",
	};
	return texts[end];
}

const char *loss_text(enum loss loss)
{
	static const char *const texts[NR_LOSSES] = {
		[LOSS_COUNTS_FULL] = "count table full",
		[LOSS_WINDOW_FULL] = "window full",
		[LOSS_LABELS_LATE] = "labels late",
		[LOSS_UNTRACKED] = "not tracked",
	};
	return texts[loss];
}

void account_add(struct account *total, const struct account *more)
{
	for (size_t i = 0; i < sizeof(*total) / sizeof(uint64_t); i++)
		((uint64_t *)total)[i] += ((const uint64_t *)more)[i];
}

static uint64_t sum(const uint64_t *counts, size_t first, size_t end)
{
	uint64_t total = 0;
	for (size_t i = first; i < end; i++)
		total += counts[i];
	return total;
}

uint64_t account_delivered(const struct account *account)
{
	return sum(account->ends, 0, NR_STACK_ENDS);
}

uint64_t account_truncated(const struct account *account)
{
	return sum(account->ends, FIRST_TRUNCATED_END, NR_STACK_ENDS);
}

uint64_t account_lost(const struct account *account)
{
	return sum(account->lost, 0, NR_LOSSES);
}

double account_whole_share(const struct account *account)
{
	uint64_t whole = account->ends[STACK_WHOLE], walked = whole + account_truncated(account);
	return walked ? 100.0 * (double)whole / (double)walked : 100;
}

static void describe_method(enum profile_type type, struct profile *profile)
{
	CLEANUP(buffer_drop) struct buffer method = { 0 };
	if (type != PROFILE_CPU)
		buffer_format(&method, "%s by ", profile_types[type].name);
	const char *joint = "";
	EACH_TYPE(counted, counted_types(TYPE_BIT(type))) {
		if (counted == PROFILE_CPU)
			buffer_format(&method, "cpu-clock at %.5g Hz",
				      (double)SECOND / (double)profile->period);
		else
			buffer_format(&method, "%s%s", joint, triggers[counted]->method);
		joint = " and ";
	}
	profile_add_comment(profile, "wick " WICK_VERSION ": %s for %s", method.data,
			    format_duration(profile->duration_ns).text);
}

void account_annotate(const struct account *account, enum profile_type type,
		      struct profile *profile)
{
	describe_method(type, profile);
	profile_add_comment(profile,
			    "samples: %" PRIu64 " taken, %" PRIu64 " delivered, %" PRIu64 " lost",
			    account->taken, account_delivered(account), account_lost(account));
	for (enum loss loss = 0; loss < NR_LOSSES; loss++)
		if (account->lost[loss])
			profile_add_comment(profile, "lost (%s): %" PRIu64, loss_text(loss),
					    account->lost[loss]);
	profile_add_comment(profile,
			    "stacks: %" PRIu64 " whole, %" PRIu64 " truncated, %" PRIu64
			    " kernel only, %" PRIu64 " finished in user space",
			    account->ends[STACK_WHOLE], account_truncated(account),
			    account->ends[STACK_KERNEL_ONLY], account->finished_late);
	if (account->untimed_waits)
		profile_add_comment(profile, "waits that were not timed: %" PRIu64,
				    account->untimed_waits);
	if (account->skipped_runs)
		profile_add_comment(profile, "tracepoint runs that the kernel skipped: %" PRIu64,
				    account->skipped_runs);
	if (counted_types(TYPE_BIT(type)) & TYPE_BIT(PROFILE_CPU))
		profile_add_comment(profile, "ticks that the kernel suppressed: %" PRIu64,
				    account->suppressed_ticks);
}
