/* Finds the layout of a running CPython. */
#include "runtime/python/python.h"

#include "base/text.h"

#define FINAL_RELEASE 0xf0
#define FIRST_WITH_DEBUG_OFFSETS 13

/* The start of _Py_DebugOffsets, the one part that no version changes. */
struct debug_header {
	char cookie[8];
	uint64_t version, free_threaded;
};

static const struct python_version *find_version(unsigned minor, bool free_threaded)
{
	for (const struct python_version *version = python_versions; version->minor; version++)
		if (version->minor == minor && version->free_threaded == free_threaded)
			return version;
	return NULL;
}

static int refuse_version(struct attach_request *request, uint64_t number)
{
	const struct python_version *last = python_versions;
	while (last[1].minor)
		last++;
	if (!number)
		return attach_refuse(request, "a Python with all its symbols stripped");
	return attach_refuse(request,
			     "%sPython %u.%u, and wick reads the releases from 3.%u to 3.%u",
			     (number & FINAL_RELEASE) == FINAL_RELEASE ? "" : "a preview of ",
			     (uint8_t)(number >> 24), (uint8_t)(number >> 16),
			     python_versions->minor, last->minor);
}

static bool apply_debug_offsets(struct target_memory *memory, const struct python_version *version,
				struct python_layout *layout)
{
	uint16_t places[sizeof(layout->at) / sizeof(uint16_t)], offsets[ARRAY_LEN(places)];
	memcpy(places, &version->debug, sizeof(places));
	memcpy(offsets, &layout->at, sizeof(offsets));
	for (size_t i = 0; i < ARRAY_LEN(places); i++) {
		uint64_t offset = offsets[i];
		if (places[i] && (!memory_read(memory, layout->runtime + places[i], &offset, 8) ||
				  offset > UINT16_MAX))
			return false;
		offsets[i] = offset;
	}
	memcpy(&layout->at, offsets, sizeof(offsets));
	layout->at.unicode_data += layout->at.ascii_data - version->layout.at.ascii_data;
	return true;
}

static int attach_python(struct attach_request *request, struct attachment *out)
{
	struct target_memory *memory = &request->memory;
	uint64_t number = attach_clue(request, "version");
	uint64_t runtime = attach_address(request, "runtime");
	struct debug_header header = { 0 };
	if (runtime && !memory_read(memory, runtime, &header, sizeof(header)))
		return -EAGAIN;
	bool has_offsets = memcmp(header.cookie, "xdebugpy", sizeof(header.cookie)) == 0;
	if (has_offsets)
		number = header.version;
	unsigned minor = (uint8_t)(number >> 16);
	const struct python_version *version =
		find_version(minor, has_offsets && header.free_threaded);
	if (!version || number >> 24 != 3 || (number & FINAL_RELEASE) != FINAL_RELEASE)
		return refuse_version(request, number);

	struct python_layout *layout = &out->info.python;
	*layout = version->layout;
	layout->runtime = runtime;
	/* Options such as --with-trace-refs move every field. */
	uint64_t code_type = attach_address(request, "code_type");
	if (minor >= FIRST_WITH_DEBUG_OFFSETS
		    ? !has_offsets || !apply_debug_offsets(memory, version, layout)
		    : !runtime || memory_u64(memory, code_type + version->type_size) !=
					  version->code_size)
		return attach_refuse(
			request, "a build of Python 3.%u whose layout is not the usual one", minor);
	if (layout->at.frame_globals)
		out->info.traits |= RUNTIME_RESENDS_PIECES;
	out->loop[0] = attach_range(request, "loop", "loop_size");
	out->loop[1] = attach_range(request, "cold_loop", "cold_loop_size");
	struct python_state *state = out->state = NEW(struct python_state);
	state->version = version;
	return 0;
}

static void free_python_state(void *context)
{
	struct python_state *state = context;
	intern_drop(&state->searched);
	vec_free(&state->name_offsets);
	buffer_drop(&state->names);
	free(state);
}

static bool is_python_plumbing(const char *function)
{
	static const char *const starts[] = {
		"PyEval_",
		"PyFunction_",
		"PyObject_Call",
		"PyObject_Vector",
		"PyObject_FastCall",
		"PyObject_MakeTpCall",
		"PyVectorcall_",
		"PyCFunction_",
		"PyMethodDef_",
		"PyGen_",
		"PyIter_Send",
		"call_",
		"cfunction_",
		"do_call",
		"function_code_",
		"gen_",
		"method_",
		"object_vacall",
		"slot_",
		"type_call",
		"vectorcall_",
		"wrap_",
		"wrapperdescr_",
		"TAIL_CALL_",
	};
	function += *function == '_';
	return text_starts_with_any(function, starts, ARRAY_LEN(starts));
}

const struct runtime python_runtime = {
	.name = "python",
	.traits = RUNTIME_WALKS_AHEAD | RUNTIME_HASHES_NAMES,
	.attach = attach_python,
	.describe = python_describe,
	.free_state = free_python_state,
	.is_plumbing = is_python_plumbing,
};
