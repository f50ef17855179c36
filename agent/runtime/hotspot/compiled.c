/* Expands a place in a compiled method into the methods that were inlined there. */
#include "runtime/hotspot/hotspot.h"

#define MAX_SCOPES 256
/* Three numbers: the caller's scope, the method and the bytecode. */
#define SCOPE_START_SIZE 15
#define PLACES_PER_READ 256
#define MAX_PLACES (1 << 22)

struct header {
	uint8_t bytes[HOTSPOT_MAX_HEADER];
};

static uint64_t field(const struct header *header, uint16_t offset, size_t size)
{
	return hotspot_field(header->bytes, sizeof(header->bytes), offset, size);
}

/* False if the code has been freed or replaced, or its class unloaded. */
static bool read_header(const struct hotspot_reader *reader, struct frame frame, struct header *ret)
{
	const struct hotspot_layout *layout = reader->layout;
	*ret = (struct header){ 0 };
	return memory_read(reader->memory, frame.code, ret->bytes,
			   layout->at.blob + layout->nmethod_size) &&
	       field(ret, layout->at.block_used, 1) &&
	       field(ret, layout->at.blob_header_size, 2) == layout->nmethod_size &&
	       field(ret, layout->at.compile_id, 4) == frame.detail &&
	       field(ret, layout->at.compiled_method, 8);
}

struct debug_info {
	uint64_t places, nr_places, scopes, methods;
};

static struct debug_info find_debug_info(const struct hotspot_reader *reader, uint64_t block,
					 const struct header *header)
{
	const struct scope_layout *at = &reader->state->scopes;
	uint64_t blob = block + reader->layout->at.blob;
	uint64_t base = at->immutable_data ? field(header, at->immutable_data, 8) : blob;
	uint64_t size = field(header, at->places_end, 4) - field(header, at->places, 4);
	return (struct debug_info){
		.places = base + field(header, at->places, 4),
		.nr_places = size / at->place_size < MAX_PLACES ? size / at->place_size : 0,
		.scopes = at->immutable_data ? base + field(header, at->scopes, 4)
					     : field(header, at->scopes, 8),
		.methods = (at->mutable_data ? field(header, at->mutable_data, 8) : blob) +
			   field(header, at->methods, 4),
	};
}

/*
 * A place describes the instructions that end at it, and a call is described at its return address.
 * So the one for @offset is the first beyond it. Zero if that has no scope.
 */
static uint32_t find_scope(const struct hotspot_reader *reader, const struct debug_info *info,
			   int32_t offset)
{
	const struct scope_layout *at = &reader->state->scopes;
	uint8_t places[PLACES_PER_READ * 16];
	uint64_t low = 0, high = info->nr_places;
	while ((high - low) * at->place_size > sizeof(places) && high - low > 2) {
		uint64_t middle = low + (high - low) / 2;
		uint64_t place = info->places + middle * at->place_size;
		if ((int32_t)memory_u32(reader->memory, place + at->place_pc) > offset)
			high = middle + 1;
		else
			low = middle + 1;
	}
	size_t len = MIN((high - low) * at->place_size, sizeof(places));
	if (!len || !memory_read(reader->memory, info->places + low * at->place_size, places, len))
		return 0;
	for (size_t place = 0; place < len; place += at->place_size)
		if ((int32_t)hotspot_field(places, len, place + at->place_pc, 4) > offset)
			return hotspot_field(places, len, place + at->place_scope, 4);
	return 0;
}

static bool describe_scopes(const struct hotspot_reader *reader, struct frame frame,
			    const struct header *header)
{
	uint64_t outermost = field(header, reader->layout->at.compiled_method, 8), method = 0;
	struct debug_info info = find_debug_info(reader, frame.code, header);
	uint32_t scope =
		frame.extra == HOTSPOT_NOWHERE ? 0 : find_scope(reader, &info, frame.extra);
	if (!scope)
		return hotspot_describe_method(reader, outermost, HOTSPOT_NOWHERE);
	for (int depth = 0; scope && depth < MAX_SCOPES; depth++) {
		uint8_t start[SCOPE_START_SIZE];
		if (!memory_read(reader->memory, info.scopes + scope, start, sizeof(start)))
			return false;
		struct cursor bytes = cursor_over(start, sizeof(start));
		scope = hotspot_number(reader->state, &bytes);
		uint32_t number = hotspot_number(reader->state, &bytes);
		method =
			memory_u64(reader->memory, info.methods + (number - 1ULL) * sizeof(method));
		/* It is stored plus one, so that zero can stand for the method's entry. */
		uint32_t index = hotspot_number(reader->state, &bytes);
		if (!number || !hotspot_describe_method(reader, method, index ? index - 1 : 0))
			return false;
	}
	return !scope;
}

bool hotspot_describe_compiled(const struct hotspot_reader *reader, struct frame frame)
{
	size_t start = reader->out->len;
	struct header header;
	/* A second look shows that none of it was freed while it was being read. */
	if (read_header(reader, frame, &header) && describe_scopes(reader, frame, &header) &&
	    read_header(reader, frame, &header))
		return true;
	if (reader->out->len > start)
		buffer_truncate(reader->out, start);

	/* The kernel sent the outermost method along when it first saw the code. */
	struct target_memory pieces = { .pieces = reader->memory->pieces };
	struct hotspot_reader from_pieces = *reader;
	from_pieces.memory = &pieces;
	uint64_t method = memory_u64(&pieces, frame.code + reader->layout->at.compiled_method);
	return hotspot_describe_method(&from_pieces, method, HOTSPOT_NOWHERE);
}
