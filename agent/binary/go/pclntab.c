#include "binary/go/pclntab.h"

#include "base/macros.h"

#define MAGIC_GO_1_18 0xfffffff0
#define MAGIC_GO_1_20 0xfffffff1
#define MAX_CANDIDATES 16
#define MAX_NAME_SIZE (64 * KIB)
#define ENTRY_SIZE 8UL /* A function's start, and the place of its record. */

/* Words of the runtime's `moduledata`. */
enum {
	MODULE_FUNCTIONS = 13,
	MODULE_FUNCTIONS_SIZE = 14,
	MODULE_MAX_PC = 21,
	MODULE_TEXT = 22,
	MODULE_FUNCDATA_GO_1_18 = 38,
	MODULE_FUNCDATA_GO_1_20 = 40,
	MODULE_WORDS = 48,
};

struct relocation {
	uint64_t place, value;
};

static struct cursor relocations_of(const struct image *image)
{
	uint64_t size = image_dynamic_value(image, DT_RELASZ);
	struct cursor all = image_at(image, image_dynamic_value(image, DT_RELA));
	return cursor_slice(&all, image->pointer_size == 8 ? size : 0);
}

static bool next_relative(struct cursor *relocations, struct relocation *ret)
{
	while (cursor_left(relocations)) {
		ret->place = cursor_u64(relocations);
		uint64_t type = cursor_u64(relocations);
		ret->value = cursor_u64(relocations);
		if (type == R_X86_64_RELATIVE || type == R_AARCH64_RELATIVE)
			return true;
	}
	return false;
}

/* Some linkers leave a pointer of a position-independent file zero, for the loader to fill. */
static void read_pointers(const struct image *image, uint64_t address, uint64_t *ret, size_t count)
{
	struct cursor words = image_at(image, address);
	for (size_t i = 0; i < count; i++)
		ret[i] = cursor_uint(&words, image->pointer_size);
	struct cursor relocations = relocations_of(image);
	for (struct relocation entry; next_relative(&relocations, &entry);)
		if (entry.place - address < count * 8)
			ret[(entry.place - address) / 8] = entry.value;
}

/* The module record starts with the addresses of the table and of its names. */
static uint64_t find_module(const struct image *image, uint64_t header, uint64_t names)
{
	struct cursor relocations = relocations_of(image);
	struct relocation entry, before = { 0 };
	for (; next_relative(&relocations, &entry); before = entry)
		if (before.value == header && entry.value == names &&
		    entry.place == before.place + 8)
			return before.place;
	uint64_t budget = image->size;
	for (size_t i = 0; i < image->nr_segments; i++) {
		const struct image_segment *segment = &image->segments[i];
		if (!segment->writable || segment->size > budget)
			continue;
		budget -= segment->size;
		struct cursor words = image_at(image, segment->address);
		cursor_take(&words, -segment->address % image->pointer_size);
		for (uint64_t last = 0; cursor_left(&words);) {
			uint64_t word = cursor_uint(&words, image->pointer_size);
			if (last == header && word == names)
				return segment->address + words.at - 2UL * image->pointer_size;
			last = word;
		}
	}
	return 0;
}

static uint64_t funcdata_start(const struct pclntab *table, const uint64_t *module)
{
	if (!table->has_start_lines)
		return module[MODULE_FUNCDATA_GO_1_18];
	if (table->text_start)
		return module[MODULE_FUNCDATA_GO_1_20];
	/*
	 * Since Go 1.26, whose header no longer says where the text starts, the data follows the
	 * function records. That tells its word from any that later releases put before it.
	 */
	uint64_t records_end = module[MODULE_FUNCTIONS] + module[MODULE_FUNCTIONS_SIZE];
	for (size_t i = MODULE_FUNCDATA_GO_1_20; i < MODULE_WORDS; i++)
		if (module[i] - records_end < 64)
			return module[i];
	return 0;
}

static uint64_t function_start(const struct pclntab *table, uint32_t index)
{
	struct cursor entries = table->functions;
	cursor_seek(&entries, index * ENTRY_SIZE);
	return table->text_start + cursor_u32(&entries);
}

