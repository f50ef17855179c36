/* Recognises CRuby by what it exports for extensions, so that it may be renamed or stripped. */
#include <stdlib.h>

#include "base/text.h"
#include "binary/clues/clues.h"
#include "binary/unwind/instruction.h"

#define MAX_SEGMENTS 1024
/* vm_exec_core() has all the instructions, and nothing else near it is as large. */
#define MIN_BYTECODE_LOOP_SIZE (10 * KIB)
#define MAX_CALLER_SIZE (8 * KIB)
#define MAX_CALLEES 64
#define ARM64_CONTROL_BLOCK_SIZE 16

struct function {
	uint64_t address, size;
};

/* Its size is zero unless the unwind table has a function that starts at @address. */
static struct function function_at(const struct inspection *inspection, uint64_t address)
{
	struct cursor code = inspection_bytes(inspection, address);
	if (!code.len)
		return (struct function){ 0 };
	uint64_t offset = code.data - inspection->file->bytes.data;
	const struct function_extent *found = unwind_table_function_at(inspection->unwind, offset);
	return (struct function){ address, found && found->offset == offset ? found->size : 0 };
}

/* The functions that @caller calls or jumps to by their addresses. */
static size_t find_callees(const struct inspection *inspection, struct function caller,
			   struct function out[MAX_CALLEES])
{
	bool is_arm64 = inspection->file->header.e_machine == EM_AARCH64;
	struct cursor code = inspection_bytes(inspection, caller.address);
	size_t count = 0, size = MIN(MIN(caller.size, code.len), MAX_CALLER_SIZE);
	for (size_t at = 0; at < size && count < MAX_CALLEES;) {
		struct instruction instruction =
			decode(cursor_over(code.data + at, size - at), is_arm64);
		if (instruction.has_target &&
		    (instruction.flow == FLOW_CALL || instruction.flow == FLOW_JUMP)) {
			out[count] =
				function_at(inspection, caller.address + at + instruction.distance);
			count += out[count].size != 0;
		}
		at += instruction.size;
	}
	return count;
}

static struct function large_callee(const struct inspection *inspection, struct function caller)
{
	struct function callees[MAX_CALLEES], largest = { 0 };
	for (size_t i = find_callees(inspection, caller, callees); i--;)
		if (callees[i].size >= MAX(MIN_BYTECODE_LOOP_SIZE, largest.size))
			largest = callees[i];
	return largest;
}

static struct function named_function(const struct inspection *inspection, const char *name)
{
	GElf_Sym symbol = inspection_symbol(inspection, name);
	return (struct function){ symbol.st_value, symbol.st_size };
}

/* From 3.3 rb_vm_exec() is hidden. It lies between rb_iseq_eval() and vm_exec_core(). */
static void add_loops(struct inspection *inspection)
{
	struct function loop = named_function(inspection, "rb_vm_exec"), callees[MAX_CALLEES];
	size_t count =
		find_callees(inspection, named_function(inspection, "rb_iseq_eval"), callees);
	for (size_t i = 0; i < count && !loop.size; i++)
		if (large_callee(inspection, callees[i]).size)
			loop = callees[i];
	struct function core = large_callee(inspection, loop);
	inspection_add(inspection, "loop", loop.address);
	inspection_add(inspection, "loop_size", loop.size);
	inspection_add(inspection, "bytecode_loop", core.address);
	inspection_add(inspection, "bytecode_loop_size", core.size);
}

/* Says how the loader tells the file of its thread-local variables. False in an executable. */
static bool add_relocation(struct inspection *inspection, const GElf_Rela *relocation,
			   struct cursor symbols)
{
	uint32_t type = GELF_R_TYPE(relocation->r_info);
	bool is_module = type == R_X86_64_DTPMOD64 || type == R_AARCH64_TLS_DTPMOD;
	bool is_descriptor = type == R_X86_64_TLSDESC || type == R_AARCH64_TLSDESC;
	if (!is_module && !is_descriptor && type != R_X86_64_TPOFF64 && type != R_AARCH64_TLS_TPREL)
		return false;
	GElf_Sym symbol;
	cursor_seek(&symbols, GELF_R_SYM(relocation->r_info) * sizeof(symbol));
	const uint8_t *bytes = cursor_take(&symbols, sizeof(symbol));
	if (!bytes)
		return false;
	memcpy(&symbol, bytes, sizeof(symbol));
	if (GELF_R_SYM(relocation->r_info) && symbol.st_shndx == SHN_UNDEF)
		return false;
	inspection_add(inspection, is_module ? "tls_module" : "tls_offset",
		       relocation->r_offset + (is_descriptor ? 8 : 0));
	inspection_add(inspection, "tls_addend", symbol.st_value + relocation->r_addend);
	return true;
}

