/* What the parts of the support for HotSpot share. */
#pragma once
#include "base/vec.h"
#include "runtime/hotspot/compile_log.h"
#include "runtime/hotspot/vm_structs.h"

/* No header of a compiled method is longer, with that of its block. */
#define HOTSPOT_MAX_HEADER 512
#define HOTSPOT_MAX_GC_COUNTERS 8

/* Where a compiled method keeps what was inlined where. Fields count from the start of its block.
 */
struct scope_layout {
	uint16_t places, places_end; /* Offsets to its table of PcDesc. */
	uint16_t scopes, methods;
	/* From JDK 25 these are outside the blob; zero before. */
	uint16_t immutable_data, mutable_data;
	uint16_t place_size, place_pc, place_scope;
};

struct counter_layout {
	uint64_t start, top; /* Of the variables that hold these addresses. */
	uint16_t first_entry, entry_length, entry_name, entry_data;
};

struct stub_routine {
	uint64_t start, end, name;
};

/* An attachment's state. */
struct hotspot {
	struct scope_layout scopes;
	uint16_t const_flags, has_lines_flag;
	bool skips_zero_byte; /* From JDK 20 its variable-length numbers hold no NUL. */

	uint64_t routine_list; /* The address of StubCodeDesc::_list, if the file has symbols. */
	uint64_t first_routine;
	VEC(struct stub_routine) routines;

	bool has_sweeper; /* It frees compiled methods; from JDK 20 the collectors do. */
	struct compile_log compile_log;
	struct counter_layout counters;
	/* The addresses of performance counters; zeros under -XX:-UsePerfData. */
	uint64_t unloaded_classes, started_ms;
	uint64_t collection_times[HOTSPOT_MAX_GC_COUNTERS];
	size_t nr_collection_times;
};

/* What is being described. */
struct hotspot_reader {
	const struct hotspot_layout *layout;
	struct hotspot *state;
	struct target_memory *memory;
	struct buffer *out;
};

int hotspot_attach(struct attach_request *request, struct attachment *out);

/* Sets the interpreter's range and transitions, and the call stub's. -EAGAIN until they are made.
 */
int hotspot_read_interpreter(struct target_memory *memory, struct vm_structs *structs,
			     struct hotspot_layout *layout);

/* Sets the layout's epochs, and what else hotspot_confirm_late() goes by. */
void hotspot_find_epochs(struct attach_request *request, const struct vm_structs *structs,
			 struct hotspot *state, struct hotspot_layout *layout);
bool hotspot_confirm_late(const struct attachment *attachment, struct target_memory *memory,
			  const struct late_frames *late);

/* One of HotSpot's variable-length numbers. */
uint32_t hotspot_number(const struct hotspot *state, struct cursor *bytes);

/* Each appends names, or returns false. @index is a bytecode's, or HOTSPOT_NOWHERE. */
bool hotspot_describe_method(const struct hotspot_reader *reader, uint64_t method, uint32_t index);
bool hotspot_describe_interpreted(const struct hotspot_reader *reader, struct frame frame);
bool hotspot_describe_compiled(const struct hotspot_reader *reader, struct frame frame);
bool hotspot_describe_stub(const struct hotspot_reader *reader, struct frame frame);

/* From the class file's forms to "java.util.HashMap.put" and "java/util/HashMap.java". */
void hotspot_function_name(struct buffer *out, const char *class, const char *method);
void hotspot_file_name(struct buffer *out, const char *class, const char *file);

/* A field of what was copied from @bytes; zero past its end. */
static inline uint64_t hotspot_field(const void *bytes, size_t len, size_t offset, size_t size)
{
	struct cursor cursor = cursor_over(bytes, len);
	cursor_seek(&cursor, offset);
	return cursor_uint(&cursor, size);
}
