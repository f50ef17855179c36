/*
 * Where a Go program keeps its pprof labels. The offsets move with every release, and a stripped
 * file has no types, so they are taken from the two small functions that store there.
 */
#include "binary/clues/clues.h"
#include "binary/go/pclntab.h"

#define BUILD_INFO_MAGIC "\xff Go buildinf:"
#define BUILD_INFO_HEADER 32
#define BUILD_INFO_REACH (64 * KIB)
#define FIRST_RELEASE_WITH_SLICES 24
#define MAX_CODE_READ 256
/* The labels come after every other pointer that these functions could store. */
#define LOWEST_OFFSET 256
#define HIGHEST_OFFSET 1024

/* 23 for go1.23.4; zero if the file does not say. */
static unsigned find_release(const struct image *image)
{
	for (size_t i = 0; i < image->nr_segments; i++) {
		struct cursor data = image_at(image, image->segments[i].address);
		GElf_Shdr section;
		if (image_section(image, ".go.buildinfo", &section))
			data = image_section_bytes(image, &section);
		else if (!image->segments[i].writable)
			continue;
		const uint8_t *info = data.len ? memmem(data.data, MIN(data.len, BUILD_INFO_REACH),
							BUILD_INFO_MAGIC, strlen(BUILD_INFO_MAGIC))
					       : NULL;
		if (!info)
			continue;
		cursor_seek(&data, info - data.data + BUILD_INFO_HEADER);
		struct cursor text = cursor_slice(&data, cursor_uleb128(&data));
		char version[64] = "";
		if (text.len)
			memcpy(version, text.data, MIN(text.len, sizeof(version) - 1));
		const char *number = strstr(version, "go1.");
		return number ? strtoul(number + strlen("go1."), NULL, 10) : 0;
	}
	return 0;
}

static struct cursor code_of(const struct pclntab *table, const char *name)
{
	struct go_function function;
	for (uint32_t i = 0; i < table->nr_functions; i++) {
		if (!pclntab_function(table, i, &function) || strcmp(function.name, name) != 0)
			continue;
		struct cursor code = image_at(&table->image, function.start);
		return cursor_slice(&code, MIN(function.end - function.start, MAX_CODE_READ));
	}
	return cursor_over(NULL, 0);
}

static uint32_t word_at(struct cursor code, size_t at)
{
	cursor_seek(&code, at);
	return cursor_u32(&code);
}

/* The offset in `mov %reg, OFFSET(%reg)` or `str xN, [xM, #OFFSET]`; zero for anything else. */
static uint32_t stored_offset(struct cursor code, size_t at, bool is_arm64)
{
	uint32_t word = word_at(code, at);
	if (is_arm64)
		return word >> 22 == 0x3e4 && (word >> 5 & 31) != 31 ? (word >> 10 & 0xfff) * 8 : 0;
	bool is_store = (word & 0xc0fff8) == 0x808948 && (word >> 16 & 7) != 4;
	return is_store ? word_at(code, at + 3) : 0;
}

static uint32_t find_labels_offset(struct cursor code, bool is_arm64)
{
	for (size_t at = 0; at < code.len; at += is_arm64 ? 4 : 1) {
		uint32_t offset = stored_offset(code, at, is_arm64);
		if (offset >= LOWEST_OFFSET && offset < HIGHEST_OFFSET && offset % 8 == 0)
			return offset;
	}
	return 0;
}

/* C's thread-local variables can push g from its usual place. Zero if the code does not tell. */
static int32_t find_g_offset(const struct pclntab *table, bool is_arm64)
{
	struct cursor code = code_of(table, is_arm64 ? "runtime.load_g" : "setg_gcc");
	/* mov %rdi, %fs:OFFSET, or mov $OFFSET, %rax */
	if (!is_arm64 && word_at(code, 0) == 0x3c894864)
		return (int32_t)word_at(code, 5);
	if (!is_arm64)
		return (word_at(code, 0) & 0xffffff) == 0xc0c748 ? (int32_t)word_at(code, 3) : 0;
	/* movz or movk x27, #OFFSET */
	for (size_t at = 0; at < code.len; at += 4)
		if ((word_at(code, at) & 0xdfe0001f) == 0xd280001b)
			return (int32_t)(word_at(code, at) >> 5 & 0xffff);
	return 0;
}

void inspect_go_labels(struct inspection *inspection)
{
	struct pclntab table;
	if (!pclntab_open(inspection->file->elf, &table))
		return;
	bool is_arm64 = inspection->file->header.e_machine == EM_AARCH64;
	/* The linker leaves this function out of a program that never sets a label. */
	uint32_t offset =
		find_labels_offset(code_of(&table, "runtime/pprof.runtime_setProfLabel"), is_arm64);
	unsigned release = offset ? find_release(&table.image) : 0;
	if (!release)
		return;
	inspection->has_go_labels = true;
	inspection_add(inspection, "go_labels_offset", offset);
	inspection_add(inspection, "go_labels_are_map", release < FIRST_RELEASE_WITH_SLICES);
	int32_t g_offset = find_g_offset(&table, is_arm64);
	if (g_offset)
		inspection_add(inspection, "go_g_offset", (uint32_t)g_offset);
}
