#include "runtime/v8/build.h"

#include "bpf/unwind/hash.h"

#define MAX_BUILTINS_SIZE (4 * MIB)

/* V8's constants for debuggers leave out some of this, and call the rest by changing names. */
static const struct release {
	uint8_t major, minor;
	struct v8_offsets at;
	uint8_t shared_name, code_positions, bytecode_positions, deopt_literals, deopt_inlinings;
	uint16_t tracer_last_end;
	bool is_rearranged; /* Wrapped functions, and scopes that start with their place. */
} releases[] = {
	{ 10,
	  2,
	  { .function_shared = 24,
	    .shared_script = 32,
	    .shared_number = 52,
	    .bytecode_bytes = 56,
	    .code_size = 40,
	    .code_flags = 48,
	    .code_data = 16,
	    .deopt_number = 56,
	    .deopt_shared = 64 },
	  .shared_name = 16,
	  .code_positions = 24,
	  .bytecode_positions = 32,
	  .deopt_literals = 2,
	  .deopt_inlinings = 7,
	  .tracer_last_end = 3248 },
	{ 11,
	  3,
	  { .function_shared = 24,
	    .shared_script = 32,
	    .shared_number = 52,
	    .bytecode_bytes = 54,
	    .stream_code = 8,
	    .code_start = 40,
	    .code_size = 56,
	    .code_flags = 48,
	    .code_data = 16,
	    .deopt_number = 56,
	    .deopt_shared = 64 },
	  .shared_name = 16,
	  .code_positions = 24,
	  .bytecode_positions = 32,
	  .deopt_literals = 2,
	  .deopt_inlinings = 7,
	  .tracer_last_end = 3304 },
	{ 12,
	  4,
	  { .function_shared = 32,
	    .shared_script = 32,
	    .shared_number = 52,
	    .bytecode_bytes = 64,
	    .stream_code = 8,
	    .code_start = 40,
	    .code_size = 52,
	    .code_flags = 48,
	    .code_data = 8,
	    .deopt_number = 56,
	    .deopt_shared = 64 },
	  .shared_name = 16,
	  .code_positions = 16,
	  .bytecode_positions = 24,
	  .deopt_literals = 2,
	  .deopt_inlinings = 7,
	  .tracer_last_end = 3416 },
	{ 13,
	  6,
	  { .function_shared = 32,
	    .shared_script = 40,
	    .shared_number = 60,
	    .bytecode_bytes = 64,
	    .stream_code = 8,
	    .code_start = 40,
	    .code_size = 56,
	    .code_flags = 52,
	    .code_data = 8,
	    .deopt_number = 64,
	    .deopt_shared = 72 },
	  .shared_name = 24,
	  .code_positions = 16,
	  .bytecode_positions = 24,
	  .deopt_literals = 3,
	  .deopt_inlinings = 8,
	  .tracer_last_end = 3568,
	  .is_rearranged = true },
};

/* A build's options can move fields, so the table is held against those that the build states. */
static bool agrees(const struct attach_request *request, const struct v8_offsets *at)
{
	const struct {
		const char *name;
		uint64_t value;
	} expected[] = {
		{ "class_JSFunction__shared__SharedFunctionInfo", at->function_shared },
		{ "class_SharedFunctionInfo__flags__int", at->shared_number - 4 },
		{ "class_BytecodeArray__data__uintptr_t", at->bytecode_bytes },
		{ "class_Code__flags__uint32_t", at->code_flags },
		{ "class_Code__instruction_size__int", at->code_size },
		{ "class_Code__instruction_start__Address", at->code_start },
		{ "class_Map__instance_type__uint16_t", V8_MAP_TYPE },
	};
	for (size_t i = 0; i < ARRAY_LEN(expected); i++) {
		uint64_t stated = attach_clue(request, expected[i].name);
		if (stated && stated != expected[i].value)
			return false;
	}
	return true;
}

