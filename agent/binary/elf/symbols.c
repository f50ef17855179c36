#include "binary/elf/symbols.h"

#include <lzma.h>

#include "base/cleanup.h"

#define MAX_UNSIZED_SPAN 4096
#define MAX_MINI_DEBUG_SIZE (128 * MIB)
#define VERSION_HIDDEN 0x8000

/* Where each section's code ends; zero for a section that is not code. */
static uint64_t *find_code_ends(const struct elf_file *file, size_t *ret_count)
{
	VEC(uint64_t) ends = { 0 };
	vec_push(&ends, 0);
	for (struct elf_section section = { 0 }; elf_section_next(file, &section);) {
		const GElf_Shdr *header = &section.header;
		vec_push(&ends,
			 header->sh_flags & SHF_EXECINSTR ? header->sh_addr + header->sh_size : 0);
	}
	*ret_count = ends.len;
	return ends.items;
}

static GElf_Sym read_symbol(const struct elf_file *file, struct cursor *table)
{
	GElf_Sym symbol = { .st_name = cursor_u32(table) };
	bool narrow = file->header.e_ident[EI_CLASS] == ELFCLASS32;
	if (narrow) {
		symbol.st_value = cursor_u32(table);
		symbol.st_size = cursor_u32(table);
	}
	symbol.st_info = cursor_u8(table);
	symbol.st_other = cursor_u8(table);
	symbol.st_shndx = cursor_u16(table);
	if (!narrow) {
		symbol.st_value = cursor_u64(table);
		symbol.st_size = cursor_u64(table);
	}
	/* The low bit marks Thumb code. */
	if (file->header.e_machine == EM_ARM)
		symbol.st_value &= ~1ULL;
	return symbol;
}

static enum symbol_standing standing_of(const GElf_Sym *raw, bool dynamic, uint16_t version)
{
	if (GELF_ST_TYPE(raw->st_info) == STT_NOTYPE)
		return STANDING_LABEL;
	if (GELF_ST_BIND(raw->st_info) == STB_LOCAL)
		return STANDING_LOCAL;
	if (!dynamic)
		return STANDING_GLOBAL;
	return version & VERSION_HIDDEN ? STANDING_OLD_VERSION : STANDING_EXPORTED;
}

static bool names_code(const GElf_Sym *raw, const char *name, bool dynamic)
{
	unsigned type = GELF_ST_TYPE(raw->st_info);
	/* With the local symbols gone, nothing tells where an unsized one ends. */
	if (!raw->st_size && dynamic)
		return false;
	/* "$x" and its like mark code on ARM, and ".L" starts an assembler's own label. */
	return type == STT_FUNC || type == STT_GNU_IFUNC ||
	       (type == STT_NOTYPE && *name != '$' && *name != '.');
}

static void add_table(struct symbol_set *set, const struct elf_file *file,
		      struct elf_section *table)
{
	bool dynamic = table->header.sh_type == SHT_DYNSYM;
	struct elf_section names, versions = { 0 };
	if (!elf_section_numbered(file, table->header.sh_link, &names))
		return;
	if (dynamic)
		elf_section_named(file, ".gnu.version", &versions);
	size_t nr_sections;
	CLEANUP(memory_drop) uint64_t *code_ends = find_code_ends(file, &nr_sections);
	while (!set->overflowed) {
		GElf_Sym raw = read_symbol(file, &table->bytes);
		uint16_t version = cursor_u16(&versions.bytes);
		if (table->bytes.failed)
			return;
		uint64_t end = raw.st_shndx < nr_sections ? code_ends[raw.st_shndx] : 0;
		const char *name = string_in(names.bytes, raw.st_name);
		if (raw.st_value >= end || !names_code(&raw, name, dynamic))
			continue;
		uint64_t size = MIN(raw.st_size ? raw.st_size : MAX_UNSIZED_SPAN, UINT32_MAX);
		symbol_set_add(
			set, (struct symbol){ raw.st_value, name, MIN(size, end - raw.st_value),
					      standing_of(&raw, dynamic, version), !raw.st_size });
	}
}

static bool add_table_of_type(struct symbol_set *set, const struct elf_file *file, uint32_t type)
{
	for (struct elf_section section = { 0 }; elf_section_next(file, &section);) {
		if (section.header.sh_type == type && section.bytes.len) {
			add_table(set, file, &section);
			return true;
		}
	}
	return false;
}

static bool expand_xz(struct cursor packed, struct buffer *out)
{
	lzma_stream stream = { .next_in = packed.data, .avail_in = packed.len };
	lzma_ret status = lzma_stream_decoder(&stream, MAX_MINI_DEBUG_SIZE, 0);
	while (status == LZMA_OK && out->len < MAX_MINI_DEBUG_SIZE) {
		stream.avail_out = 64 * KIB;
		stream.next_out = (uint8_t *)buffer_reserve(out, stream.avail_out);
		status = lzma_code(&stream, LZMA_FINISH);
		buffer_truncate(out, stream.total_out);
	}
	lzma_end(&stream);
	return status == LZMA_STREAM_END;
}

/* Fedora and its kin keep the stripped symbols in a compressed ELF file within the file. */
static void add_mini_debug_info(struct symbol_set *set, const struct elf_file *file)
{
	struct elf_section section;
	if (!elf_section_named(file, ".gnu_debugdata", &section))
		return;
	struct buffer bytes = { 0 };
	bool whole = expand_xz(section.bytes, &bytes);
	symbol_set_keep(set, bytes.data);
	CLEANUP(elf_file_drop) struct elf_file inner = { 0 };
	if (whole && !elf_file_over(bytes.data, bytes.len, &inner))
		add_table_of_type(set, &inner, SHT_SYMTAB);
}

bool symbols_from_elf(struct symbol_set *set, const struct elf_file *file)
{
	add_table_of_type(set, file, SHT_DYNSYM);
	if (add_table_of_type(set, file, SHT_SYMTAB))
		return true;
	add_mini_debug_info(set, file);
	return false;
}
