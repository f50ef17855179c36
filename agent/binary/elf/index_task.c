/* The first index of an ELF file: only what is cheap, since samples are waiting for it. */
#include "base/cleanup.h"
#include "base/text.h"
#include "binary/clues/clues.h"
#include "binary/elf/note.h"
#include "binary/elf/symbols.h"
#include "binary/go/names.h"
#include "binary/indexer/tasks.h"
#include "binary/unwind/table.h"

#define MAX_SEGMENTS 1024

struct elf_index {
	struct elf_file file;
	struct index_writer *writer;
	struct index_facts facts;
	VEC(struct index_segment) segments;
	struct unwind_table unwind;
	struct symbol_set set;
	struct symbol_table table;
	struct inspection inspection;
};

static void elf_index_drop(struct elf_index *job)
{
	vec_free(&job->table.symbols);
	vec_free(&job->inspection.clues);
	symbol_set_drop(&job->set);
	unwind_table_drop(&job->unwind);
	vec_free(&job->segments);
	elf_file_drop(&job->file);
}

static string_ref write_build_id(struct index_writer *writer, struct cursor id)
{
	char hex[2 * MAX_BUILD_ID_LEN + 1];
	return index_add_string(writer, text_hex(hex, id.data, MIN(id.len, MAX_BUILD_ID_LEN)));
}

static void read_notes(struct elf_index *job, struct cursor notes, uint64_t alignment)
{
	if (!job->facts.build_id)
		job->facts.build_id = write_build_id(job->writer, build_id_in(notes, alignment));
}

static int compare_segments(const void *a, const void *b)
{
	return COMPARE(((const struct index_segment *)a)->offset,
		       ((const struct index_segment *)b)->offset);
}

static void read_segments(struct elf_index *job)
{
	GElf_Phdr header;
	job->facts.code_base = UINT64_MAX;
	for (int i = 0; i < MAX_SEGMENTS && gelf_getphdr(job->file.elf, i, &header); i++) {
		if (header.p_type == PT_NOTE)
			read_notes(job,
				   elf_file_slice(&job->file, header.p_offset, header.p_filesz),
				   header.p_align);
		if (header.p_type != PT_LOAD || !(header.p_flags & PF_X) || !header.p_filesz)
			continue;
		vec_push(&job->segments, { header.p_offset, header.p_filesz, header.p_vaddr });
		job->facts.code_base = MIN(job->facts.code_base, header.p_vaddr);
	}
	vec_sort(&job->segments, compare_segments);
}

static void read_links(struct elf_index *job)
{
	struct elf_section section;
	if (elf_section_named(&job->file, ".note.gnu.build-id", &section))
		read_notes(job, section.bytes, section.header.sh_addralign);
	if (elf_section_named(&job->file, ".debug_info", &section) ||
	    elf_section_named(&job->file, ".zdebug_info", &section))
		job->facts.flags |= HAS_DWARF;

	struct cursor *link = &section.bytes;
	if (elf_section_named(&job->file, ".gnu_debuglink", &section)) {
		job->facts.debug_link = index_add_string(job->writer, cursor_string(link));
		cursor_seek(link, roundup(link->at, 4));
		job->facts.debug_link_crc = cursor_u32(link);
	}
	if (elf_section_named(&job->file, ".gnu_debugaltlink", &section)) {
		job->facts.alt_path = index_add_string(job->writer, cursor_string(link));
		job->facts.alt_build_id =
			write_build_id(job->writer, cursor_slice(link, cursor_left(link)));
	} else if (elf_section_named(&job->file, ".debug_sup", &section)) {
		cursor_take(link, 3); /* The version, and which of the two files this is. */
		job->facts.alt_path = index_add_string(job->writer, cursor_string(link));
	}
}

static bool offset_of(const struct elf_index *job, uint64_t address, uint64_t *ret)
{
	VEC_EACH(segment, &job->segments) {
		if (address - segment->address < segment->size) {
			*ret = address - segment->address + segment->offset;
			return true;
		}
	}
	return false;
}

/* A symbol with no size must not spread over the next function, which may have no symbol. */
static void fence_unsized_symbols(struct elf_index *job)
{
	VEC_EACH(symbol, &job->set.symbols) {
		uint64_t offset;
		if (!symbol->size_is_limit || !offset_of(job, symbol->address, &offset))
			continue;
		const struct function_extent *function =
			unwind_table_function_from(&job->unwind, offset);
		if (function && function->offset > offset)
			symbol->size = MIN(symbol->size, function->offset - offset);
		else if (function)
			symbol->size = function->offset + function->size - offset;
	}
}

