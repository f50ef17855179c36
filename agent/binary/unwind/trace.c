#include "binary/unwind/trace.h"

#define STEPS_PER_BYTE 8
#define MAX_BLAMED_CALLS 16

struct trace {
	struct tracer *tracer;
	const struct belief *belief;
	bool is_arm64;
	uint32_t first_number; /* Earlier nodes belong to traces that were kept. */
	bool is_supported, is_refuted;
	uint32_t blamed_call;
};

void tracer_init(struct tracer *tracer, struct gap_batch batch, const struct layer *known)
{
	*tracer = (struct tracer){ .batch = batch, .known = known };
	tracer->numbers = must_calloc(batch.nr_bytes, sizeof(uint32_t));
	tracer->steps_left = (uint64_t)STEPS_PER_BYTE * batch.nr_bytes;
	vec_push(&tracer->nodes, (struct node){ 0 });
}

void tracer_drop(struct tracer *tracer)
{
	gap_batch_drop(&tracer->batch);
	free(tracer->numbers);
	vec_free(&tracer->nodes);
	vec_free(&tracer->pending);
	vec_free(&tracer->pending_calls);
	vec_free(&tracer->changes);
}

static void refute(struct trace *trace, uint32_t blamed_call)
{
	if (!trace->is_refuted)
		trace->blamed_call = blamed_call >= trace->first_number ? blamed_call : 0;
	trace->is_refuted = true;
}

static struct node *change_node(struct trace *trace, uint32_t number)
{
	struct node *node = &trace->tracer->nodes.items[number];
	if (number < trace->first_number)
		vec_push(&trace->tracer->changes, (struct node_change){ number, *node });
	return node;
}

static void leave_gaps(struct trace *trace, uint64_t offset, const struct node *arrival)
{
	const struct tracer *tracer = trace->tracer;
	if (arrival->follows_call || arrival->state.sp == PLACE_UNKNOWN || offset > UINT32_MAX)
		return;
	struct unwind_rule rule = layer_find(tracer->batch.builder, tracer->known, offset);
	if (rule.kind != RULE_OFFSET || rule.cfa_register != registers_of(trace->is_arm64)->sp)
		return;
	if (rule.cfa_offset == -arrival->state.sp)
		trace->is_supported = true;
	else
		refute(trace, arrival->last_call);
}

static void meet(struct trace *trace, uint32_t number, const struct node *arrival)
{
	const struct node *node = &trace->tracer->nodes.items[number];
	bool is_kept = number < trace->first_number;
	if (!frames_agree(&node->state, &arrival->state)) {
		if (arrival->follows_call || arrival->state.is_root)
			return;
		/* What is left is a loop that moves the stack pointer, which is then unknown. */
		if (is_kept)
			refute(trace, arrival->last_call);
		else if (node->follows_call || !trace->belief->is_certain)
			refute(trace, node->follows_call ? node->last_call : 0);
	} else if (is_kept && !arrival->follows_call) {
		bool is_sure = frame_is_linked(&node->state) ? frame_is_linked(&arrival->state)
							     : node->state.sp != PLACE_UNKNOWN;
		trace->is_supported |= is_sure;
	}
	/* A function is entered in the same state whoever jumps to it. */
	if (node->origin == number && is_kept)
		return;
	struct frame_state joined = node->state;
	if (!trace->is_refuted && frame_join(&joined, &arrival->state)) {
		change_node(trace, number)->state = joined;
		vec_push(&trace->tracer->pending, number);
	}
}

static void reach(struct trace *trace, uint64_t offset, struct node arrival)
{
	struct tracer *tracer = trace->tracer;
	offset = gap_batch_skip_padding(&tracer->batch, offset);
	uint32_t byte = gap_batch_byte(&tracer->batch, offset);
	if (byte == OUTSIDE_GAPS) {
		leave_gaps(trace, offset, &arrival);
		return;
	}
	bool is_entry = tracer->batch.marks[byte] & MARK_ENTRY;
	if (is_entry && (arrival.follows_call || arrival.state.is_root))
		return;
	if (tracer->numbers[byte]) {
		meet(trace, tracer->numbers[byte], &arrival);
		return;
	}
	struct frame_state at_entry = frame_at_entry(trace->is_arm64);
	if (is_entry && tracer->nodes.len > trace->first_number) {
		/* A tail call: its target has a trace of its own to come. */
		if (!frames_agree(&arrival.state, &at_entry))
			refute(trace, arrival.last_call);
		return;
	}
	arrival.offset = offset;
	arrival.last_switch = 0;
	tracer->numbers[byte] = tracer->nodes.len;
	vec_push(&tracer->pending, tracer->nodes.len);
	vec_push(&tracer->nodes, arrival);
}

static bool may_call(const struct frame_state *state, bool is_arm64)
{
	if (is_arm64)
		return state->saved[SAVED_RETURN] != PLACE_UNKNOWN;
	return frame_is_linked(state) || (state->sp != PLACE_UNKNOWN && state->sp % 16 == 0);
}

