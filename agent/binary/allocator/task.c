/* Finds the malloc family in an ELF file, and signs of memory that is managed some other way. */
#include "base/cleanup.h"
#include "base/text.h"
#include "binary/allocator/probes.h"
#include "binary/allocator/returns.h"
#include "binary/elf/symbols.h"
#include "binary/indexer/tasks.h"

#ifdef __aarch64__
#define OWN_MACHINE EM_AARCH64
#else
#define OWN_MACHINE EM_X86_64
#endif
#define NO_ROLE (-1)

struct entry {
	uint64_t address;
	enum probe_role role;
};

struct survey {
	struct elf_file file;
	struct symbol_set set;
	struct unwind_table table;
	VEC(struct entry) entries;
	VEC(struct allocator_probe) probes;
	bool has_malloc, has_free;
	uint32_t blind_spots;
};

static void survey_drop(struct survey *survey)
{
	vec_free(&survey->probes);
	vec_free(&survey->entries);
	unwind_table_drop(&survey->table);
	symbol_set_drop(&survey->set);
	elf_file_drop(&survey->file);
}

static int role_of_c_function(const char *name)
{
	/* What builds of jemalloc, its Rust crate and gperftools put before the standard names. */
	static const char *const prefixes[] = { "je_", "_rjem_", "tc_" };
	static const struct {
		const char *name;
		enum probe_role role;
	} functions[] = {
		{ "malloc", PROBE_MALLOC },
		{ "valloc", PROBE_MALLOC },
		{ "pvalloc", PROBE_MALLOC },
		{ "mallocx", PROBE_MALLOC },
		{ "calloc", PROBE_CALLOC },
		{ "realloc", PROBE_REALLOC },
		{ "rallocx", PROBE_REALLOC },
		{ "memalign", PROBE_MEMALIGN },
		{ "aligned_alloc", PROBE_MEMALIGN },
		{ "posix_memalign", PROBE_POSIX_MEMALIGN },
		{ "free", PROBE_FREE },
		{ "free_sized", PROBE_FREE },
		{ "free_aligned_sized", PROBE_FREE },
		{ "dallocx", PROBE_FREE },
		{ "sdallocx", PROBE_FREE },
	};
	for (size_t i = 0; i < ARRAY_LEN(prefixes); i++)
		if (text_starts_with(name, prefixes[i])) {
			name += strlen(prefixes[i]);
			break;
		}
	for (size_t i = 0; i < ARRAY_LEN(functions); i++)
		if (strcmp(name, functions[i].name) == 0)
			return (int)functions[i].role;
	return NO_ROLE;
}

static const char *after_optional(const char *text, const char *start)
{
	return text_starts_with(text, start) ? text + strlen(start) : text;
}

/* Every global operator new and delete but the placement forms. */
static int role_of_operator(const char *name)
{
	bool is_new = text_starts_with(name, "_Znwm") || text_starts_with(name, "_Znam");
	if (!is_new && !text_starts_with(name, "_ZdlPv") && !text_starts_with(name, "_ZdaPv"))
		return NO_ROLE;
	const char *rest =
		is_new ? name + strlen("_Znwm") : after_optional(name + strlen("_ZdlPv"), "m");
	if (*after_optional(after_optional(rest, "St11align_val_t"), "RKSt9nothrow_t"))
		return NO_ROLE;
	return is_new ? PROBE_MALLOC : PROBE_FREE;
}

static void note_runtime(struct survey *survey, const char *name)
{
	static const struct {
		const char *name;
		enum blind_spot spot;
	} signs[] = {
		{ "JVM_GC", BLIND_JVM },
		{ "_ZN2v87Isolate10GetCurrentEv", BLIND_V8 },
		{ "PyObject_Malloc", BLIND_PYTHON },
	};
	for (size_t i = 0; i < ARRAY_LEN(signs); i++)
		if (strcmp(name, signs[i].name) == 0)
			survey->blind_spots |= 1U << signs[i].spot;
}

static void note_symbol(struct survey *survey, const struct symbol *symbol)
{
	note_runtime(survey, symbol->name);
	int role = role_of_c_function(symbol->name);
	survey->has_malloc |= role == PROBE_MALLOC;
	survey->has_free |= role == PROBE_FREE;
	role = role == NO_ROLE ? role_of_operator(symbol->name) : role;
	if (role == NO_ROLE || symbol->standing == STANDING_LABEL)
		return;
	VEC_EACH(entry, &survey->entries)
		if (entry->address == symbol->address)
			return;
	if (survey->entries.len < MAX_ALLOCATOR_PROBES)
		vec_push(&survey->entries, { symbol->address, role });
}

