#include "binary/unwind/gaps.h"

#include "base/cleanup.h"
#include "base/text.h"

#define MAX_GAP_BYTES (32 * MIB)
#define MAX_SYMBOLS (4U << 20)
#define MAX_PADDING 64
/* In a file this large, reading the padding after every function would page in all of its code. */
#define LARGE_FILE (8 * MIB)

static void add_code(const struct image *image, uint64_t address, uint64_t size, bool is_plt,
		     struct gap_list *code)
{
	uint32_t start = 0;
	if (size && image_code_offset(image, address, size, &start))
		vec_push(&code->gaps, (struct gap){ start, start + size, .is_plt = is_plt });
}

/* Sections say better than segments where the code is, since a segment may hold data too. */
static void find_code(const struct image *image, struct gap_list *code)
{
	size_t names = 0;
	(void)elf_getshdrstrndx(image->elf, &names);
	for (Elf_Scn *section = NULL; (section = elf_nextscn(image->elf, section));) {
		GElf_Shdr header;
		if (!gelf_getshdr(section, &header) || !(header.sh_flags & SHF_EXECINSTR))
			continue;
		const char *name = elf_strptr(image->elf, names, header.sh_name) ?: "";
		bool is_plt = text_starts_with(name, ".plt") || !strcmp(name, ".iplt");
		add_code(image, header.sh_addr, header.sh_size, is_plt, code);
	}
	bool has_sections = code->gaps.len;
	for (size_t i = 0; i < image->nr_segments && !has_sections; i++)
		add_code(image, image->segments[i].address, image->segments[i].size, false, code);
	vec_sort(&code->gaps, compare_offsets);
}

static void subtract_known(struct builder *builder, const struct layer *known,
			   const struct gap_list *code, struct gap_list *list)
{
	uint64_t total = 0;
	uint32_t at = 0, end = 0;
	VEC_EACH(range, &code->gaps) {
		for (at = MAX(at, range->start); at < range->end; at = end) {
			bool is_gap = layer_find_run(known, at, &end);
			end = MIN(end, range->end);
			bool only_aligns = end - at < MIN(end & -end, MAX_PADDING);
			if (!is_gap || (only_aligns && builder->image.size > LARGE_FILE))
				continue;
			end = at + MIN(end - at, GAP_BATCH_SIZE);
			total += end - at;
			if (total > MAX_GAP_BYTES) {
				builder_note_problem(builder,
						     "too much code without unwind tables");
				return;
			}
			vec_push(&list->gaps, (struct gap){ at, end, .is_plt = range->is_plt });
		}
	}
}

static const struct gap *find_gap(const struct gap *gaps, size_t count, uint64_t offset)
{
	while (count) {
		const struct gap *middle = gaps + count / 2;
		if (offset >= middle->start && offset < middle->end)
			return middle;
		if (offset >= middle->end)
			gaps = middle + 1;
		count = offset >= middle->end ? (count - 1) / 2 : count / 2;
	}
	return NULL;
}

static bool is_cold_part(const struct image *image, const GElf_Shdr *symbols, uint32_t name)
{
	GElf_Shdr header;
	if (!gelf_getshdr(elf_getscn(image->elf, symbols->sh_link), &header))
		return false;
	struct cursor names = image_section_bytes(image, &header);
	cursor_seek(&names, name);
	names = cursor_slice(&names, MIN(cursor_left(&names), 4 * KIB));
	return strstr(cursor_string(&names), ".cold");
}

static void add_symbols(const struct image *image, const char *section, struct gap_list *list)
{
	GElf_Shdr header;
	if (!image_section(image, section, &header))
		return;
	struct cursor symbols = image_section_bytes(image, &header);
	for (size_t i = 0; i < MAX_SYMBOLS && cursor_left(&symbols) >= sizeof(Elf64_Sym); i++) {
		Elf64_Sym symbol;
		memcpy(&symbol, cursor_take(&symbols, sizeof(symbol)), sizeof(symbol));
		uint32_t offset = 0;
		if (ELF64_ST_TYPE(symbol.st_info) == STT_FUNC && symbol.st_shndx != SHN_UNDEF &&
		    image_code_offset(image, symbol.st_value, 1, &offset) &&
		    find_gap(list->gaps.items, list->gaps.len, offset) &&
		    !is_cold_part(image, &header, symbol.st_name))
			vec_push(&list->entries, offset);
	}
}

void gap_list_find(struct builder *builder, const struct layer *known, struct gap_list *ret)
{
	CLEANUP(gap_list_drop) struct gap_list code = { 0 };
	*ret = (struct gap_list){ 0 };
	find_code(&builder->image, &code);
	subtract_known(builder, known, &code, ret);
}

void gap_list_add_symbols(const struct image *image, struct gap_list *list)
{
	add_symbols(image, ".dynsym", list);
	add_symbols(image, ".symtab", list);
}

void gap_list_drop(struct gap_list *list)
{
	vec_free(&list->gaps);
	vec_free(&list->entries);
}

uint32_t gap_batch_byte(const struct gap_batch *batch, uint64_t offset)
{
	const struct gap *gap = find_gap(batch->gaps, batch->nr_gaps, offset);
	return gap ? gap->first_byte + (offset - gap->start) : OUTSIDE_GAPS;
}