static bool add_first_relocation(struct inspection *inspection)
{
	for (struct elf_section section = { 0 }, symbols;
	     elf_section_next(inspection->file, &section);) {
		if (section.header.sh_type != SHT_RELA ||
		    !elf_section_numbered(inspection->file, section.header.sh_link, &symbols))
			continue;
		GElf_Rela relocation;
		for (const uint8_t *bytes;
		     (bytes = cursor_take(&section.bytes, sizeof(relocation)));) {
			memcpy(&relocation, bytes, sizeof(relocation));
			if (add_relocation(inspection, &relocation, symbols.bytes))
				return true;
		}
	}
	return false;
}

static void add_locals(struct inspection *inspection, const GElf_Phdr *block)
{
	GElf_Sym context = inspection_symbol(inspection, "ruby_current_ec");
	uint64_t start = context.st_value, alignment = MAX(block->p_align, 1);
	/* An executable's block lies right beside the thread pointer. */
	if (!add_first_relocation(inspection))
		start += inspection->file->header.e_machine == EM_AARCH64
				 ? roundup(ARM64_CONTROL_BLOCK_SIZE, alignment)
				 : -roundup(block->p_memsz, alignment);
	inspection_add(inspection, "locals", start);
	inspection_add(inspection, "locals_size",
		       context.st_size ? context.st_size : block->p_memsz);
}

static void add_segments(struct inspection *inspection)
{
	uint64_t code = inspection_export(inspection, "ruby_init").st_value;
	GElf_Phdr header, block = { 0 };
	for (int i = 0; i < MAX_SEGMENTS && gelf_getphdr(inspection->file->elf, i, &header); i++)
		if (header.p_type == PT_TLS)
			block = header;
	if (block.p_memsz)
		add_locals(inspection, &block);
	/* By section, since a segment of code may hold constants too. */
	for (struct elf_section section = { 0 }; elf_section_next(inspection->file, &section);) {
		if (strcmp(section.name, ".data") == 0) {
			inspection_add(inspection, "data", section.header.sh_addr);
			inspection_add(inspection, "data_size", section.header.sh_size);
		} else if (section.header.sh_flags & SHF_EXECINSTR &&
			   code - section.header.sh_addr < section.header.sh_size) {
			inspection_add(inspection, "text", section.header.sh_addr);
			inspection_add(inspection, "text_size", section.header.sh_size);
		} else if (strcmp(section.name, ".dynstr") == 0 && section.bytes.len) {
			inspection_add(inspection, "glibc",
				       memmem(section.bytes.data, section.bytes.len, "GLIBC_2",
					      7) != NULL);
		}
	}
}

static const char *exported_text(const struct inspection *inspection, const char *name)
{
	uint64_t address = inspection_export(inspection, name).st_value;
	return address ? string_in(inspection_bytes(inspection, address), 0) : "";
}

static void add_version(struct inspection *inspection)
{
	const char *version = exported_text(inspection, "ruby_version");
	char *rest;
	inspection_add(inspection, "major", strtoul(version, &rest, 10));
	inspection_add(inspection, "minor", *rest ? strtoul(rest + 1, NULL, 10) : 0);
	/* "ruby 3.4.0preview2 (2024-10-07 ...", where a release has "3.4.1" or "3.1.2p20". */
	const char *described = strstr(exported_text(inspection, "ruby_description"), version);
	const char *suffix = described ? described + strlen(version) : "";
	inspection_add(inspection, "unreleased",
		       text_starts_with(suffix, "dev") || text_starts_with(suffix, "preview"));
}

void inspect_ruby(struct inspection *inspection)
{
	/* A program that only refers to libruby may have a copy of its variables, but no function.
	 */
	if (!inspection_export(inspection, "ruby_init").st_value ||
	    !*exported_text(inspection, "ruby_version"))
		return;
	inspection->runtime = RUNTIME_RUBY;
	add_version(inspection);
	add_segments(inspection);
	add_loops(inspection);
	inspection_add(inspection, "known_class",
		       inspection_export(inspection, "rb_cUnboundMethod").st_value);
	inspection_add(inspection, "vm",
		       inspection_export(inspection, "ruby_current_vm_ptr").st_value);
}