/* The vDSO's entries go by their prefixed names, and most only jump to a body with no symbol. */
static void name_vdso_bodies(struct elf_index *job)
{
	for (size_t i = 0, count = job->set.symbols.len; i < count; i++) {
		struct symbol *entry = &job->set.symbols.items[i];
		if (text_starts_with(entry->name, "__vdso_") ||
		    text_starts_with(entry->name, "__kernel_"))
			entry->standing = STANDING_LANGUAGE;
		uint64_t offset;
		if (entry->size < 5 || entry->size > 16 || !offset_of(job, entry->address, &offset))
			continue;
		uint64_t end = offset + entry->size;
		struct cursor jump = elf_file_slice(&job->file, end - 5, 5);
		uint8_t opcode = cursor_u8(&jump);
		uint32_t operand = cursor_u32(&jump);
		uint64_t target = 0;
		if (job->file.header.e_machine == EM_X86_64 && opcode == 0xe9)
			target = end + (int32_t)operand;
		else if (job->file.header.e_machine == EM_AARCH64 && operand >> 26 == 5)
			target = end - 4 + (int32_t)(operand << 6) / 16;
		const struct function_extent *body =
			unwind_table_function_from(&job->unwind, target);
		if (body && body->offset == target)
			symbol_set_add(&job->set,
				       (struct symbol){ entry->address + target - offset,
							entry->name, body->size, entry->standing });
	}
}

static void read_symbols(struct elf_index *job, const struct indexer_request *request)
{
	if (symbols_from_elf(&job->set, &job->file))
		job->facts.flags |= HAS_SYMTAB;
	if (symbols_from_go(&job->set, &job->file))
		job->facts.flags |= HAS_GO_TABLES;
	fence_unsized_symbols(job);
	if (request->is_vdso)
		name_vdso_bodies(job);
	symbol_set_settle(&job->set);
	size_t count = job->set.symbols.len;
	symbols_from_plt(&job->set, &job->file);
	if (job->set.symbols.len > count)
		symbol_set_settle(&job->set);
	symbol_set_write_names(&job->set, job->writer, &job->table);
	if (job->table.has_mangled_names)
		job->facts.flags |= HAS_MANGLED_NAMES;
}

static const char *first_problem(const struct elf_index *job)
{
	const GElf_Ehdr *header = &job->file.header;
	if (job->set.overflowed)
		return "only its first 4,000,000 symbols are used";
	if (header->e_shoff + (uint64_t)header->e_shnum * header->e_shentsize > job->file.bytes.len)
		return "it is cut short, so its symbols are lost";
	return job->unwind.problem ? job->unwind.problem : "";
}

const char *task_index_elf(const struct indexer_request *request, struct index_writer *writer)
{
	CLEANUP(elf_index_drop) struct elf_index job = { .writer = writer };
	const char *problem = elf_file_open(request->inputs[INPUT_FILE], &job.file);
	if (problem)
		return problem;
	read_segments(&job);
	read_links(&job);
	if (request->task == TASK_BINARY) {
		if (!job.segments.len)
			return "it has no segment of code";
		unwind_table_build(job.file.elf, &job.unwind);
		job.inspection = (struct inspection){ &job.file, &job.unwind, writer };
		inspect_file(&job.inspection);
		job.facts.runtime = job.inspection.runtime;
		job.facts.has_go_labels = job.inspection.has_go_labels;
		elf_file_shed(&job.file);
	}
	read_symbols(&job, request);
	job.facts.problem = index_add_string(writer, first_problem(&job));
	symbol_set_drop(&job.set);
	elf_file_shed(&job.file);

	index_add_section(writer, SECTION_FACTS, &job.facts, sizeof(job.facts));
	index_add_vec(writer, SECTION_SEGMENTS, &job.segments);
	index_add_vec(writer, SECTION_SYMBOLS, &job.table.symbols);
	index_add_vec(writer, SECTION_FUNCTIONS, &job.unwind.functions);
	index_add_vec(writer, SECTION_CHUNK_STARTS, &job.unwind.chunk_starts);
	index_add_vec(writer, SECTION_CELLS, &job.unwind.cells);
	index_add_vec(writer, SECTION_CLUES, &job.inspection.clues);
	return NULL;
}