struct instruction gap_batch_decode(const struct gap_batch *batch, uint32_t offset)
{
	const struct image *image = &batch->builder->image;
	struct cursor file = cursor_over(image->bytes, image->size);
	cursor_seek(&file, offset);
	return decode(file, batch->builder->is_arm64);
}

uint64_t gap_batch_skip_padding(const struct gap_batch *batch, uint64_t offset)
{
	uint64_t limit = offset + MAX_PADDING;
	while (offset < limit && gap_batch_byte(batch, offset) != OUTSIDE_GAPS) {
		struct instruction instruction = gap_batch_decode(batch, offset);
		if (instruction.flow != FLOW_PADDING)
			break;
		offset += instruction.size;
	}
	return offset;
}

struct call {
	uint32_t target, byte;
	uint32_t next_byte; /* Of what follows it, padding aside. */
};

struct call_list {
	VEC(struct call) calls;
};

static void sweep(struct gap_batch *batch, const struct gap *gap, struct call_list *list)
{
	uint8_t *marks = batch->marks + gap->first_byte;
	uint32_t size = gap->end - gap->start;
	bool starts_block = true, follows_call = false;
	for (uint32_t at = 0, next = 0; at < size; at = next) {
		struct instruction instruction = gap_batch_decode(batch, gap->start + at);
		/* Data, and zeros between functions, must not put the sweep out of step. */
		for (next = at + 1; next < MIN(at + instruction.size, size); next++)
			if (marks[next] & MARK_ENTRY)
				break;
		marks[at] |= MARK_INSTRUCTION;
		bool is_zero =
			!batch->builder->is_arm64 && !batch->builder->image.bytes[gap->start + at];
		if (starts_block && is_zero && !follows_call)
			next = at + 1;
		/* Padding after a call more often ends a function than starts a loop. */
		if (instruction.flow == FLOW_PADDING && follows_call)
			batch->marks[list->calls.items[list->calls.len - 1].byte] |= MARK_NO_RETURN;
		if (instruction.flow == FLOW_PADDING || (starts_block && is_zero && !follows_call))
			continue;
		if (follows_call)
			list->calls.items[list->calls.len - 1].next_byte = gap->first_byte + at;
		marks[at] |= starts_block ? MARK_BLOCK : 0;
		follows_call = instruction.flow == FLOW_CALL && instruction.has_target;
		starts_block = instruction.flow == FLOW_CALL || !falls_through(&instruction);
		if (follows_call)
			vec_push(&list->calls,
				 (struct call){ gap->start + at + (uint32_t)instruction.distance,
						gap->first_byte + at, OUTSIDE_GAPS });
	}
}

static void mark_entry(struct gap_batch *batch, uint32_t offset, uint8_t needed)
{
	uint32_t byte = gap_batch_byte(batch, gap_batch_skip_padding(batch, offset));
	if (byte != OUTSIDE_GAPS && (batch->marks[byte] & needed) == needed)
		batch->marks[byte] |= MARK_ENTRY;
}

/* A callee does not return if some call of it is the last thing in a function. */
static void mark_calls(struct gap_batch *batch, struct call_list *list)
{
	VEC_EACH(call, &list->calls)
		mark_entry(batch, call->target, MARK_INSTRUCTION);
	vec_sort(&list->calls, compare_offsets);
	const struct call *calls = list->calls.items;
	for (size_t first = 0, end = 0; first < list->calls.len; first = end) {
		bool returns = true;
		for (; end < list->calls.len && calls[end].target == calls[first].target; end++)
			if (calls[end].next_byte == OUTSIDE_GAPS ||
			    batch->marks[calls[end].next_byte] & MARK_ENTRY)
				returns = false;
		for (size_t i = first; i < end && !returns; i++)
			batch->marks[calls[i].byte] |= MARK_NO_RETURN;
	}
}

void gap_batch_open(const struct builder *builder, struct gap_list *list, size_t first,
		    struct gap_batch *ret)
{
	*ret = (struct gap_batch){ .builder = builder, .gaps = list->gaps.items + first };
	for (; first + ret->nr_gaps < list->gaps.len; ret->nr_gaps++) {
		struct gap *gap = &ret->gaps[ret->nr_gaps];
		if (ret->nr_bytes + (gap->end - gap->start) > GAP_BATCH_SIZE)
			break;
		gap->first_byte = ret->nr_bytes;
		ret->nr_bytes += gap->end - gap->start;
	}
	ret->marks = must_calloc(ret->nr_bytes, 1);
	VEC_EACH(entry, &list->entries)
		if (*entry >= ret->gaps->start && *entry < ret->gaps[ret->nr_gaps - 1].end)
			mark_entry(ret, *entry, 0);
	CLEANUP(vec_drop) struct call_list calls = { 0 };
	for (size_t i = 0; i < ret->nr_gaps; i++)
		sweep(ret, &ret->gaps[i], &calls);
	mark_calls(ret, &calls);
}

void gap_batch_drop(struct gap_batch *batch)
{
	free(batch->marks);
}