static void read_constants(const struct attach_request *request, struct v8_build *build)
{
	struct v8_layout *layout = &build->layout;
	build->shared_type =
		attach_clue(request, "type_SharedFunctionInfo__SHARED_FUNCTION_INFO_TYPE");
	build->scope_type = attach_clue(request, "type_ScopeInfo__SCOPE_INFO_TYPE");
	build->script_type = attach_clue(request, "type_Script__SCRIPT_TYPE");
	build->debug_info_type = attach_clue(request, "type_DebugInfo__DEBUG_INFO_TYPE");
	build->code_type = attach_clue(request, "type_Code__CODE_TYPE");
	build->oddball_type = attach_clue(request, "type_Oddball__ODDBALL_TYPE");
	build->bytecode_type = attach_clue(request, "type_BytecodeArray__BYTECODE_ARRAY_TYPE");
	build->bytes_type = attach_clue(request, "type_ByteArray__BYTE_ARRAY_TYPE");
	build->trusted_bytes_type =
		attach_clue(request, "type_TrustedByteArray__TRUSTED_BYTE_ARRAY_TYPE")
			?: build->bytes_type;
	layout->stream_type =
		attach_clue(request, "type_InstructionStream__INSTRUCTION_STREAM_TYPE")
			?: build->code_type;
	layout->at.stream_bytes = attach_clue(
		request, layout->at.stream_code
				 ? "class_InstructionStream__instruction_start__uintptr_t"
				 : "class_Code__instruction_start__uintptr_t");
	layout->baseline_kind = attach_clue(request, "CodeKindBaseline");
	/* A frame holds its type doubled. */
	layout->wasm_marker = 2 * attach_clue(request, "frametype_WasmFrame");
	layout->regexp_marker = 2 * attach_clue(request, "frametype_IrregexpFrame");
}

static void read_bytecode_sizes(struct attach_request *request, struct v8_build *build)
{
	uint64_t table = attach_address(request, "bytecode_sizes");
	uint64_t count = attach_clue(request, "bytecode_sizes_size") / V8_OPERAND_SCALES;
	for (size_t scale = 0; table && count <= V8_MAX_BYTECODES && scale < V8_OPERAND_SCALES;
	     scale++)
		memory_read(&request->memory, table + scale * count, build->bytecode_sizes[scale],
			    count);
}

static int read_builtins(struct attach_request *request, struct v8_layout *layout)
{
	uint64_t size = attach_clue(request, "builtins_size"), head[V8_HEAD_WORDS];
	if (!size || size > MAX_BUILTINS_SIZE)
		return attach_refuse(request, "a build of V8 whose built-in code was not found");
	layout->builtins = attach_address(request, "builtins");
	layout->builtins_size = size;
	if (!memory_read(&request->memory, layout->builtins, head, sizeof(head)))
		return -EAGAIN;
	for (size_t i = 0; i < V8_HEAD_WORDS; i++)
		layout->builtins_head = hash_mix(layout->builtins_head, head[i]);
	return 0;
}

static const struct release *find_release(uint64_t major, uint64_t minor)
{
	for (size_t i = 0; i < ARRAY_LEN(releases); i++)
		if (releases[i].major == major && releases[i].minor == minor)
			return &releases[i];
	return NULL;
}

int v8_build_read(struct attach_request *request, struct v8_build *ret)
{
	if (!attach_clue(request, "TaggedSize"))
		return attach_refuse(request, "a build of V8 without its constants for debuggers");
	unsigned major = attach_clue(request, "major"), minor = attach_clue(request, "minor");
	const struct release *release = find_release(major, minor);
	if (!release)
		return attach_refuse(request,
				     "V8 %u.%u, and wick reads that of Node.js 18, 20, 22 and 24",
				     major, minor);
	if (attach_clue(request, "TaggedSize") != sizeof(uint64_t))
		return attach_refuse(request,
				     "V8 with compressed pointers, which wick does not read");
	if (!agrees(request, &release->at))
		return attach_refuse(request, "V8 %u.%u with a layout that wick does not know",
				     major, minor);
	*ret = (struct v8_build){
		.layout = { .at = release->at, .wraps_shared = release->is_rearranged },
		.shared_name = release->shared_name,
		.code_positions = release->code_positions,
		.bytecode_positions = release->bytecode_positions,
		.deopt_literals = release->deopt_literals,
		.deopt_inlinings = release->deopt_inlinings,
		.tracer_last_end = release->tracer_last_end,
		.counts_microseconds = release->major >= 12,
		.scope_starts_with_place = release->is_rearranged,
		.has_known_translations = release->major == 13,
	};
	read_constants(request, ret);
	read_bytecode_sizes(request, ret);
	return read_builtins(request, &ret->layout);
}
