/* Names the code that HotSpot generates for its own use. */
#include <stdio.h>

#include "runtime/hotspot/hotspot.h"

#define MAX_ROUTINES 2048
#define MAX_STUB_NAME 96

/* The start of a StubCodeDesc, which is in none of the tables and has never changed. */
struct routine_description {
	uint64_t next, group, name, start, end;
};

/* New ones are put in front. */
static void read_routines(const struct hotspot_reader *reader)
{
	struct hotspot *state = reader->state;
	uint64_t first = state->routine_list ? memory_u64(reader->memory, state->routine_list) : 0;
	if (!first || first == state->first_routine)
		return;
	state->first_routine = first;
	state->routines.len = 0;
	struct routine_description routine = { first };
	while (routine.next && state->routines.len < MAX_ROUTINES &&
	       memory_read(reader->memory, routine.next, &routine, sizeof(routine)))
		vec_push(&state->routines, { routine.start, routine.end, routine.name });
}

/* The name of the routine at @address within the blob that starts at @code, or zero. */
static uint64_t find_routine(const struct hotspot_reader *reader, uint64_t code, uint64_t address)
{
	read_routines(reader);
	VEC_EACH(routine, &reader->state->routines)
		if (code <= routine->start && routine->start <= address && address < routine->end)
			return routine->name;
	return 0;
}

bool hotspot_describe_stub(const struct hotspot_reader *reader, struct frame frame)
{
	const struct hotspot_layout *layout = reader->layout;
	struct target_memory *memory = reader->memory;
	uint64_t name = memory_u64(memory, frame.code + layout->at.blob_name);
	uint64_t code = memory_u64(memory, frame.code + layout->at.blob_code);
	if (layout->has_code_offsets)
		code = frame.code + layout->at.blob + (uint32_t)code;
	if (!name || (uint32_t)name != frame.detail)
		return false;
	char text[MAX_STUB_NAME] = "call_stub", function[MAX_STUB_NAME + 16];
	uint64_t address = code + frame.extra;
	if (address - layout->call_stub >= layout->call_stub_size) {
		uint64_t routine = find_routine(reader, code, address);
		if (!routine || !*memory_string(memory, routine, text, sizeof(text)))
			memory_string(memory, name, text, sizeof(text));
	}
	(void)snprintf(function, sizeof(function), "[stub: %s]", text);
	names_append(reader->out, function, "", 0, 0);
	return *text;
}
