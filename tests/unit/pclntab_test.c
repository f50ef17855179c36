#include "binary/go/pclntab.h"
#include "check.h"
#include "unwind_check.h"

#define MAIN \
	"func twice(n int) int { println(n); return 2 * n }\nfunc main() {\n\tprintln(twice(1))\n}\n"
#define WITHOUT_C "printf 'package main\n\n" MAIN "' >m.go; CGO_ENABLED=0 "
#define WITH_C "printf 'package main\nimport \"C\"\n" MAIN "' >m.go; CGO_ENABLED=1 "

static const struct build_case {
	const char *name, *setup, *flags;
} builds[] = {
	{ "x86-64", WITHOUT_C "GOARCH=amd64", "" },
	{ "arm64", WITHOUT_C "GOARCH=arm64", "" },
	{ "position independent", WITHOUT_C, "-buildmode=pie" },
	{ "cgo", WITH_C, "" },
	{ "cgo, position independent, from lld", WITH_C,
	  "-buildmode=pie -ldflags=-extldflags=-fuse-ld=lld" },
};

static void build(const struct build_case *c, struct sample_file *ret)
{
	sample_file_build(ret, "%s go build %s -o out m.go", c->setup, c->flags);
}

static bool find_function(const struct pclntab *table, uint64_t address, struct go_function *ret)
{
	for (uint32_t i = 0; i < table->nr_functions; i++)
		if (pclntab_function(table, i, ret) && address >= ret->start && address < ret->end)
			return true;
	return false;
}

static int32_t first_value(const struct pclntab *table, const struct go_function *function,
			   uint32_t values)
{
	struct go_values range = pclntab_values(table, function, values);
	assert_true(go_values_next(&range));
	assert_int_equal(range.start, function->start);
	return range.value;
}

static void check_main(const struct sample_file *file, uint64_t address, uint64_t funcdata)
{
	struct pclntab table;
	struct go_function function;
	assert_true(pclntab_open(file->image.elf, &table));
	assert_int_equal(table.funcdata_start, funcdata);
	assert_true(find_function(&table, address + 4, &function));
	assert_string_equal(function.name, "main.main");
	assert_int_equal(function.start, address);
	assert_int_equal(function.start_line, table.has_start_lines ? 4 : 0);
	assert_int_equal(first_value(&table, &function, function.line_table), 4);
	int32_t number = first_value(&table, &function, function.file_table);
	assert_string_equal(strrchr(pclntab_file(&table, &function, number), '/'), "/m.go");

	/* The first inline record names twice(), in its second word or, before Go 1.20, its fourth.
	 */
	assert_int_not_equal(pclntab_pcdata(&function, GO_PCDATA_INLINE_INDEX), 0);
	struct cursor record = pclntab_funcdata(&table, &function, GO_FUNCDATA_INLINE_TREE);
	cursor_take(&record, table.has_start_lines ? 4 : 12);
	assert_string_equal(pclntab_name(&table, cursor_u32(&record)), "main.twice");
	assert_false(find_function(&table, table.text_start - 1, &function));
}

TEST_EACH(reads_a_go_binary, const struct build_case *c, builds)
{
	CLEANUP(sample_file_drop) struct sample_file file;
	build(c, &file);
	assert_null(file.table.problem);
	CLEANUP(memory_drop) char *symbol = output_of("go tool nm out | grep ' go[.:]func[.][*]$'");
	uint64_t address = symbol_address(&file, "main.main"),
		 funcdata = strtoull(symbol, NULL, 16);
	check_main(&file, address, funcdata);
	assert_in_range(check_against_libdw(&file, 5000, false), 4000, 5000);
	sample_file_remove_section_headers(&file);
	check_main(&file, address, funcdata);
}

TEST(finds_no_table_in_c)
{
	CLEANUP(sample_file_drop) struct sample_file file;
	struct pclntab table;
	sample_file_of_library("libc.so.6", &file);
	assert_false(pclntab_open(file.image.elf, &table));
	sample_file_remove_section_headers(&file);
	assert_false(pclntab_open(file.image.elf, &table));
}

TEST(survives_a_damaged_table)
{
	CLEANUP(sample_file_drop) struct sample_file file;
	sample_file_build(&file, WITHOUT_C "go build -ldflags=-s -o out m.go");
	check_survives_damage(&file, ".gopclntab", 30);
}
