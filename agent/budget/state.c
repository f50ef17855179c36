#include "budget/state.h"

#include <inttypes.h>

void budget_state_describe(const struct budget_state *state, uint64_t frequency, struct buffer *out)
{
	const struct economy *economy = &state->economy;
	if (!state->for_memory && !state->for_cpu)
		return;
	buffer_format(out, "to keep to %s%s%s", state->for_memory ? "--memory-budget" : "",
		      state->for_memory && state->for_cpu ? " and " : "",
		      state->for_cpu ? "--cpu-budget" : "");
	if (economy->evicts)
		buffer_append_text(out, ", idle indexes and names are evicted");
	if (economy->postpones_lines)
		buffer_append_text(out, ", new lines and inlined calls are postponed");
	if (economy->rate_shift)
		buffer_format(out, ", the rate is %.4g Hz instead of %" PRIu64,
			      (double)frequency / (1 << economy->rate_shift), frequency);
	if (state->is_beaten)
		buffer_append_text(out, "; that is not enough, and nothing is left to give up");
}