/* An allocator whose symbols were stripped still has its messages. */
static void note_nameless_allocators(struct survey *survey)
{
	static const struct {
		char initial; /* Apart, or wick itself would seem to have all three. */
		const char *rest;
		enum blind_spot spot;
	} signs[] = {
		{ '<', "jemalloc>: ", BLIND_JEMALLOC },
		{ 't', "cmalloc: allocation failed", BLIND_TCMALLOC },
		{ 'm', "imalloc: ", BLIND_MIMALLOC },
	};
	struct elf_section data;
	if (!elf_section_named(&survey->file, ".rodata", &data))
		return;
	for (size_t i = 0; i < ARRAY_LEN(signs); i++) {
		CLEANUP(memory_drop)
		char *text = must_format("%c%s", signs[i].initial, signs[i].rest);
		if (memmem(data.bytes.data, data.bytes.len, text, strlen(text)))
			survey->blind_spots |= 1U << signs[i].spot;
	}
}

static bool add_probe(struct survey *survey, const struct image *image, enum probe_role role,
		      uint64_t address)
{
	uint32_t offset;
	if (survey->probes.len == MAX_ALLOCATOR_PROBES ||
	    !image_code_offset(image, address, 1, &offset))
		return false;
	vec_push(&survey->probes, { role, offset });
	return true;
}

/* All or nothing: with a free missing, a profile would show leaks that are none. */
static bool plan_probes(struct survey *survey)
{
	struct image image;
	if (!image_open(survey->file.elf, &image))
		return false;
	unwind_table_build(survey->file.elf, &survey->table);
	CLEANUP(symbol_set_drop) struct symbol_set places = { 0 };
	VEC_EACH(symbol, &survey->set.symbols)
		symbol_set_add(&places, *symbol);
	symbol_set_settle(&places);
	symbols_from_plt(&places, &survey->file);
	symbol_set_settle(&places);
	CLEANUP(return_search_drop)
	struct return_search search = { &image, &survey->table, &places, &survey->set };
	bool is_whole = true;
	VEC_EACH(entry, &survey->entries) {
		is_whole &= add_probe(survey, &image, entry->role, entry->address);
		if (entry->role != PROBE_FREE)
			return_search_from(&search, entry->address);
	}
	VEC_EACH(address, &search.returns)
		is_whole &= add_probe(survey, &image, PROBE_RETURN, *address);
	VEC_EACH(address, &search.hand_overs)
		is_whole &= add_probe(survey, &image, PROBE_HAND_OVER, *address);
	return is_whole && return_search_check(&search);
}

static void survey_file(struct survey *survey)
{
	const GElf_Ehdr *header = &survey->file.header;
	if (header->e_machine != OWN_MACHINE || header->e_ident[EI_CLASS] != ELFCLASS64) {
		survey->blind_spots = 1U << BLIND_OTHER_MACHINE;
		return;
	}
	struct elf_section section;
	if (elf_section_named(&survey->file, ".go.buildinfo", &section))
		survey->blind_spots |= 1U << BLIND_GO;
	symbols_from_elf(&survey->set, &survey->file);
	VEC_EACH(symbol, &survey->set.symbols)
		note_symbol(survey, symbol);
	/* An operator new with no malloc beside it, as in libstdc++, only calls another file's. */
	if (!survey->has_malloc || !survey->has_free) {
		note_nameless_allocators(survey);
	} else if (!plan_probes(survey)) {
		survey->probes.len = 0;
		survey->blind_spots |= 1U << BLIND_STRANGE_CODE;
	}
}

const char *task_find_allocator(const struct indexer_request *request, struct index_writer *writer)
{
	CLEANUP(survey_drop) struct survey survey = { 0 };
	const char *problem = elf_file_open(request->inputs[INPUT_FILE], &survey.file);
	if (problem)
		return problem;
	survey_file(&survey);
	for (uint32_t spot = 0; spot < NR_BLIND_SPOTS; spot++)
		if (survey.blind_spots >> spot & 1)
			vec_push(&survey.probes, { PROBE_BLIND_SPOT, spot });
	index_add_vec(writer, SECTION_PROBES, &survey.probes);
	return NULL;
}
