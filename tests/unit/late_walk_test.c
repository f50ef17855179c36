/* The walkers on stacks and tables that are made by hand. */
#include "collect/late_walk.h"

#include <stdbool.h>

#include "bpf/unwind/arch.h"
#include "check.h"

#define STACK 0x7000000
#define CODE 0x10000
/* Each function is 256 bytes and has one rule. */
#define FUNCTION(number) (CODE + 256 * (number) + 16)

enum {
	PLAIN,
	LARGE,
	ROOT,
	UNTABLED,
	FRAMED,
	STUCK,
	NR_FUNCTIONS,
};

#define RETURN_SLOT (-8 | SAVED_AT_CFA)

static const struct unwind_rule rules[NR_FUNCTIONS] = {
	[PLAIN] = { { 16 }, RULE_OFFSET, REG_SP, .saved = { RETURN_SLOT } },
	[LARGE] = { { 8192 }, RULE_OFFSET, REG_SP, .saved = { RETURN_SLOT } },
	[ROOT] = { .kind = RULE_ROOT },
	[FRAMED] = { { 16 }, RULE_OFFSET, REG_FP, .saved = { RETURN_SLOT, -16 | SAVED_AT_CFA } },
	[STUCK] = { { 0 }, RULE_OFFSET, REG_SP, .saved = { SAVED_AT_CFA } },
};

static enum walk_end find_code(void *context, __u64 address, struct code_lookup *ret)
{
	static union chunk_cell cells[CHUNK_FIRST_ROW + 2 + NR_FUNCTIONS];
	cells[0].header =
		(struct chunk_header){ .nr_rows = NR_FUNCTIONS, .nr_rules = NR_FUNCTIONS };
	/* A guide may name more rows than it must. */
	cells[CHUNK_GUIDE].words[0] = cells[CHUNK_GUIDE].words[1] = NR_FUNCTIONS;
	for (unsigned i = 0; i < NR_FUNCTIONS; i++) {
		cells[CHUNK_FIRST_ROW + i / WORDS_PER_CELL].words[i % WORDS_PER_CELL] =
			256 * i << 16 | i;
		cells[chunk_first_rule(NR_FUNCTIONS) + i].rule = rules[i];
	}
	*ret = (struct code_lookup){ cells, ARRAY_LEN(cells), address };
	return address - CODE < 256ULL * NR_FUNCTIONS ? WALK_GOES_ON : WALK_BAD_RETURN;
}

static const struct walk_case {
	const char *name;
	int leaf;
	uint64_t fp, words[8];
	enum walk_end end;
	unsigned nr_frames;
} cases[] = {
	{ "to the root", PLAIN, 0, { 0, FUNCTION(PLAIN), 0, FUNCTION(ROOT) }, WALK_ROOT, 3 },
	{ "a return address that is no code", PLAIN, 0, { 0, 0x1234 }, WALK_BAD_RETURN, 1 },
	{ "a zero is no root", PLAIN, 0, { 0, 0 }, WALK_BAD_RETURN, 1 },
	{ "past the end of the copy", LARGE, 0, { 0 }, WALK_BAD_READ, 1 },
	{ "a frame that returns to itself", STUCK, 0, { FUNCTION(STUCK) }, WALK_BAD_RETURN, 1 },
	{ "tables resume after a frame pointer",
	  UNTABLED,
	  STACK + 16,
	  { 0, 0, STACK + 48, FUNCTION(FRAMED), 0, 0, 0, FUNCTION(ROOT) },
	  WALK_ROOT,
	  3 },
	{ "a frame pointer that leads to no code",
	  UNTABLED,
	  STACK + 16,
	  { 0, 0, 0, 0x1234 },
	  WALK_NO_RULE,
	  1 },
	{ "a frame pointer that is no address", UNTABLED, 42, { 0 }, WALK_NO_RULE, 1 },
};

TEST_EACH(walk, const struct walk_case *c, cases)
{
	struct {
		struct miss_record miss;
		uint64_t words[MISS_PAGE_SIZE / 8];
	} record = { .miss = { .page_addresses = { STACK }, .nr_pages = 1 } };
	struct walk_state *state = &record.miss.state;
	*state = (struct walk_state){ .pc = FUNCTION(c->leaf),
				      .known = ALL_REGISTERS,
				      .interrupted = true };
	state->registers[REG_SP] = STACK;
	state->registers[REG_FP] = c->fp;
	for (size_t i = 0; i < ARRAY_LEN(c->words); i++)
		record.words[i] = c->words[i];

	struct frame frames[MAX_FRAMES];
	struct late_walk late = { &record.miss,	    NULL,
				  UINT64_MAX,	    find_code,
				  .frames = frames, .max_frames = MAX_FRAMES };
	assert_int_equal(late_walk_run(&late), c->end);
	assert_int_equal(late.nr_frames, c->nr_frames);
	assert_int_equal(frames[0].code, FUNCTION(c->leaf));
	if (c->end == WALK_ROOT)
		assert_int_equal(frames[late.nr_frames - 1].code, FUNCTION(ROOT) - 1);
}

static const struct beyond_case {
	const char *name;
	bool has_run_on;
	enum walk_end end;
} beyond_cases[] = {
	{ "a thread that waits", false, WALK_ROOT },
	{ "a thread that has run on", true, WALK_BAD_READ },
};

TEST_EACH(stack_beyond_the_copy, const struct beyond_case *c, beyond_cases)
{
	struct {
		struct piece_record record;
		uint64_t word;
	} live = { { .address = STACK + 8, .size = 8 }, FUNCTION(ROOT) };
	struct target_memory memory = { .pieces = cursor_over(&live, sizeof(live)) };
	struct miss_record miss = { .state = { FUNCTION(PLAIN), .registers[REG_SP] = STACK,
					       .known = ALL_REGISTERS, .interrupted = true } };
	struct frame frames[2];
	struct late_walk late = { .miss = &miss,
				  .address_mask = UINT64_MAX,
				  .find_code = find_code,
				  .frames = frames,
				  .max_frames = ARRAY_LEN(frames),
				  .memory = &memory,
				  .has_run_on = c->has_run_on };
	assert_int_equal(late_walk_run(&late), c->end);
}
