#include "collect/interleave.h"

/* A longer step than this, in words, leads to another stack. */
#define MAX_FRAME_WORDS (MIB / 8)
/* How many calls below it a loop that has not yet announced its frame may be found. */
#define PROLOGUE_DEPTH 2
#define MAX_WRAPPED_SIZE (64 * KIB)

struct weave {
	const struct vm *vm;
	const struct placed_frame *interpreted, *native;
	size_t nr_interpreted, nr_native;
	size_t next_interpreted, next_native;
	size_t first_loop; /* Evaluation loops before this run no frame. */
	struct placed_frame *out;
};

static bool is_loop(const struct weave *weave, size_t at)
{
	for (size_t i = 0; i < NR_LOOP_RANGES; i++)
		if (range_holds(&weave->vm->attachment.loop[i], weave->native[at].frame.code))
			return true;
	return false;
}

static bool holds_anchor(const struct weave *weave, size_t at, uint64_t anchor)
{
	if (at + 1 >= weave->nr_native)
		return false;
	uint32_t bottom = weave->native[at].frame.extra;
	uint32_t size = (weave->native[at + 1].frame.extra - bottom) & STACK_PLACE_MASK;
	return size <= MAX_FRAME_WORDS &&
	       ((stack_place(anchor) - bottom) & STACK_PLACE_MASK) < size;
}

/* The native frame that runs the call which @mark ends, or nr_native. */
static size_t find_host(const struct weave *weave, const struct frame *mark)
{
	size_t at = weave->next_native;
	if (mark->kind != FRAME_ANCHOR) {
		for (at = MAX(at, weave->first_loop); at < weave->nr_native && !is_loop(weave, at);)
			at++;
		return at;
	}
	/* Several anchors may lie in one frame. */
	for (at -= at > 0; at < weave->nr_native && !holds_anchor(weave, at, mark->code);)
		at++;
	return at;
}

/* Returns where the loops that have a call start. */
static size_t pair_from_root(struct weave *weave, size_t nr_calls, size_t nr_loops)
{
	/* A frame whose loop has yet to be called is not running. */
	if (nr_calls == nr_loops + 1 && weave->interpreted[0].frame.ends_call)
		weave->next_interpreted = 1;
	size_t at = 0;
	for (; nr_loops > nr_calls; at++)
		nr_loops -= is_loop(weave, at);
	return at;
}

/* A loop that is being entered or left has no frame yet, or none any more. */
static size_t find_first_loop(struct weave *weave)
{
	size_t nr_calls = 0, nr_loops = 0, first = 0;
	for (size_t i = 0; i < weave->nr_interpreted; i++)
		nr_calls += weave->interpreted[i].frame.ends_call;
	for (size_t at = weave->nr_native; nr_calls && at--;) {
		if (is_loop(weave, at)) {
			nr_loops++;
			first = at;
		}
	}
	if (weave->vm->runtime->traits & RUNTIME_COUNTS_FROM_ROOT)
		return pair_from_root(weave, nr_calls, nr_loops);
	return nr_loops == nr_calls + 1 && first <= PROLOGUE_DEPTH ? first + 1 : 0;
}

static void take_native(struct weave *weave, size_t until)
{
	while (weave->next_native < until)
		*weave->out++ = weave->native[weave->next_native++];
}

static void take_interpreted(struct weave *weave, size_t until)
{
	for (; weave->next_interpreted < until; weave->next_interpreted++) {
		struct placed_frame placed = weave->interpreted[weave->next_interpreted];
		if (placed.frame.kind >= FRAME_RUNTIME)
			*weave->out++ = placed;
	}
}

static bool is_wrapped_by(const struct placed_frame *native, const struct frame *wrapper)
{
	const struct region *region = native->region;
	uint64_t within = (native->frame.code - wrapper->extra) & STACK_PLACE_MASK;
	uint64_t offset = region_file_offset(region, native->frame.code);
	return within < MAX_WRAPPED_SIZE && region->binary &&
	       binary_function_start(region->binary, offset) == offset - within;
}

/* Puts each wrapper before @until right above its function, if that is on the stack below @host. */
static void take_wrappers(struct weave *weave, size_t until, size_t host)
{
	for (size_t i = weave->next_interpreted; i < until; i++) {
		const struct frame *wrapper = &weave->interpreted[i].frame;
		if (wrapper->kind != weave->vm->runtime->wrapper_kind)
			continue;
		size_t at = weave->next_native;
		while (at < host && !is_wrapped_by(&weave->native[at], wrapper))
			at++;
		if (at >= host)
			continue;
		take_native(weave, at);
		take_interpreted(weave, i);
		take_native(weave, at + 1);
		take_interpreted(weave, i + 1);
	}
}

static void take_calls(struct weave *weave)
{
	const struct address_range *loop_part = &weave->vm->attachment.loop_part;
	for (size_t i = weave->next_interpreted; i < weave->nr_interpreted; i++) {
		const struct frame *mark = &weave->interpreted[i].frame;
		bool follows_frames = i && weave->interpreted[i - 1].frame.kind != FRAME_ANCHOR;
		if (mark->kind == FRAME_ANCHOR ? !follows_frames : !mark->ends_call)
			continue;
		size_t host = find_host(weave, mark);
		if (host == weave->nr_native)
			continue;
		take_wrappers(weave, i, host);
		bool has_part = host && range_holds(loop_part, weave->native[host - 1].frame.code);
		take_native(weave, host - has_part);
		weave->next_native = host + 1;
		take_interpreted(weave, i + 1);
	}
}

/* Frames whose call was not found go above the next of the runtime's own code. */
static size_t find_runtime_code(const struct weave *weave)
{
	size_t at = weave->next_native;
	while (at < weave->nr_native && !is_loop(weave, at))
		at++;
	if (at < weave->nr_native)
		return at;
	for (at = weave->next_native; at < weave->nr_native && weave->native[at].region->binary !=
								       weave->vm->region->binary;)
		at++;
	return at;
}

void interleave_frames(struct placement *placement)
{
	struct placed_frame frames[MAX_FRAMES];
	memcpy(frames, placement->frames, placement->nr_frames * sizeof(*frames));
	size_t count = 0;
	while (count < placement->nr_frames && !frames[count].region)
		count++;
	if (!count)
		return;
	struct weave weave = { placement->vm,
			       frames,
			       frames + count,
			       count,
			       placement->nr_frames - count,
			       .out = placement->frames };
	const struct frame *last = &frames[count - 1].frame;
	bool is_native_whole = placement->end == STACK_WHOLE;
	if (is_native_whole && last->kind != FRAME_GAP)
		weave.first_loop = find_first_loop(&weave);
	take_calls(&weave);

	/* Where the native walk ended early, the interpreter's frames still lead on to its root. */
	if (weave.next_interpreted < count && last->kind == FRAME_GAP) {
		take_native(&weave, find_runtime_code(&weave));
		placement->end = last->code == WALK_TOO_DEEP ? STACK_TOO_DEEP : STACK_UNREADABLE;
		weave.nr_native = weave.next_native;
	} else if (weave.next_interpreted < count) {
		take_native(&weave, is_native_whole ? find_runtime_code(&weave) : weave.nr_native);
	}
	take_interpreted(&weave, count);
	take_native(&weave, weave.nr_native);
	placement->nr_frames = weave.out - placement->frames;
}
