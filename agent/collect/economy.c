/* The collector's side of the budgets: what it costs, and how it saves. */
#include "base/give_back.h"
#include "collect/rounds.h"

void collector_economize(struct collector *collector, struct economy economy)
{
	collector->rate_shift = economy.rate_shift;
	library_postpone_lines(collector->library, economy.postpones_lines);
	if (!economy.evicts)
		return;
	vm_table_evict(collector->parts.vms);
	library_evict(collector->library);
	give_back_free_pages();
}

struct collector_cost collector_cost(const struct collector *collector)
{
	return (struct collector_cost){
		.bpf_ns = sampler_tally(collector->sampler).busy_ns,
		.index_bytes = library_index_memory(collector->library),
		.planned_rate = sampler_layout(collector->sampler)->rate,
		.rate_shift = collector->open->report.rate_shift,
	};
}
