/* Recognises CPython by its symbols, so that it may be renamed, stripped or embedded. */
#include "base/cleanup.h"
#include "binary/clues/clues.h"

/* So many jumps into the middle of another function make that the loop's cold half. */
#define MIN_JUMPS_TO_COLD_PART 16

/* Before Py_Version, a release is known by a function that it added. */
static const struct {
	const char *symbol;
	uint32_t version;
} novelties[] = {
	{ "Py_NewRef", 0x030a00f0 },	 { "PyCMethod_New", 0x030900f0 },
	{ "PyConfig_Read", 0x030800f0 }, { "PyContext_New", 0x030700f0 },
	{ "PyOS_FSPath", 0x030600f0 },	 { "PyUnicode_New", 0x030300f0 },
	{ "PyString_Type", 0x020700f0 },
};

static uint64_t find_version(const struct inspection *inspection)
{
	uint64_t address = inspection_symbol(inspection, "Py_Version").st_value;
	if (address) {
		struct cursor bytes = inspection_bytes(inspection, address);
		return cursor_u64(&bytes);
	}
	for (size_t i = 0; i < ARRAY_LEN(novelties); i++)
		if (inspection_symbol(inspection, novelties[i].symbol).st_value)
			return novelties[i].version;
	return 0;
}

/* GCC moves a function's rare paths far away, and in a stripped file only jumps lead there. */
static struct function_extent find_cold_part(const struct inspection *inspection,
					     struct cursor code)
{
	const struct function_extent *functions = inspection->unwind->functions.items;
	size_t nr_functions = inspection->unwind->functions.len, best = 0;
	if (inspection->file->header.e_machine != EM_X86_64 || !nr_functions)
		return (struct function_extent){ 0 };
	CLEANUP(memory_drop) uint32_t *jumps = must_calloc(nr_functions, sizeof(*jumps));
	uint64_t start = code.data - inspection->file->bytes.data;
	for (size_t at = 1; at + 5 <= code.len; at++) {
		if (code.data[at] != 0xe9 && (code.data[at - 1] != 0x0f || code.data[at] >> 4 != 8))
			continue;
		int32_t distance;
		memcpy(&distance, code.data + at + 1, sizeof(distance));
		uint64_t target = start + at + 5 + distance;
		const struct function_extent *function =
			unwind_table_function_at(inspection->unwind, target);
		if (function && function->offset != start && function->offset != target &&
		    ++jumps[function - functions] > jumps[best])
			best = function - functions;
	}
	return jumps[best] >= MIN_JUMPS_TO_COLD_PART ? functions[best]
						     : (struct function_extent){ 0 };
}

static void add_loop(struct inspection *inspection, GElf_Sym loop)
{
	inspection_add(inspection, "loop", loop.st_value);
	inspection_add(inspection, "loop_size", loop.st_size);
	struct cursor code = inspection_bytes(inspection, loop.st_value);
	code = cursor_slice(&code, loop.st_size);
	if (code.failed || !code.len)
		return;
	struct function_extent cold = find_cold_part(inspection, code);
	uint64_t offset = code.data - inspection->file->bytes.data;
	inspection_add(inspection, "cold_loop", loop.st_value - offset + cold.offset);
	inspection_add(inspection, "cold_loop_size", cold.size);
}

void inspect_python(struct inspection *inspection)
{
	/* A program that embeds the interpreter may export nothing. */
	struct elf_section state = { 0 };
	bool has_state = elf_section_named(inspection->file, ".PyRuntime", &state);
	GElf_Sym code_type = has_state ? inspection_symbol(inspection, "PyCode_Type")
				       : inspection_export(inspection, "PyCode_Type");
	/* One that only refers to libpython may have a copy of its variables, but no function. */
	if (!has_state &&
	    (!code_type.st_value || !inspection_export(inspection, "PyEval_EvalCode").st_value))
		return;
	inspection->runtime = RUNTIME_PYTHON;
	inspection_add(inspection, "version", find_version(inspection));
	inspection_add(inspection, "code_type", code_type.st_value);
	uint64_t runtime = inspection_symbol(inspection, "_PyRuntime").st_value;
	inspection_add(inspection, "runtime", runtime ? runtime : state.header.sh_addr);
	add_loop(inspection, inspection_symbol(inspection, "_PyEval_EvalFrameDefault"));
}
