#include "unwind_check.h"

#include "base/file.h"
#include "check.h"

static char *run(const char *format, va_list arguments) __attribute__((format(printf, 1, 0)));

static char *run(const char *format, va_list arguments)
{
	CLEANUP(memory_drop) char *command = NULL;
	assert_true(vasprintf(&command, format, arguments) > 0);
	CLEANUP(memory_drop)
	char *line = must_format("set -e; checkout=$PWD; cd %s; %s", check_scratch_dir(), command);
	FILE *pipe = popen(line, "r"); // NOLINT(cert-env33-c): the tests' own commands.
	assert_non_null(pipe);
	struct buffer output = { 0 };
	assert_int_equal(file_read_fd(fileno(pipe), GIB, &output), 0);
	if (pclose(pipe))
		fail_msg("failed: %s", command);
	return output.data ? output.data : must_strdup("");
}

char *output_of(const char *format, ...)
{
	va_list arguments;
	va_start(arguments, format);
	char *output = run(format, arguments);
	va_end(arguments);
	return output;
}

static void sample_file_parse(struct sample_file *file)
{
	unwind_table_drop(&file->table);
	file->table.problem = NULL;
	elf_end(file->image.elf);
	elf_version(EV_CURRENT);
	Elf *elf = elf_memory(file->bytes.data, file->bytes.len);
	image_open(elf, &file->image);
	unwind_table_build(elf, &file->table);
}

void sample_file_build(struct sample_file *ret, const char *format, ...)
{
	va_list arguments;
	va_start(arguments, format);
	free(run(format, arguments));
	va_end(arguments);
	CLEANUP(memory_drop) char *path = must_format("%s/out", check_scratch_dir());
	*ret = (struct sample_file){ 0 };
	assert_int_equal(file_read(path, GIB, &ret->bytes), 0);
	sample_file_parse(ret);
}

void sample_file_of_library(const char *name, struct sample_file *ret)
{
	if (!strcmp(name, "libLLVM"))
		sample_file_build(
			ret, "ln -s $(ldd $(command -v clang) | grep -o '/[^ ]*libLLVM[^ ]*') out");
	else
		sample_file_build(ret, "ln -s $(cc -print-file-name=%s) out", name);
}

void sample_file_assemble(struct sample_file *ret, const char *machine, const char *source,
			  const char *flags)
{
	sample_file_build(ret,
			  "echo '%s' | clang --target=%s-linux-gnu -x assembler -c -o out.o - && "
			  "ld.lld --eh-frame-hdr %s -o out out.o",
			  source, machine, flags);
}

void sample_file_drop(struct sample_file *file)
{
	unwind_table_drop(&file->table);
	elf_end(file->image.elf);
	buffer_drop(&file->bytes);
}

void sample_file_remove_section_headers(struct sample_file *file)
{
	Elf64_Ehdr *header = (Elf64_Ehdr *)file->bytes.data;
	header->e_shoff = header->e_shnum = header->e_shstrndx = 0;
	sample_file_parse(file);
}

uint64_t symbol_address(const struct sample_file *file, const char *name)
{
	GElf_Shdr header;
	Elf_Scn *section = image_section(&file->image, ".symtab", &header)
				   ?: image_section(&file->image, ".dynsym", &header);
	Elf_Data *symbols = elf_getdata(section, NULL);
	GElf_Sym symbol;
	for (int i = 0; gelf_getsym(symbols, i, &symbol); i++)
		if (!strcmp(elf_strptr(file->image.elf, header.sh_link, symbol.st_name), name))
			return symbol.st_value;
	fail_msg("no symbol %s", name);
	return 0;
}

struct unwind_rule rule_at_address(const struct sample_file *file, uint64_t address)
{
	uint32_t offset = 0;
	assert_true(image_code_offset(&file->image, address, 1, &offset));
	const uint32_t *starts = file->table.chunk_starts.items;
	size_t number = offset / CHUNK_SPAN;
	if (number + 1 >= file->table.chunk_starts.len || starts[number] == starts[number + 1])
		return (struct unwind_rule){ .kind = RULE_NONE };
	const union chunk_cell *cells = file->table.cells.items + starts[number];
	const uint32_t *rows = (const uint32_t *)(cells + CHUNK_FIRST_ROW);
	size_t row = 0;
	while (row + 1 < cells->header.nr_rows && rows[row + 1] >> 16 <= offset % CHUNK_SPAN)
		row++;
	return cells[chunk_first_rule(cells->header.nr_rows) + (rows[row] & 0xffff)].rule;
}

static void describe_saved(struct buffer *text, const char *name, int16_t saved)
{
	static const char *const bases[] = { "", "cfa", "base", "fp" };
	int how = saved & SAVED_HOW_MASK, distance = saved - how;
	if (how == SAVED_LOST)
		buffer_format(text, " %s=lost", name);
	else if (how == SAVED_IN_REGISTER)
		buffer_format(text, " %s=r%d", name, distance / 8);
	else if (how != SAVED_UNCHANGED)
		buffer_format(text, " %s=%s%+d", name, bases[how % ARRAY_LEN(bases)], distance);
}