static bool read_module(struct pclntab *table, uint64_t address)
{
	uint64_t module[MODULE_WORDS];
	read_pointers(&table->image, address, module, MODULE_WORDS);
	table->funcdata_start = funcdata_start(table, module);
	table->text_start = module[MODULE_TEXT];
	/* Otherwise a linker has split the text and moved its parts, and offsets would mislead. */
	return function_start(table, table->nr_functions) == module[MODULE_MAX_PC];
}

static bool open_at(struct pclntab *table, uint64_t address, bool is_certain)
{
	const struct image *image = &table->image;
	struct cursor bytes = image_at(image, address);
	uint32_t magic = cursor_u32(&bytes);
	uint16_t padding = cursor_u16(&bytes);
	table->pc_quantum = cursor_u8(&bytes);
	if ((magic != MAGIC_GO_1_18 && magic != MAGIC_GO_1_20) || padding || !table->pc_quantum ||
	    cursor_u8(&bytes) != image->pointer_size)
		return false;
	table->has_start_lines = magic == MAGIC_GO_1_20;
	uint64_t nr_functions = cursor_uint(&bytes, image->pointer_size);
	cursor_take(&bytes, 2UL * image->pointer_size); /* The number of files, the text's start. */
	struct cursor *parts[] = { &table->names, &table->units, &table->files, &table->pc_values,
				   &table->functions };
	uint64_t starts[ARRAY_LEN(parts) + 1];
	for (size_t i = 0; i < ARRAY_LEN(parts); i++)
		starts[i] = cursor_uint(&bytes, image->pointer_size);
	starts[ARRAY_LEN(parts)] = bytes.len;
	cursor_seek(&bytes, starts[0]);
	for (size_t i = 0; i < ARRAY_LEN(parts); i++)
		*parts[i] = cursor_slice(&bytes, starts[i + 1] - starts[i]);
	if (bytes.failed || nr_functions >= MIN(table->functions.len / ENTRY_SIZE, UINT32_MAX))
		return false;
	table->nr_functions = nr_functions;
	table->funcdata_start = 0;
	read_pointers(image, address + 8 + 2UL * image->pointer_size, &table->text_start, 1);
	uint64_t module = find_module(image, address, address + starts[0]);
	return module ? read_module(table, module) : is_certain && table->text_start;
}

/* A table that no module record points to belongs to another program, embedded as data. */
static bool search_segments(struct pclntab *table)
{
	static const uint8_t magic_end[] = { 0xff, 0xff, 0xff, 0, 0 };
	const struct image *image = &table->image;
	unsigned nr_candidates = 0;
	uint64_t budget = 2 * image->size;
	for (size_t i = 0; i < image->nr_segments && image->segments[i].size <= budget; i++) {
		const struct image_segment *segment = &image->segments[i];
		const uint8_t *bytes = image->bytes + segment->offset;
		budget -= segment->size;
		for (uint64_t at = -segment->address % 4; at + 8 <= segment->size; at += 4) {
			if ((bytes[at] | 1) != 0xf1 || bytes[at + 7] != image->pointer_size ||
			    memcmp(bytes + at + 1, magic_end, sizeof(magic_end)) != 0)
				continue;
			if (open_at(table, segment->address + at, false))
				return true;
			if (++nr_candidates == MAX_CANDIDATES)
				return false;
		}
	}
	return false;
}

bool pclntab_open(Elf *elf, struct pclntab *ret)
{
	*ret = (struct pclntab){ 0 };
	const struct image *image = &ret->image;
	if (!image_open(elf, &ret->image))
		return false;
	GElf_Shdr section;
	if (image_section(image, ".gopclntab", &section) ||
	    image_section(image, ".data.rel.ro.gopclntab", &section))
		return open_at(ret, section.sh_addr, true);
	/* A C linker merges the table of a position-independent file into another section. */
	bool may_be_go = image_section(image, ".go.buildinfo", &section) ||
			 image_section(image, ".note.go.buildid", &section) ||
			 !image_section(image, ".text", &section);
	return may_be_go && search_segments(ret);
}

