/*
 * Go's table: names, lines, inlining and unwind rules. No Go program is small enough to be an
 * input, so the input is a list of bytes to change in the one that FUZZ_GO_PROGRAM names.
 */
#include "base/alloc.h"
#include "base/file.h"
#include "binary/go/pclntab.h"
#include "fuzz.h"

#define FUNCTIONS_READ 64

static struct buffer original;
static struct cursor
	areas[8]; /* Of the file: the parts of the table, cut to their first functions. */
static uint64_t code_start, code_end;

static void load_original(void)
{
	const char *path = getenv("FUZZ_GO_PROGRAM");
	require(path && !file_read(path, GIB, &original));
	elf_version(EV_CURRENT);
	Elf *elf = elf_memory(original.data, original.len);
	struct pclntab table;
	struct go_function first, last;
	require(pclntab_open(elf, &table) && pclntab_function(&table, 0, &first) &&
		pclntab_function(&table, FUNCTIONS_READ, &last));
	const struct cursor found[ARRAY_LEN(areas)] = {
		cursor_over(table.names.data - 72, 72), /* The header. */
		table.names,
		table.units,
		table.files,
		table.pc_values,
		table.functions,
		cursor_over(first.pcdata.data - 44, 4 * KIB),
		image_at(&table.image, table.funcdata_start),
	};
	memcpy(areas, found, sizeof(areas));
	code_start = first.start;
	code_end = last.end;
	elf_end(elf);
}

FUZZ(data, size)
{
	if (!original.len)
		load_original();
	CLEANUP(memory_drop) uint8_t *changed = must_copy(original.data, original.len);
	for (struct cursor edits = cursor_over(data, size); cursor_left(&edits) >= 4;) {
		const struct cursor *area = &areas[cursor_u8(&edits) % ARRAY_LEN(areas)];
		size_t at = cursor_u16(&edits) % CLAMP(area->len, 1, 8 * KIB);
		uint8_t value = cursor_u8(&edits);
		if (area->len)
			changed[area->data - (uint8_t *)original.data + at] = value;
	}
	if (size % 8 == 1)
		fuzz_task(indexer_request_for(TASK_BINARY), changed, original.len);
	fuzz_lines(changed, original.len, code_start, 0, code_end - code_start);
	return 0;
}