void check_rule(const struct sample_file *file, uint64_t address, const char *wanted)
{
	static const char *const kinds[] = {
		[RULE_NONE] = "none",
		[RULE_ROOT] = "root",
		[RULE_UNSUPPORTED] = "unsupported",
		[RULE_SIGNAL] = "signal",
	};
	struct unwind_rule rule = rule_at_address(file, address);
	CLEANUP(buffer_drop) struct buffer text = { 0 };
	if (rule.kind < ARRAY_LEN(kinds) && kinds[rule.kind])
		buffer_append_text(&text, kinds[rule.kind]);
	else if (rule.kind == RULE_DEREF)
		buffer_format(&text, "[r%d%+d]%+d", rule.cfa_register, rule.deref.before,
			      rule.deref.after);
	else if (rule.kind == RULE_DEREF_INDEXED)
		buffer_format(&text, "[r%d%+d+8*r%d]%+d", rule.cfa_register, rule.deref.before,
			      rule.operand, rule.deref.after);
	else
		buffer_format(&text, "r%d%+d", rule.cfa_register, rule.cfa_offset);
	if (rule.kind == RULE_CLONE)
		buffer_append_text(&text, " or-root");
	if (rule.kind == RULE_PLT)
		buffer_format(&text, " plt=%d", rule.operand);
	describe_saved(&text, "return", rule.saved[SAVED_RETURN]);
	describe_saved(&text, "fp", rule.saved[SAVED_FP]);
	describe_saved(&text, "base", rule.saved[SAVED_BASE]);
	describe_saved(&text, "g", rule.saved[SAVED_GO_G]);
	if (rule.flags & RULE_ENTERED_BY_RETURN)
		buffer_append_text(&text, " before-stub");
	assert_string_equal(text.data, wanted);
}

/* The walkers' own search, which must find every row. */
typedef const union chunk_cell *walk_slot;
#define WALK_FUNCTION static
#define WALK_INLINE static
#define walk_cell(cells, index) (&(cells)[index])
#include "bpf/unwind/chunk.h"

static void check_chunk(const union chunk_cell *cells, size_t nr_cells)
{
	struct chunk_header header = cells->header;
	const uint32_t *rows = (const uint32_t *)(cells + CHUNK_FIRST_ROW);
	assert_int_equal(nr_cells, chunk_first_rule(header.nr_rows) + header.nr_rules);
	assert_true(header.nr_rows && rows[0] >> 16 == 0);
	for (size_t i = 0; i < header.nr_rows; i++) {
		assert_true((rows[i] & 0xffff) < header.nr_rules);
		assert_true(!i || rows[i] >> 16 > rows[i - 1] >> 16);
	}
	for (uint32_t row = 0; row < header.nr_rows; row++) {
		uint32_t end = row + 1 < header.nr_rows ? rows[row + 1] >> 16 : CHUNK_SPAN;
		uint32_t rule_cell = chunk_first_rule(header.nr_rows) + (rows[row] & 0xffff);
		assert_int_equal(chunk_find_rule(cells, 0, rows[row] >> 16), rule_cell);
		assert_int_equal(chunk_find_rule(cells, 0, (end + (rows[row] >> 16)) / 2),
				 rule_cell);
		assert_int_equal(chunk_find_rule(cells, 0, end - 1), rule_cell);
	}
}

static void check_table_shape(const struct sample_file *file)
{
	const struct unwind_table *table = &file->table;
	const uint32_t *starts = table->chunk_starts.items;
	assert_int_equal(starts[table->chunk_starts.len - 1], table->cells.len);
	assert_true(table->chunk_starts.len <= file->bytes.len / CHUNK_SPAN + 2);
	for (size_t i = 0; i + 1 < table->chunk_starts.len; i++)
		if (starts[i] != starts[i + 1])
			check_chunk(table->cells.items + starts[i], starts[i + 1] - starts[i]);
	uint64_t end = 0;
	VEC_EACH(function, &table->functions) {
		assert_true(function->offset >= end && function->size);
		end = (uint64_t)function->offset + function->size;
	}
	assert_true(end <= file->bytes.len);
}

void check_survives_damage(struct sample_file *file, const char *section, unsigned rounds)
{
	GElf_Shdr header = { .sh_size = KIB };
	assert_true(!section || image_section(&file->image, section, &header));
	CLEANUP(memory_drop) char *clean = must_copy(file->bytes.data, file->bytes.len);
	uint64_t seed = 7;
	for (unsigned round = 0; round < rounds; round++) {
		memcpy(file->bytes.data, clean, file->bytes.len);
		/* Headers come first, and damage to them reaches furthest. */
		uint64_t span = round % 3 ? header.sh_size : MIN(header.sh_size, 96);
		for (uint64_t left = 1 + check_random(&seed) % (1 + span / 32); left; left--) {
			uint64_t random = check_random(&seed);
			file->bytes.data[header.sh_offset + random % span] =
				(char)(random >> 62 ? random >> 32 : 0xff);
		}
		sample_file_parse(file);
		check_table_shape(file);
	}
}
