#include <dwarf.h>

#include "base/cleanup.h"
#include "binary/unwind/cfi.h"

#define MAX_CIE_SIZE 256
#define MAX_FUNCTIONS (4U << 20)
#define MAX_INFLATED_SIZE (256 * MIB)
#define DAMAGED "a damaged unwind record"

struct fde_place {
	struct function_extent code;
	uint64_t place;
};

/* A record's place is its address in .eh_frame, and its offset in .debug_frame. */
struct reader {
	struct builder *builder;
	bool is_debug_frame;
	struct cursor debug_frame;
	VEC(struct fde_place) fdes;
	bool has_common;
	uint64_t common_place;
	struct cfi_common common;
};

struct record {
	struct cursor body; /* From the record's first byte, but positioned after its id. */
	bool is_cie, is_empty;
	uint64_t cie_place;
};

static void reader_drop(struct reader *reader)
{
	vec_free(&reader->fdes);
}

static bool read_record(const struct reader *reader, uint64_t place, struct record *ret)
{
	struct cursor body = reader->debug_frame;
	if (reader->is_debug_frame) {
		cursor_seek(&body, place);
		body = cursor_slice(&body, cursor_left(&body));
	} else {
		body = image_at(&reader->builder->image, place);
	}
	uint64_t length = cursor_u32(&body);
	bool is_wide = length == UINT32_MAX;
	if (is_wide)
		length = cursor_u64(&body);
	if (body.failed || length > cursor_left(&body))
		return false;
	body.len = body.at + length;
	*ret = (struct record){ .is_empty = !length };
	if (length && reader->is_debug_frame) {
		ret->cie_place = cursor_uint(&body, is_wide ? 8 : 4);
		ret->is_cie = ret->cie_place == (is_wide ? UINT64_MAX : UINT32_MAX);
	} else if (length) {
		uint64_t id_place = place + body.at;
		ret->cie_place = id_place - cursor_u32(&body);
		ret->is_cie = ret->cie_place == id_place;
	}
	ret->body = body;
	return !body.failed;
}

static uint64_t read_number(struct cursor *cursor, uint8_t encoding, unsigned pointer_size)
{
	switch (encoding & 0x0f) {
	case DW_EH_PE_absptr:
		return cursor_uint(cursor, pointer_size);
	case DW_EH_PE_uleb128:
		return cursor_uleb128(cursor);
	case DW_EH_PE_sleb128:
		return cursor_sleb128(cursor);
	case DW_EH_PE_udata2:
		return cursor_u16(cursor);
	case DW_EH_PE_sdata2:
		return (int16_t)cursor_u16(cursor);
	case DW_EH_PE_udata4:
		return cursor_u32(cursor);
	case DW_EH_PE_sdata4:
		return (int32_t)cursor_u32(cursor);
	case DW_EH_PE_udata8:
	case DW_EH_PE_sdata8:
		return cursor_u64(cursor);
	default:
		cursor_fail(cursor);
		return 0;
	}
}

/* @origin is the address of the cursor's first byte. */
static uint64_t read_pointer(const struct image *image, struct cursor *cursor, uint8_t encoding,
			     uint64_t origin)
{
	uint64_t base = 0;
	if ((encoding & 0xf0) == DW_EH_PE_pcrel)
		base = origin + cursor->at;
	else if ((encoding & 0xf0) == DW_EH_PE_datarel)
		base = image->eh_frame_header;
	else if (encoding & 0xf0)
		cursor_fail(cursor);
	return base + read_number(cursor, encoding, image->pointer_size);
}