static const char *string_at(struct cursor strings, uint32_t offset)
{
	cursor_seek(&strings, offset);
	strings = cursor_slice(&strings, MIN(cursor_left(&strings), MAX_NAME_SIZE));
	return cursor_string(&strings);
}

const char *pclntab_name(const struct pclntab *table, uint32_t offset)
{
	return string_at(table->names, offset);
}

/* UINT32_MAX, which Go too uses for "none", if @index is out of range. */
static uint32_t word_at(struct cursor words, uint64_t index)
{
	cursor_seek(&words, index * sizeof(uint32_t));
	uint32_t word = cursor_u32(&words);
	return words.failed ? UINT32_MAX : word;
}

const char *pclntab_file(const struct pclntab *table, const struct go_function *function,
			 int32_t number)
{
	if (number < 0)
		return "";
	return string_at(table->files, word_at(table->units, (uint64_t)function->unit + number));
}

bool pclntab_function(const struct pclntab *table, uint32_t index, struct go_function *ret)
{
	if (index >= table->nr_functions)
		return false;
	*ret = (struct go_function){ .start = function_start(table, index),
				     .end = function_start(table, index + 1) };
	struct cursor record = table->functions;
	cursor_seek(&record, word_at(table->functions, 2UL * index + 1));
	uint64_t start = table->text_start + cursor_u32(&record);
	ret->name = pclntab_name(table, cursor_u32(&record));
	cursor_take(&record, 8); /* The size of the arguments, and where deferred calls run. */
	ret->sp_table = cursor_u32(&record);
	ret->file_table = cursor_u32(&record);
	ret->line_table = cursor_u32(&record);
	uint64_t nr_pcdata = cursor_u32(&record);
	ret->unit = cursor_u32(&record);
	ret->start_line = table->has_start_lines ? cursor_u32(&record) : 0;
	cursor_u8(&record); /* An id whose meaning changes with every release. */
	ret->flags = cursor_u8(&record);
	cursor_u8(&record);
	uint64_t nr_funcdata = cursor_u8(&record);
	ret->pcdata = cursor_slice(&record, nr_pcdata * sizeof(uint32_t));
	ret->funcdata = cursor_slice(&record, nr_funcdata * sizeof(uint32_t));
	return !record.failed && start == ret->start && ret->start <= ret->end;
}

uint32_t pclntab_pcdata(const struct go_function *function, unsigned index)
{
	uint32_t values = word_at(function->pcdata, index);
	return values == UINT32_MAX ? 0 : values;
}

struct cursor pclntab_funcdata(const struct pclntab *table, const struct go_function *function,
			       unsigned index)
{
	uint32_t offset = word_at(function->funcdata, index);
	if (offset == UINT32_MAX || !table->funcdata_start)
		return (struct cursor){ .failed = true };
	return image_at(&table->image, table->funcdata_start + offset);
}

struct go_values pclntab_values(const struct pclntab *table, const struct go_function *function,
				uint32_t values)
{
	struct go_values result = {
		.end = function->start,
		.value = -1,
		.bytes = table->pc_values,
		.limit = function->end,
		.pc_quantum = table->pc_quantum,
	};
	cursor_seek(&result.bytes, values ? values : UINT64_MAX);
	return result;
}

bool go_values_next(struct go_values *values)
{
	uint32_t zigzag = cursor_uleb128(&values->bytes);
	uint64_t size = (uint64_t)(uint32_t)cursor_uleb128(&values->bytes) * values->pc_quantum;
	bool is_first = !values->start;
	if ((!zigzag && !is_first) || !size || values->end >= values->limit) {
		cursor_fail(&values->bytes);
		return false;
	}
	values->value = (int32_t)((uint32_t)values->value + (-(zigzag & 1) ^ (zigzag >> 1)));
	values->start = values->end;
	values->end += MIN(size, values->limit - values->end);
	return true;
}
