/* Recognises V8 by the constants that it exports for debuggers, in Node.js or in its library. */
#include "base/text.h"
#include "binary/clues/clues.h"

#define CONSTANT_PREFIX "v8dbg_"
#define MAX_SEGMENTS 64
#define MIN_BUILTINS_SIZE (512 * KIB)
/* Version 1; then 4-byte numbers, those of the table counted from the header. */
#define USUAL_FRAME_HEADER 0x3b031b01
#define X86_BREAKPOINT 0xcc

static uint32_t number_at(const struct inspection *inspection, uint64_t address)
{
	struct cursor bytes = inspection_bytes(inspection, address);
	return address ? cursor_u32(&bytes) : 0;
}

static uint32_t number_named(const struct inspection *inspection, const char *name)
{
	return number_at(inspection, inspection_symbol(inspection, name).st_value);
}

static bool add_constant(void *context, const char *name, const GElf_Sym *symbol)
{
	if (text_starts_with(name, CONSTANT_PREFIX) && symbol->st_size == sizeof(uint32_t))
		inspection_add(context, name + strlen(CONSTANT_PREFIX),
			       number_at(context, symbol->st_value));
	return true;
}

static uint64_t find_frame_header(const struct inspection *inspection)
{
	GElf_Phdr header;
	for (int i = 0; i < MAX_SEGMENTS && gelf_getphdr(inspection->file->elf, i, &header); i++)
		if (header.p_type == PT_GNU_EH_FRAME)
			return header.p_vaddr;
	return 0;
}

/* The built-in code has no unwind tables, and nothing else without them is nearly as large. */
static struct address_range find_largest_gap(const struct inspection *inspection)
{
	uint64_t header = find_frame_header(inspection);
	struct cursor table = inspection_bytes(inspection, header);
	if (cursor_u32(&table) != USUAL_FRAME_HEADER)
		return (struct address_range){ 0 };
	cursor_u32(&table);
	struct address_range gap = { 0 };
	uint64_t previous = 0, previous_record = 0, record_before_gap = 0;
	for (uint32_t left = cursor_u32(&table); left && !table.failed; left--) {
		uint64_t start = header + (int32_t)cursor_u32(&table);
		if (previous && start > previous && start - previous > gap.end - gap.start) {
			gap = (struct address_range){ previous, start };
			record_before_gap = previous_record;
		}
		previous = start;
		previous_record = header + (int32_t)cursor_u32(&table);
	}
	/* A record has its size, its parent, its function's start and its function's size. */
	gap.start += number_at(inspection, record_before_gap + 12);
	return gap;
}

static struct address_range guess_builtins(const struct inspection *inspection, uint32_t major)
{
	bool is_x86 = inspection->file->header.e_machine == EM_X86_64;
	uint64_t alignment = major > 10 ? 4096 : is_x86 ? 64 : 32;
	struct address_range range = find_largest_gap(inspection);
	range.start = roundup(range.start, alignment);
	/* On x86-64 a function of one byte, aligned in the same way, comes first. */
	if (is_x86 && (uint8_t)number_at(inspection, range.start) == X86_BREAKPOINT)
		range.start += alignment;
	return range;
}

static void add_builtins(struct inspection *inspection, uint32_t major)
{
	struct address_range range;
	if (major > 10 &&
	    (range.start =
		     inspection_symbol(inspection, "v8_Default_embedded_blob_code_").st_value)) {
		range.end = range.start +
			    number_named(inspection, "v8_Default_embedded_blob_code_size_");
	} else {
		range = guess_builtins(inspection, major);
	}
	struct cursor bytes = inspection_bytes(inspection, range.start);
	if (range.end < range.start + MIN_BUILTINS_SIZE || range.end - range.start > bytes.len)
		return;
	inspection_add(inspection, "builtins", range.start);
	inspection_add(inspection, "builtins_size", range.end - range.start);
	inspection_add(inspection, "builtins_offset", bytes.data - inspection->file->bytes.data);
}

void inspect_v8(struct inspection *inspection)
{
	/* A program that only uses the library defines none of these. */
	if (!inspection_export(inspection, "_ZN2v82V810GetVersionEv").st_size)
		return;
	inspection->runtime = RUNTIME_JAVASCRIPT;
	uint32_t major = number_named(inspection, "_ZN2v88internal7Version6major_E");
	inspection_add(inspection, "major", major);
	inspection_add(inspection, "minor",
		       number_named(inspection, "_ZN2v88internal7Version6minor_E"));
	GElf_Sym sizes = inspection_symbol(
		inspection, "_ZN2v88internal11interpreter9Bytecodes14kBytecodeSizesE");
	inspection_add(inspection, "bytecode_sizes", sizes.st_value);
	inspection_add(inspection, "bytecode_sizes_size", sizes.st_size);
	add_builtins(inspection, major);
	inspection_each_symbol(inspection, true, add_constant, inspection);
}