static bool read_augmentation(struct cfi_common *common, const char *letters, struct cursor *body,
			      unsigned pointer_size)
{
	if (*letters != 'z')
		return !*letters;
	common->has_augmentation_data = true;
	struct cursor data = cursor_slice(body, cursor_uleb128(body));
	while (*++letters) {
		if (*letters == 'R')
			common->pointer_encoding = cursor_u8(&data);
		else if (*letters == 'P')
			read_number(&data, cursor_u8(&data), pointer_size);
		else if (*letters == 'L')
			cursor_u8(&data);
		else if (*letters == 'S')
			common->is_signal_frame = true;
		else if (*letters != 'B' && *letters != 'G') /* arm64's B key and tagged stacks. */
			break;
	}
	return !data.failed;
}

static bool load_common(struct reader *reader, uint64_t place)
{
	if (reader->has_common && reader->common_place == place)
		return true;
	reader->has_common = false;
	struct record cie;
	if (!read_record(reader, place, &cie) || !cie.is_cie || cie.body.len > MAX_CIE_SIZE)
		return false;
	struct cfi_common *common = &reader->common;
	*common = (struct cfi_common){ .pointer_encoding = DW_EH_PE_absptr };
	uint8_t version = cursor_u8(&cie.body);
	const char *letters = cursor_string(&cie.body);
	if (version == 4)
		cursor_take(&cie.body, 2); /* The sizes of addresses and segment selectors. */
	else if (version != 1 && version != 3)
		return false;
	common->code_factor = cursor_uleb128(&cie.body);
	common->data_factor = cursor_sleb128(&cie.body);
	common->return_column = version == 1 ? cursor_u8(&cie.body) : cursor_uleb128(&cie.body);
	reader->common_place = place;
	reader->has_common = read_augmentation(common, letters, &cie.body,
					       reader->builder->image.pointer_size) &&
			     cfi_run_initial(reader->builder, common, cie.body);
	return reader->has_common;
}

/* Leaves the body at the instructions. False if the record describes no code of this file. */
static bool read_fde(struct reader *reader, uint64_t place, struct record *fde,
		     struct function_extent *ret_code)
{
	const struct image *image = &reader->builder->image;
	if (!read_record(reader, place, fde) || fde->is_cie || fde->is_empty ||
	    !load_common(reader, fde->cie_place)) {
		builder_note_problem(reader->builder, DAMAGED);
		return false;
	}
	uint8_t encoding = reader->common.pointer_encoding;
	uint64_t start = read_pointer(image, &fde->body, encoding, place);
	uint64_t size = read_number(&fde->body, encoding, image->pointer_size);
	if (reader->common.has_augmentation_data)
		cursor_take(&fde->body, cursor_uleb128(&fde->body));
	if (fde->body.failed) {
		builder_note_problem(reader->builder, DAMAGED);
		return false;
	}
	/* Linkers leave the records of discarded functions behind, at address zero. */
	ret_code->size = size;
	return start && size && image_code_offset(image, start, size, &ret_code->offset);
}

static void list_fde(struct reader *reader, uint64_t place)
{
	struct record fde;
	struct function_extent code;
	if (reader->fdes.len == MAX_FUNCTIONS)
		builder_note_problem(reader->builder, "too many unwind records");
	else if (read_fde(reader, place, &fde, &code))
		vec_push(&reader->fdes, (struct fde_place){ code, place });
}

/* With no @end, the records go on up to an empty one. */
static void list_in_order(struct reader *reader, uint64_t place, uint64_t end)
{
	struct record record;
	for (; !end || place < end; place += record.body.len) {
		if (!read_record(reader, place, &record)) {
			builder_note_problem(reader->builder, DAMAGED);
			return;
		}
		if (record.is_empty && !end)
			return;
		if (!record.is_empty && !record.is_cie)
			list_fde(reader, place);
	}
}

