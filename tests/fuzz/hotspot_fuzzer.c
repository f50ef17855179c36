/* HotSpot's walker and names, on a memory of any bytes. Two bytes make a word, so that pointers
 * hit. */
#include "base/clock.h"
#include "bpf/unwind/arch.h"
#include "collect/late_walk.h"
#include "damage.h"
#include "fuzz.h"
#include "runtime/hotspot/hotspot.h"

#define NR_WORDS 1024
#define MAX_WALKED 16
#define LOG_ADDRESS 0x10000
#define COUNTERS_ADDRESS 0x20000

/* JDK 17's offsets, but for a blob's. Its code, its one heap and its stack are all that memory. */
static const struct runtime_info info = {
	.kind = RUNTIME_JAVA,
	.claims = { { 8, NR_WORDS * 8ULL } },
	.hotspot = { .interpreter = 64,
		     .interpreter_size = 256,
		     .nmethod_size = 128,
		     .segment_shift = 7,
		     .at = { 8, 16, 96, 24, 32, 40, 48, 56, 64, 72, 80, 88, 96, 104,
			     8, 8,  24, 32, 40, 48, 24, 72, 56, 0,  24, 4,  0,	6 },
		     .transitions = { { 0, 16, 8, 4, 12, 0, 13 } } },
};

static enum walk_end find_no_code(void *context, __u64 address, struct code_lookup *ret)
{
	return WALK_MISS;
}

/* A sound log of two compilations, which @damage then overwrites. */
static bool log_vouches(struct cursor damage)
{
	struct image {
		uint64_t variable, log[40];
		char name[24];
		struct {
			double seconds;
			uint64_t thread, text_address;
			char text[256];
		} events[2];
	} image = {
		LOG_ADDRESS + offsetof(struct image, log),
		{ [15] = LOG_ADDRESS + offsetof(struct image, name),
		  [17] = 2,
		  [19] = LOG_ADDRESS + offsetof(struct image, events) },
		"Compilation events",
		{ { 1, 0, LOG_ADDRESS + offsetof(struct image, events[0].text), "nmethod 8" },
		  { 3, 0, LOG_ADDRESS + offsetof(struct image, events[1].text), "9" } },
	};
	struct {
		struct piece_record record;
		uint64_t words[2048];
	} piece = { .record = { .address = LOG_ADDRESS, .size = sizeof(piece.words) } };
	memcpy(piece.words, &image, sizeof(image));
	damage_words(damage, piece.words, sizeof(image) / 8);
	struct target_memory memory = { .pieces = cursor_over(&piece, sizeof(piece)) };
	struct compile_log log = { LOG_ADDRESS };
	const compile_id_list ids = { .items = (uint32_t[]){ 7, 8 }, .len = 2 };
	return compile_log_predates(&log, &memory, &ids, 2 * SECOND);
}

/* Sound counters of a JVM that last collected long ago, which @damage then overwrites. */
static bool counters_vouch(struct cursor damage, bool has_sweeper)
{
	struct entry {
		uint32_t length, name, data;
		char text[44];
		uint64_t value;
	};
	struct image {
		uint64_t start, top, first_entry;
		struct entry entries[3];
	} image = {
		COUNTERS_ADDRESS + offsetof(struct image, first_entry),
		COUNTERS_ADDRESS + sizeof(struct image),
		sizeof(image.first_entry),
		{ { .text = "java.cls.unloadedClasses", .value = 1 },
		  { .text = "sun.gc.collector.1.lastExitTime", .value = SECOND },
		  { .text = "sun.rt.createVmBeginTime", .value = 1 } },
	};
	for (size_t i = 0; i < ARRAY_LEN(image.entries); i++) {
		image.entries[i].length = sizeof(struct entry);
		image.entries[i].name = offsetof(struct entry, text);
		image.entries[i].data = offsetof(struct entry, value);
	}
	struct {
		struct piece_record record;
		uint64_t words[512];
	} piece = { .record = { .address = COUNTERS_ADDRESS, .size = sizeof(piece.words) } };
	memcpy(piece.words, &image, sizeof(image));
	damage_words(damage, piece.words, sizeof(image) / 8);
	struct target_memory memory = { .pieces = cursor_over(&piece, sizeof(piece)) };

	struct hotspot state = {
		.has_sweeper = has_sweeper,
		.counters = { .start = COUNTERS_ADDRESS + offsetof(struct image, start),
			      .top = COUNTERS_ADDRESS + offsetof(struct image, top),
			      .entry_name = offsetof(struct entry, name),
			      .entry_data = offsetof(struct entry, data) },
	};
	/* Both epochs have risen, so only the time of the last collection can vouch. */
	struct attachment attachment = { .state = &state };
	for (size_t i = 0; i < HOTSPOT_NR_EPOCHS; i++)
		attachment.info.hotspot.epochs[i] =
			COUNTERS_ADDRESS + offsetof(struct image, entries[0].value);
	const struct miss_record miss = { .value.first_ns = clock_now_ns() };
	struct frame compiled = { HOTSPOT_COMPILED, .kind = FRAME_RUNTIME };
	return hotspot_confirm_late(&attachment, &memory,
				    &(struct late_frames){ &miss, &compiled, 1 });
}

FUZZ(data, size)
{
	require(counters_vouch(cursor_over(data, 0), size % 2));
	counters_vouch(cursor_over(data, size), size % 2);
	require(log_vouches(cursor_over(data, 0)));
	log_vouches(cursor_over(data, size));

	struct cursor bytes = cursor_over(data, size);
	struct {
		struct miss_record miss;
		uint64_t words[NR_WORDS];
	} stack = { .miss = { .page_addresses = { MISS_PAGE_SIZE }, .nr_pages = 1 } };
	struct walk_state *state = &stack.miss.state;
	*state = (struct walk_state){ cursor_u16(&bytes), .known = ALL_REGISTERS,
				      .interrupted = cursor_u8(&bytes) % 2 };
	for (size_t i = 0; i < NR_REGISTERS; i++)
		state->registers[i] = MISS_PAGE_SIZE + cursor_u8(&bytes) * 8;
	struct {
		struct piece_record record;
		uint64_t words[NR_WORDS];
	} piece = { .record.size = sizeof(piece.words) };
	for (size_t i = 0; i < NR_WORDS; i++)
		piece.words[i] = stack.words[i] = cursor_u16(&bytes);

	struct hotspot own = { .scopes = { 112, 120, 128, 136, 0, 0, 16, 0, 4 },
			       .const_flags = 16,
			       .has_lines_flag = 1,
			       .skips_zero_byte = size % 2,
			       .routine_list = 8 };
	struct attachment attachment = { info, .state = &own };
	struct target_memory memory = { .pieces = cursor_over(&piece, sizeof(piece)) };
	struct frame frames[MAX_WALKED];
	struct late_walk late = { .miss = &stack.miss,
				  .address_mask = UINT64_MAX,
				  .find_code = find_no_code,
				  .frames = frames,
				  .max_frames = MAX_WALKED,
				  .runtime = &attachment,
				  .memory = &memory };
	require(late_walk_run(&late) != WALK_GOES_ON && late.nr_frames <= MAX_WALKED);
	CLEANUP(buffer_drop) struct buffer names = { 0 };
	for (size_t i = 0; i < late.nr_frames; i++)
		hotspot_runtime.describe(&attachment, &memory, frames[i], &names);
	vec_free(&own.routines);
	return 0;
}
