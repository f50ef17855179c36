/* The pieces of naming that need no file: demangling, symbols, rows, parts and the kernel's
 * programs. */
#include <string.h>

#include "base/file.h"
#include "binary/demangle/demangle.h"
#include "binary/elf/symbols.h"
#include "binary/indexer/tasks.h"
#include "binary/kernel/kernel.h"
#include "binary/lines/builder.h"
#include "binary/naming/parts.h"
#include "check.h"

static const struct demangle_case {
	const char *name, *raw, *short_form, *full_form;
} demangle_cases[] = {
	{ "template", "_ZNSt6vectorIiSaIiEE9push_backERKi", "std::vector::push_back",
	  "std::vector<int, std::allocator<int> >::push_back(int const&)" },
	{ "operator with template arguments",
	  "_ZStlsISt11char_traitsIcEERSt13basic_ostreamIcT_ES5_PKc", "std::operator<<" },
	{ "less than", "_ZN1aIiEltIcEEbT_", "a::operator<" },
	{ "arrow", "_ZNK1aIiEptEv", "a::operator->" },
	{ "new", "_Znam", "operator new[]", "operator new[](unsigned long)" },
	{ "lambda in a const method", "_ZZNK1a1bEiENKUlcE_clEc", "a::b::{lambda#1}::operator()" },
	{ "anonymous namespace", "_ZN12_GLOBAL__N_11fEv", "(anonymous namespace)::f" },
	{ "ABI tag", "_Z4nameB5cxx11v", "name" },
	{ "comparison as an argument", "_ZN1aIXgtLi1ELi2EEE1fEv", "a::f" },
	{ "thunk", "_ZThn8_N1a1fEi", "non-virtual thunk to a::f" },
	{ "clone", "_Z1fi.isra.0.cold", "f", "f(int) [clone .isra.0] [clone .cold]" },
	{ "stub", "_ZdlPv@plt", "operator delete@plt", "operator delete(void*)@plt" },
	{ "old Rust", "_ZN4core3ptr23drop_in_place$LT$u8$GT$17h0123456789abcdefE.llvm.42",
	  "core::ptr::drop_in_place", "core::ptr::drop_in_place<u8>::h0123456789abcdef" },
	{ "old Rust trait", "_ZN39_$LT$a..B$LT$T$GT$$u20$as$u20$c..Do$GT$2go17h0123456789abcdefE",
	  "<a::B as c::Do>::go" },
	{ "new Rust", "_RINvNtCs1_4core3ptr13drop_in_placehEB4_", "core::ptr::drop_in_place" },
	{ "new Rust closure", "_RNCNvCs1_3app4main0B3_", "app::main::{closure#0}" },
	{ "plain C", "malloc" },
	{ "cut short", "_ZNSt6vectorIiSa" },
	{ "only looks like Rust", "_RESET" },
};

TEST_EACH(demangling, const struct demangle_case *c, demangle_cases)
{
	CLEANUP(buffer_drop) struct buffer out = { 0 };
	assert_false(demangle(c->raw, DEMANGLE_NONE, &out));
	assert_int_equal(demangle(c->raw, DEMANGLE_SHORT, &out), c->short_form != NULL);
	if (c->short_form)
		assert_string_equal(out.data, c->short_form);
	if (c->full_form) {
		assert_true(demangle(c->raw, DEMANGLE_FULL, &out));
		assert_string_equal(out.data, c->full_form);
	}
}

TEST(a_name_that_doubles_at_each_step_is_left_raw)
{
	CLEANUP(buffer_drop) struct buffer raw = { 0 };
	CLEANUP(buffer_drop) struct buffer out = { 0 };
	buffer_append_text(&raw, "_Z1f1aIiiE");
	for (const char *digit = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ"; *digit; digit++) {
		buffer_format(&raw, "S_IS%c_S%c_E", *digit, *digit);
		assert_int_equal(demangle(raw.data, DEMANGLE_FULL, &out), *digit <= '5');
	}
	assert_true(demangle(raw.data, DEMANGLE_SHORT, &out));
	assert_string_equal(out.data, "f");
}

TEST(deep_nesting_ends_one_way_or_the_other)
{
	for (int depth = 100; depth < 2000; depth += 100) {
		CLEANUP(buffer_drop) struct buffer raw = { 0 };
		CLEANUP(buffer_drop) struct buffer out = { 0 };
		buffer_append_text(&raw, "_ZN");
		for (int i = 0; i < depth; i++)
			buffer_append_text(&raw, "1aI");
		for (int i = 0; i <= depth; i++)
			buffer_append_text(&raw, i ? "E" : "i");
		buffer_append_text(&raw, "1fEv");
		if (demangle(raw.data, DEMANGLE_SHORT, &out))
			assert_string_equal(out.data, "a::f");
		else
			assert_true(depth > 300);
	}
}

struct written {
	int fd;
	struct index_writer writer;
	struct buffer bytes;
	struct index index;
};