/* The search table is what the program's own unwinder uses, and it needs no section headers. */
static void list_from_header(struct reader *reader, bool has_section)
{
	const struct image *image = &reader->builder->image;
	uint64_t origin = image->eh_frame_header;
	struct cursor header = image_at(image, origin);
	uint8_t version = cursor_u8(&header), start_encoding = cursor_u8(&header);
	uint8_t count_encoding = cursor_u8(&header), entry_encoding = cursor_u8(&header);
	uint64_t start = read_pointer(image, &header, start_encoding, origin);
	if (header.failed || version != 1)
		return;
	uint64_t count = read_pointer(image, &header, count_encoding, origin);
	if (!count && !has_section)
		list_in_order(reader, start, 0);
	for (; count && !header.failed; count--) {
		read_pointer(image, &header, entry_encoding, origin);
		list_fde(reader, read_pointer(image, &header, entry_encoding, origin));
	}
}

static int compare_fdes(const void *left, const void *right)
{
	const struct fde_place *a = left, *b = right;
	return COMPARE(a->code.offset, b->code.offset) ?: COMPARE(a->place, b->place);
}

static void run_fdes(struct reader *reader, struct layer *layer)
{
	struct builder *builder = reader->builder;
	/* Honest records lie apart, so together they are no larger than what holds them. */
	uint64_t budget = builder->image.size + reader->debug_frame.len;
	vec_sort(&reader->fdes, compare_fdes);
	VEC_EACH(entry, &reader->fdes) {
		struct record fde;
		if (!read_fde(reader, entry->place, &fde, &entry->code))
			continue;
		if (fde.body.len > budget) {
			builder_note_problem(builder, "overlapping unwind records");
			return;
		}
		budget -= fde.body.len;
		vec_push(&builder->table->functions, entry->code);
		if (builder->wants_rules &&
		    !cfi_run_function(builder, &reader->common, fde.body, entry->code, layer))
			builder_note_problem(builder, "a damaged unwind instruction");
	}
}

void cfi_read_eh_frame(struct builder *builder, struct layer *layer)
{
	CLEANUP(reader_drop) struct reader reader = { .builder = builder };
	GElf_Shdr section;
	bool has_section = image_section(&builder->image, ".eh_frame", &section) && section.sh_size;
	if (builder->image.eh_frame_header)
		list_from_header(&reader, has_section);
	if (!reader.fdes.len && has_section)
		list_in_order(&reader, section.sh_addr, section.sh_addr + section.sh_size);
	run_fdes(&reader, layer);
}

static uint64_t inflated_size(const struct image *image, Elf_Scn *section, const GElf_Shdr *header)
{
	GElf_Chdr compression;
	if (header->sh_flags & SHF_COMPRESSED)
		return gelf_getchdr(section, &compression) ? compression.ch_size : UINT64_MAX;
	struct cursor bytes = image_section_bytes(image, header);
	cursor_take(&bytes, strlen("ZLIB"));
	return __builtin_bswap64(cursor_u64(&bytes));
}

static struct cursor debug_frame_bytes(struct builder *builder)
{
	const struct image *image = &builder->image;
	GElf_Shdr header;
	Elf_Scn *section = image_section(image, ".debug_frame", &header);
	bool is_old_style = !section;
	if (!section && !(section = image_section(image, ".zdebug_frame", &header)))
		return cursor_over(NULL, 0);
	if (is_old_style || header.sh_flags & SHF_COMPRESSED) {
		if (inflated_size(image, section, &header) > MAX_INFLATED_SIZE ||
		    (is_old_style ? elf_compress_gnu(section, 0, 0) : elf_compress(section, 0, 0)) <
			    0) {
			builder_note_problem(builder, "a .debug_frame that cannot be decompressed");
			return cursor_over(NULL, 0);
		}
	}
	Elf_Data *data = elf_getdata(section, NULL);
	return data && data->d_buf ? cursor_over(data->d_buf, data->d_size) : cursor_over(NULL, 0);
}

void cfi_read_debug_frame(struct builder *builder, struct layer *layer)
{
	CLEANUP(reader_drop) struct reader reader = { .builder = builder, .is_debug_frame = true };
	reader.debug_frame = debug_frame_bytes(builder);
	if (reader.debug_frame.len)
		list_in_order(&reader, 0, reader.debug_frame.len);
	run_fdes(&reader, layer);
}
