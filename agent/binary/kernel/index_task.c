/* Turns /proc/kallsyms into an index whose segments are the kernel's text and its modules. */
#include <inttypes.h>

#include "base/cleanup.h"
#include "base/file.h"
#include "base/text.h"
#include "binary/elf/symbols.h"
#include "binary/indexer/tasks.h"

#define MAX_KALLSYMS_SIZE (256 * MIB)
#define MAX_FUNCTION_SIZE (256 * KIB)
#define PAGE_BYTES 4096

struct kernel_index {
	struct index_writer *writer;
	struct buffer kallsyms, modules;
	struct symbol_set set;
	struct symbol_table table;
	VEC(struct index_segment) segments;
	uint64_t text_start, text_end;
	string_ref build_id;
};

static void kernel_index_drop(struct kernel_index *job)
{
	vec_free(&job->segments);
	vec_free(&job->table.symbols);
	symbol_set_drop(&job->set);
	buffer_drop(&job->modules);
	buffer_drop(&job->kallsyms);
}

/* The next word of a line, which is cut there; empty at its end. */
static char *next_word(char **line)
{
	char *word = *line + strspn(*line, " \t"), *end = word + strcspn(word, " \t");
	*line = end + (*end != '\0');
	*end = '\0';
	return word;
}

static void read_modules(struct kernel_index *job)
{
	for (char *rest = job->modules.data, *line; (line = strsep(&rest, "\n"));) {
		struct index_segment module = { .offset = strtoull(next_word(&line), NULL, 16) };
		module.size = strtoull(next_word(&line), NULL, 16);
		const char *name = next_word(&line);
		module.build_id = index_add_string(job->writer, next_word(&line));
		if (strcmp(name, "[kernel]") == 0) {
			job->build_id = module.build_id;
		} else if (module.offset && module.size) {
			module.name = index_add_string(job->writer, name);
			vec_push(&job->segments, module);
		}
	}
}

/* Names that mark a stretch of the kernel's text and share an address with a real function. */
static bool is_marker(const char *name)
{
	return text_ends_with(name, "_text_start") || text_ends_with(name, "_text_end") ||
	       text_starts_with(name, "__start_") || text_starts_with(name, "__stop_") ||
	       strcmp(name, "_text") == 0 || strcmp(name, "_stext") == 0 || *name == '$' ||
	       text_starts_with(name, ".L");
}

static void read_symbol(struct kernel_index *job, char *line)
{
	uint64_t address = strtoull(next_word(&line), NULL, 16);
	char type = *next_word(&line);
	const char *name = next_word(&line), *module = next_word(&line);
	if (!address || !type || !strchr("tTwW", type) || text_starts_with(name, "__pfx_"))
		return;
	if (!*module && (strcmp(name, "_stext") == 0 || !job->text_start))
		job->text_start = address;
	if (!*module && strcmp(name, "_etext") == 0) {
		job->text_end = address;
		return;
	}
	struct symbol symbol = { address, name, MAX_FUNCTION_SIZE, STANDING_GLOBAL, true };
	if (is_marker(name))
		symbol.standing = STANDING_LABEL;
	/* Code made at run time belongs to no module. Each piece is its own segment. */
	if (strcmp(module, "[bpf]") == 0 || text_starts_with(module, "[__builtin__")) {
		bool is_bpf = module[1] == 'b';
		symbol.size = is_bpf ? MAX_FUNCTION_SIZE : PAGE_BYTES;
		vec_push(&job->segments,
			 { address, symbol.size,
			   .name = index_add_string(job->writer, is_bpf ? "bpf" : "") });
	}
	symbol_set_add(&job->set, symbol);
}

static int compare_offsets(const void *a, const void *b)
{
	return COMPARE(*(const uint64_t *)a, *(const uint64_t *)b);
}

const char *task_index_kernel(const struct indexer_request *request, struct index_writer *writer)
{
	CLEANUP(kernel_index_drop) struct kernel_index job = { .writer = writer };
	if (file_read_fd(request->inputs[INPUT_FILE], MAX_KALLSYMS_SIZE, &job.kallsyms) ||
	    file_read_fd(request->inputs[INPUT_MODULES], MAX_KALLSYMS_SIZE, &job.modules))
		return "/proc/kallsyms cannot be read";
	read_modules(&job);
	for (char *rest = job.kallsyms.data, *line; (line = strsep(&rest, "\n"));)
		read_symbol(&job, line);
	if (!job.text_start)
		return "/proc/kallsyms hides its addresses; run wick with CAP_SYSLOG, and with the "
		       "sysctl kernel.kptr_restrict at 0 or 1";
	if (job.text_end <= job.text_start)
		job.text_end = job.text_start + 64 * MIB;
	vec_push(&job.segments,
		 { job.text_start, job.text_end - job.text_start, .build_id = job.build_id });
	vec_sort(&job.segments, compare_offsets);

	symbol_set_settle(&job.set);
	symbol_set_write_names(&job.set, writer, &job.table);
	struct index_facts facts = { .flags = HAS_SYMTAB };
	if (job.table.has_mangled_names)
		facts.flags |= HAS_MANGLED_NAMES;
	index_add_section(writer, SECTION_FACTS, &facts, sizeof(facts));
	index_add_vec(writer, SECTION_SEGMENTS, &job.segments);
	index_add_vec(writer, SECTION_SYMBOLS, &job.table.symbols);
	return NULL;
}