static void written_init(struct written *written)
{
	*written = (struct written){ file_in_memory(NULL, 0) };
	index_writer_init(&written->writer, written->fd);
}

static const struct index *read_back(struct written *written)
{
	assert_int_equal(index_writer_finish(&written->writer), 0);
	lseek(written->fd, 0, SEEK_SET);
	assert_int_equal(file_read_fd(written->fd, MIB, &written->bytes), 0);
	assert_true(index_parse(written->bytes.data, written->bytes.len, &written->index));
	return &written->index;
}

static void written_drop(struct written *written)
{
	fd_drop(&written->fd);
	buffer_drop(&written->bytes);
}

static const char *name_at(const struct index *index, uint64_t address)
{
	const struct index_symbol *symbol = index_symbol_at(index, address);
	return symbol ? index_string(index, symbol->name) : "-";
}

static const struct symbol_case {
	const char *name;
	struct symbol symbols[3];
	const char *want; /* The first letter of the name at addresses 0 to 9. */
} symbol_cases[] = {
	{ "a gap has no name", { { 1, "a", 2 }, { 6, "b", 2 } }, "-aa---bb--" },
	{ "an outer one goes on", { { 0, "a", 8 }, { 2, "b", 1 }, { 5, "c", 1 } }, "aabaacaa--" },
	{ "unsized ends at the next",
	  { { 0, "a", 9, .size_is_limit = true }, { 3, "b", 2 } },
	  "aaabb-----" },
	{ "a label inside is dropped",
	  { { 0, "a", 6 }, { 3, "b", 6, .size_is_limit = true } },
	  "aaaaaa----" },
	{ "an alias lends its size",
	  { { 0, "a", 9, .size_is_limit = true }, { 0, "_b", 2 } },
	  "aa--------" },
	{ "exported beats short",
	  { { 0, "a", 1 }, { 0, "longer", 1, STANDING_EXPORTED } },
	  "l---------" },
	{ "a size that wraps", { { UINT64_MAX, "a", 5 } }, "----------" },
};

TEST_EACH(symbols, const struct symbol_case *c, symbol_cases)
{
	CLEANUP(symbol_set_drop) struct symbol_set set = { 0 };
	CLEANUP(vec_drop) struct symbol_table table = { 0 };
	CLEANUP(written_drop) struct written written;
	for (size_t i = ARRAY_LEN(c->symbols); i--;)
		if (c->symbols[i].name)
			symbol_set_add(&set, c->symbols[i]);
	symbol_set_settle(&set);
	written_init(&written);
	symbol_set_write_names(&set, &written.writer, &table);
	index_add_vec(&written.writer, SECTION_SYMBOLS, &table.symbols);
	const struct index *index = read_back(&written);
	char got[11] = "";
	for (size_t i = 0; i < 10; i++)
		got[i] = *name_at(index, i);
	assert_string_equal(got, c->want);
}

#define SPACE 64

static struct code_range random_range(uint64_t *seed)
{
	uint32_t start = check_random(seed) % SPACE;
	uint32_t end = start + 1 + check_random(seed) % 20;
	return (struct code_range){ start, MIN(end, SPACE) };
}

TEST(rows_agree_with_painting_each_byte)
{
	for (uint64_t round = 0, seed = 1; round < 300; round++) {
		CLEANUP(written_drop) struct written written;
		written_init(&written);
		CLEANUP(lines_builder_drop) struct lines_builder builder = { &written.writer };
		CLEANUP(vec_drop) struct range_set wanted = { 0 };
		uint32_t scopes[SPACE] = { 0 }, lines[SPACE] = { 0 };
		for (uint32_t scope = 1; scope < 8; scope++) {
			struct code_range range = random_range(&seed);
			vec_push(&builder.scope_spans, { range, scope });
			for (uint32_t at = range.start; at < range.end; at++)
				scopes[at] = scope;
			range = random_range(&seed);
			range_set_add(&wanted, range.start, range.end);
		}
		for (uint32_t at = SPACE; at; at -= 2)
			if ((lines[at - 1] = lines[at - 2] = check_random(&seed) % 3))
				vec_push(&builder.line_spans, { { at - 2, at }, 0, lines[at - 1] });
		range_set_settle(&wanted);
		lines_flush(&builder, &wanted);
		lines_write(&builder, &wanted);
		const struct index *index = read_back(&written);
		for (uint32_t at = 0; at < SPACE; at++) {
			const struct index_row *row =
				index_row_at(index, at) ?: &(struct index_row){ 0 };
			bool is_wanted =
				range_set_overlaps(&wanted, (struct code_range){ at, at + 1 });
			assert_int_equal(row->scope, is_wanted ? scopes[at] : 0);
			assert_int_equal(row->line, is_wanted ? lines[at] : 0);
		}
	}
}

