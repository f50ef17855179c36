/* The search for Go's labels. The input replaces the build information and the code that is read.
 */
#include <fcntl.h>

#include "base/file.h"
#include "binary/clues/clues.h"
#include "binary/go/pclntab.h"
#include "fuzz.h"

#define PART_SIZE 64

static struct elf_file file;
static const uint8_t *parts[3];

static void load_program(void)
{
	static struct buffer bytes;
	CLEANUP(memory_drop) char *path = must_format("%s-with-labels", getenv("FUZZ_GO_PROGRAM"));
	struct pclntab table;
	struct elf_section info = { 0 };
	require(!file_read(path, GIB, &bytes) && !elf_file_over(bytes.data, bytes.len, &file) &&
		pclntab_open(file.elf, &table) && elf_section_named(&file, ".go.buildinfo", &info));
	parts[0] = info.bytes.data;
	struct go_function function;
	for (uint32_t i = 0; pclntab_function(&table, i, &function); i++) {
		if (strcmp(function.name, "runtime/pprof.runtime_setProfLabel") == 0)
			parts[1] = image_at(&table.image, function.start).data;
		if (strcmp(function.name, "setg_gcc") == 0)
			parts[2] = image_at(&table.image, function.start).data;
	}
	require(parts[1] && parts[2]);
}

FUZZ(data, size)
{
	if (!file.elf)
		load_program();
	uint8_t original[ARRAY_LEN(parts)][PART_SIZE];
	for (size_t i = 0; i < ARRAY_LEN(parts); i++)
		memcpy(original[i], parts[i], PART_SIZE);
	for (size_t i = 0; i < MIN(size, sizeof(original)); i++)
		((uint8_t *)parts[i / PART_SIZE])[i % PART_SIZE] ^= data[i];
	CLEANUP(fd_drop) int output = open("/dev/null", O_WRONLY | O_CLOEXEC);
	struct index_writer writer;
	index_writer_init(&writer, output);
	struct inspection inspection = { &file, .writer = &writer };
	inspect_go_labels(&inspection);
	require(inspection.has_go_labels == (inspection.clues.len > 0));
	require(size || inspection.has_go_labels);
	vec_free(&inspection.clues);
	index_writer_finish(&writer);
	for (size_t i = 0; i < ARRAY_LEN(parts); i++)
		memcpy((uint8_t *)parts[i], original[i], PART_SIZE);
	return 0;
}
