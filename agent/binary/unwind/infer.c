#include "binary/unwind/infer.h"

#include "base/cleanup.h"
#include "binary/unwind/trace.h"

static bool try_as_function(struct tracer *tracer, const struct gap *gap, uint32_t at,
			    bool is_certain)
{
	struct belief belief = { frame_at_entry(tracer->batch.builder->is_arm64),
				 .is_certain = is_certain, .may_blame = true };
	if (!tracer_try(tracer, gap->start + at, &belief))
		return false;
	tracer->batch.marks[gap->first_byte + at] |= MARK_FUNCTION;
	return true;
}

/* Backwards, so that the stubs of a PLT reach its header with what they pushed. */
static void trace_entries(struct tracer *tracer, const struct gap *gap)
{
	uint8_t wanted = gap->is_plt ? MARK_BLOCK : MARK_ENTRY;
	for (uint32_t at = gap->end - gap->start; at--;)
		if (tracer->batch.marks[gap->first_byte + at] & wanted &&
		    !tracer->numbers[gap->first_byte + at])
			try_as_function(tracer, gap, at, true);
}

/* It may be a case of a switch in the function before it, or follow a call that does return. */
static bool try_as_part(struct tracer *tracer, uint32_t offset, uint32_t number_before)
{
	struct node before = tracer->nodes.items[number_before];
	uint32_t jump = tracer->nodes.items[before.origin].last_switch;
	struct belief belief = { tracer->nodes.items[jump].state, before.origin };
	if (jump && tracer_try(tracer, offset, &belief))
		return true;
	struct instruction last = gap_batch_decode(&tracer->batch, before.offset);
	belief.state = before.state;
	return last.flow == FLOW_CALL &&
	       gap_batch_skip_padding(&tracer->batch, before.offset + last.size) == offset &&
	       frame_apply(&belief.state, &last, tracer->batch.builder->is_arm64) &&
	       tracer_try(tracer, offset, &belief);
}

static void trace_leftovers(struct tracer *tracer, const struct gap *gap)
{
	uint32_t number_before = 0;
	for (uint32_t at = 0; at < gap->end - gap->start; at++) {
		uint32_t byte = gap->first_byte + at;
		uint8_t mark = tracer->batch.marks[byte];
		if (!tracer->numbers[byte] && mark & MARK_BLOCK && !(mark & MARK_ENTRY) &&
		    !try_as_function(tracer, gap, at, false) && number_before &&
		    !tracer->nodes.items[number_before].state.is_root)
			try_as_part(tracer, gap->start + at, number_before);
		number_before = tracer->numbers[byte] ?: number_before;
	}
}

static void add_function(struct builder *builder, uint32_t start, uint32_t end)
{
	if (start < end)
		vec_push(&builder->table->functions,
			 (struct function_extent){ start, end - start });
}

static void write_rules(struct builder *builder, const struct tracer *tracer, const struct gap *gap,
			struct layer *layer)
{
	const struct gap_batch *batch = &tracer->batch;
	uint32_t function = UINT32_MAX, end = gap->start, padding = UINT32_MAX;
	for (uint32_t offset = gap->start; offset < gap->end; offset++) {
		uint32_t byte = gap->first_byte + (offset - gap->start);
		if (!tracer->numbers[byte] &&
		    (offset < end || !(batch->marks[byte] & MARK_INSTRUCTION)))
			continue;
		struct instruction instruction = gap_batch_decode(batch, offset);
		if (!tracer->numbers[byte]) {
			padding = instruction.flow == FLOW_PADDING ? MIN(padding, offset)
								   : UINT32_MAX;
			continue;
		}
		if (batch->marks[byte] & MARK_FUNCTION) {
			add_function(builder, function, end);
			function = offset;
		}
		/* Padding that runs does so with the frame of what follows it. */
		struct unwind_rule rule = frame_rule(
			&tracer->nodes.items[tracer->numbers[byte]].state, builder->is_arm64);
		end = MIN(offset + instruction.size, gap->end);
		layer_append(builder, layer, MIN(padding, offset), end, &rule);
		padding = UINT32_MAX;
	}
	add_function(builder, function, end);
}

void infer_rules(struct builder *builder, const struct layer *known, struct layer *layer)
{
	CLEANUP(gap_list_drop) struct gap_list list;
	gap_list_find(builder, known, &list);
	gap_list_add_symbols(&builder->image, &list);
	if (builder->first_function)
		vec_push(&list.entries, builder->first_function);
	for (size_t first = 0; first < list.gaps.len;) {
		struct gap_batch batch;
		gap_batch_open(builder, &list, first, &batch);
		CLEANUP(tracer_drop) struct tracer tracer;
		tracer_init(&tracer, batch, known);
		for (size_t i = 0; i < batch.nr_gaps; i++)
			trace_entries(&tracer, &batch.gaps[i]);
		for (size_t i = 0; i < batch.nr_gaps; i++)
			trace_leftovers(&tracer, &batch.gaps[i]);
		for (size_t i = 0; i < batch.nr_gaps; i++)
			write_rules(builder, &tracer, &batch.gaps[i], layer);
		first += batch.nr_gaps;
	}
}