TEST(the_first_part_to_cover_a_place_keeps_it)
{
	for (uint64_t round = 0, seed = 2; round < 300; round++) {
		struct cached_index parts[5] = { 0 }, *owners[SPACE] = { 0 };
		struct code_range ranges[ARRAY_LEN(parts)][2];
		struct line_parts lines = { 0 };
		for (size_t i = 0; i < ARRAY_LEN(parts); i++) {
			for (size_t j = 0; j < 2; j++) {
				ranges[i][j] = random_range(&seed);
				for (uint32_t at = ranges[i][j].start; at < ranges[i][j].end; at++)
					owners[at] = owners[at] ?: &parts[i];
			}
			parts[i].index.sections[SECTION_COVERED].items = ranges[i];
			parts[i].index.sections[SECTION_COVERED].count = 2;
			line_parts_add(&lines, &parts[i]);
		}
		for (uint32_t at = 0; at < SPACE; at++)
			assert_ptr_equal(line_parts_find(&lines, at), owners[at]);
		lines.parts.len = 0;
		line_parts_drop(&lines);
	}
}

TEST(kallsyms_with_modules_and_programs)
{
	static const char kallsyms[] = "0000000000001000 A per_cpu_thing\n"
				       "ffffffff81000000 T _stext\n"
				       "ffffffff81000000 t first\n"
				       "ffffffff81000030 T __pfx_second\n"
				       "ffffffff81000040 T second\n"
				       "ffffffff81200000 T _etext\n"
				       "ffffffffc0002000 t bpf_prog_1_x\t[bpf]\n"
				       "ffffffffc0001100 t lo_open\t[loop]\n"
				       "ffffffffc0001800 d lo_data\t[loop]\n";
	static const char modules[] = "0 0 [kernel] abcd\nffffffffc0001000 900 loop 0123\n";
	struct indexer_request request = indexer_request_for(TASK_KERNEL);
	CLEANUP(fd_drop) int first = file_in_memory(kallsyms, strlen(kallsyms));
	CLEANUP(fd_drop) int second = file_in_memory(modules, strlen(modules));
	request.inputs[INPUT_FILE] = first;
	request.inputs[INPUT_MODULES] = second;
	CLEANUP(written_drop) struct written written;
	written_init(&written);
	assert_null(task_index_kernel(&request, &written.writer));

	struct library library = { 0 };
	library.kernel = kernel_new(&library);
	struct binary *kernel = kernel_binary(library.kernel);
	kernel->index = &(struct cached_index){ *read_back(&written) };
	static const struct {
		uint64_t address, shown;
		const char *name, *module, *build_id;
	} wanted[] = {
		{ 0xffffffff81000001, 1, "first", "", "abcd" },
		{ 0xffffffff81000041, 0x41, "second", "", "abcd" },
		{ 0xffffffff81200001, 0, NULL, "", "" },
		{ 0xffffffffc0001001, 1, NULL, "loop", "0123" },
		{ 0xffffffffc0001101, 0x101, "lo_open", "loop", "0123" },
		{ 0xffffffffc0001901, 0, NULL, "", "" },
		{ 0xffffffffc0002001, 1, "bpf_prog_1_x", "bpf", "" },
	};
	for (size_t i = 0; i < ARRAY_LEN(wanted); i++) {
		struct code_description code;
		binary_describe(kernel, wanted[i].address, &code);
		assert_int_equal(code.address, wanted[i].shown);
		assert_string_equal(code.nr_frames ? code.frames[0].name : "-",
				    wanted[i].name ?: "-");
		assert_string_equal(code.module, wanted[i].module);
		assert_string_equal(code.build_id, wanted[i].build_id);
	}
	kernel->index = NULL;
	kernel_free(library.kernel);
}

static const char *kernel_name(struct library *library, uint64_t address)
{
	struct code_description code;
	binary_describe(kernel_binary(library->kernel), address, &code);
	return code.nr_frames ? code.frames[0].name : "-";
}

TEST(programs_come_and_go)
{
	struct library library = { 0 };
	library.kernel = kernel_new(&library);
	library_note_kernel_code(&library, 0x300, 0x100, "third");
	library_note_kernel_code(&library, 0x100, 0x100, "first");
	library_note_kernel_code(&library, 0x200, 0x100, "second");
	library_note_kernel_code(&library, 0x280, 0x100, "across");
	assert_string_equal(kernel_name(&library, 0x27f), "-");
	assert_string_equal(kernel_name(&library, 0x37f), "across");
	assert_string_equal(kernel_name(&library, 0x380), "-");

	library_note_kernel_code(&library, 0x100, 0x100, NULL);
	kernel_trim(library.kernel);
	assert_string_equal(kernel_name(&library, 0x100), "first");
	kernel_trim(library.kernel);
	kernel_trim(library.kernel);
	assert_string_equal(kernel_name(&library, 0x100), "-");
	assert_string_equal(kernel_name(&library, 0x280), "across");
	kernel_free(library.kernel);
}
