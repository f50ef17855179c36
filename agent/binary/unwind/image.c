#include "binary/unwind/image.h"

#include "base/macros.h"

#define MAX_PROGRAM_HEADERS 4096

static void note_program_header(struct image *image, const GElf_Phdr *header)
{
	if (header->p_type == PT_DYNAMIC)
		image->dynamic = header->p_vaddr;
	if (header->p_type == PT_GNU_EH_FRAME)
		image->eh_frame_header = header->p_vaddr;
	if (header->p_type == PT_INTERP)
		image->has_interpreter = true;
	if (header->p_type != PT_LOAD || header->p_offset >= image->size ||
	    image->nr_segments == IMAGE_MAX_SEGMENTS)
		return;
	uint64_t size = MIN(header->p_filesz, image->size - header->p_offset);
	image->segments[image->nr_segments++] = (struct image_segment){
		.address = header->p_vaddr,
		.offset = header->p_offset,
		.size = MIN(size, UINT64_MAX - header->p_vaddr),
		.executable = header->p_flags & PF_X,
		.writable = header->p_flags & PF_W,
	};
}

bool image_open(Elf *elf, struct image *ret)
{
	*ret = (struct image){ .elf = elf };
	ret->bytes = (const uint8_t *)elf_rawfile(elf, &ret->size);
	size_t nr_headers = 0;
	if (!ret->bytes || !gelf_getehdr(elf, &ret->header) ||
	    ret->header.e_ident[EI_DATA] != ELFDATA2LSB || elf_getphdrnum(elf, &nr_headers))
		return false;
	ret->pointer_size = ret->header.e_ident[EI_CLASS] == ELFCLASS64 ? 8 : 4;
	for (size_t i = 0; i < MIN(nr_headers, MAX_PROGRAM_HEADERS); i++) {
		GElf_Phdr header;
		if (gelf_getphdr(elf, (int)i, &header))
			note_program_header(ret, &header);
	}
	return true;
}

static const struct image_segment *image_segment_at(const struct image *image, uint64_t address)
{
	for (size_t i = 0; i < image->nr_segments; i++)
		if (address - image->segments[i].address < image->segments[i].size)
			return &image->segments[i];
	return NULL;
}

struct cursor image_at(const struct image *image, uint64_t address)
{
	const struct image_segment *segment = image_segment_at(image, address);
	if (!segment)
		return (struct cursor){ .failed = true };
	uint64_t skip = address - segment->address;
	return cursor_over(image->bytes + segment->offset + skip, segment->size - skip);
}

bool image_code_offset(const struct image *image, uint64_t address, uint64_t size, uint32_t *ret)
{
	const struct image_segment *segment = image_segment_at(image, address);
	if (!segment || !segment->executable)
		return false;
	uint64_t skip = address - segment->address;
	if (size > segment->size - skip || segment->offset + skip + size >= UINT32_MAX)
		return false;
	*ret = segment->offset + skip;
	return true;
}

Elf_Scn *image_section(const struct image *image, const char *name, GElf_Shdr *ret_header)
{
	size_t names = 0;
	if (elf_getshdrstrndx(image->elf, &names))
		return NULL;
	for (Elf_Scn *section = NULL; (section = elf_nextscn(image->elf, section));) {
		if (!gelf_getshdr(section, ret_header) || ret_header->sh_type == SHT_NOBITS)
			continue;
		const char *found = elf_strptr(image->elf, names, ret_header->sh_name);
		if (found && !strcmp(found, name))
			return section;
	}
	return NULL;
}

struct cursor image_section_bytes(const struct image *image, const GElf_Shdr *header)
{
	struct cursor file = cursor_over(image->bytes, image->size);
	cursor_seek(&file, header->sh_offset);
	return cursor_slice(&file, header->sh_size);
}

uint64_t image_dynamic_value(const struct image *image, uint64_t tag)
{
	if (!image->dynamic)
		return 0;
	struct cursor entries = image_at(image, image->dynamic);
	for (;;) {
		uint64_t found = cursor_uint(&entries, image->pointer_size);
		uint64_t value = cursor_uint(&entries, image->pointer_size);
		if (found == DT_NULL)
			return 0;
		if (found == tag)
			return value;
	}
}