static void judge_call(struct trace *trace, const struct node *node)
{
	const struct frame_state *last = &trace->tracer->nodes.items[node->last_call].state;
	/* Any frame may make calls, so they do not say whose part some code is. */
	if (may_call(&node->state, trace->is_arm64))
		trace->is_supported |= !trace->belief->origin;
	else if (node->last_call && node->state.sp != PLACE_UNKNOWN && !trace->is_arm64 &&
		 may_call(last, false))
		refute(trace, node->last_call);
	else if (!trace->belief->is_certain)
		refute(trace, 0);
}

static void judge_exit(struct trace *trace, const struct node *node)
{
	if (node->state.sp == frame_at_entry(trace->is_arm64).sp)
		trace->is_supported = true;
	else if (node->state.sp != PLACE_UNKNOWN || !trace->belief->is_certain)
		refute(trace, node->last_call);
}

static void judge(struct trace *trace, uint32_t number, const struct instruction *instruction)
{
	const struct node *node = &trace->tracer->nodes.items[number];
	bool is_indirect_jump = instruction->flow == FLOW_JUMP && !instruction->has_target;
	if (node->state.is_root)
		return;
	if (instruction->flow == FLOW_CALL)
		judge_call(trace, node);
	else if (instruction->flow == FLOW_RETURN)
		judge_exit(trace, node);
	else if (instruction->flow == FLOW_INVALID && !trace->belief->is_certain)
		refute(trace, node->last_call);
	else if (is_indirect_jump && node->state.sp != frame_at_entry(trace->is_arm64).sp)
		change_node(trace, node->origin)->last_switch = number;
	else if (is_indirect_jump && instruction->is_linkage)
		trace->is_supported = true;
}

static void step(struct trace *trace, uint32_t number, bool returns_from_call)
{
	struct tracer *tracer = trace->tracer;
	struct node node = tracer->nodes.items[number];
	struct instruction instruction = gap_batch_decode(&tracer->batch, node.offset);
	if (!returns_from_call)
		judge(trace, number, &instruction);
	if (instruction.flow == FLOW_CALL && !returns_from_call) {
		if (!(tracer->batch.marks[gap_batch_byte(&tracer->batch, node.offset)] &
		      MARK_NO_RETURN))
			vec_push(&tracer->pending_calls, number);
		return;
	}
	if (node.state.is_root && instruction.flow == FLOW_SYSCALL)
		return; /* The thread exits. */
	if (!frame_apply(&node.state, &instruction, trace->is_arm64)) {
		refute(trace, node.last_call);
		return;
	}
	node.follows_call = returns_from_call;
	if (returns_from_call)
		node.last_call = number;
	else if (instruction.has_target)
		reach(trace, node.offset + instruction.distance, node);
	if (falls_through(&instruction))
		reach(trace, node.offset + instruction.size, node);
}

/* What follows a call comes last, so that surer paths get there first. */
static void run(struct trace *trace, uint32_t offset)
{
	struct tracer *tracer = trace->tracer;
	reach(trace, offset,
	      (struct node){ trace->belief->state,
			     .origin = trace->belief->origin ?: trace->first_number });
	for (size_t next_call = 0; !trace->is_refuted; tracer->steps_left--) {
		if (!tracer->steps_left) {
			refute(trace, 0);
			return;
		}
		if (tracer->pending.len)
			step(trace, tracer->pending.items[--tracer->pending.len], false);
		else if (next_call < tracer->pending_calls.len)
			step(trace, tracer->pending_calls.items[next_call++], true);
		else
			return;
	}
}

static void undo(struct trace *trace)
{
	struct tracer *tracer = trace->tracer;
	while (tracer->changes.len) {
		const struct node_change *change = &tracer->changes.items[--tracer->changes.len];
		tracer->nodes.items[change->number] = change->before;
	}
	while (tracer->nodes.len > trace->first_number) {
		uint32_t offset = tracer->nodes.items[--tracer->nodes.len].offset;
		tracer->numbers[gap_batch_byte(&tracer->batch, offset)] = 0;
	}
}

bool tracer_try(struct tracer *tracer, uint32_t offset, const struct belief *belief)
{
	uint8_t *blamed[MAX_BLAMED_CALLS];
	size_t nr_blamed = 0;
	for (;;) {
		struct trace trace = { .tracer = tracer,
				       .belief = belief,
				       .is_arm64 = tracer->batch.builder->is_arm64,
				       .first_number = tracer->nodes.len,
				       .is_supported = belief->is_certain };
		tracer->pending.len = tracer->pending_calls.len = tracer->changes.len = 0;
		run(&trace, offset);
		if (trace.is_supported && !trace.is_refuted)
			return true;
		uint32_t call = tracer->nodes.items[trace.blamed_call].offset;
		undo(&trace);
		if (!trace.blamed_call || nr_blamed == MAX_BLAMED_CALLS || !belief->may_blame)
			break;
		blamed[nr_blamed] = &tracer->batch.marks[gap_batch_byte(&tracer->batch, call)];
		*blamed[nr_blamed++] |= MARK_NO_RETURN;
	}
	while (nr_blamed)
		*blamed[--nr_blamed] &= ~MARK_NO_RETURN;
	return false;
}
