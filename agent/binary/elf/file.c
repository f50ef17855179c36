#include "binary/elf/file.h"

#include <sys/mman.h>
#include <unistd.h>

#include "base/macros.h"

/* libelf spends some 200 bytes on each; linked programs have a few dozen. */
#define MAX_SECTIONS 65536

static const char *adopt(Elf *elf, struct elf_file *ret)
{
	*ret = (struct elf_file){ .elf = elf };
	if (!elf || elf_kind(elf) != ELF_K_ELF || !gelf_getehdr(elf, &ret->header))
		return "it is not an ELF file, or its header is damaged";
	if (ret->header.e_ident[EI_DATA] != ELFDATA2LSB)
		return "it is a big-endian ELF file";
	size_t len = 0, nr_sections = 0;
	if (!elf_getshdrnum(elf, &nr_sections) && nr_sections > MAX_SECTIONS)
		return "it has over 65,536 sections";
	const char *bytes = elf_rawfile(elf, &len);
	ret->bytes = cursor_over(bytes, len);
	return bytes ? NULL : "it cannot be read";
}

const char *elf_file_open(int fd, struct elf_file *ret)
{
	elf_version(EV_CURRENT);
	const char *problem = adopt(elf_begin(fd, ELF_C_READ_MMAP, NULL), ret);
	/* Where mapping fails libelf reads into the heap, and such a block never starts a page. */
	ret->is_mapped = !problem && (uintptr_t)ret->bytes.data % getpagesize() == 0;
	return problem;
}

const char *elf_file_over(void *bytes, size_t len, struct elf_file *ret)
{
	elf_version(EV_CURRENT);
	return adopt(elf_memory(bytes, len), ret);
}

void elf_file_drop(struct elf_file *file)
{
	elf_end(file->elf);
	*file = (struct elf_file){ 0 };
}

void elf_file_shed(const struct elf_file *file)
{
	if (file->is_mapped)
		madvise((void *)file->bytes.data, file->bytes.len, MADV_DONTNEED);
}

struct cursor elf_file_slice(const struct elf_file *file, uint64_t offset, uint64_t len)
{
	struct cursor whole = file->bytes;
	cursor_seek(&whole, offset);
	return cursor_slice(&whole, MIN(len, cursor_left(&whole)));
}

static bool describe_section(const struct elf_file *file, Elf_Scn *handle, struct elf_section *ret)
{
	*ret = (struct elf_section){ .handle = handle, .name = "" };
	if (!handle || !gelf_getshdr(handle, &ret->header))
		return false;
	if (ret->header.sh_type != SHT_NOBITS)
		ret->bytes = elf_file_slice(file, ret->header.sh_offset, ret->header.sh_size);
	size_t names_number;
	GElf_Shdr names;
	if (!elf_getshdrstrndx(file->elf, &names_number) &&
	    gelf_getshdr(elf_getscn(file->elf, names_number), &names))
		ret->name = string_in(elf_file_slice(file, names.sh_offset, names.sh_size),
				      ret->header.sh_name);
	return true;
}

bool elf_section_next(const struct elf_file *file, struct elf_section *section)
{
	return describe_section(file, elf_nextscn(file->elf, section->handle), section);
}

bool elf_section_numbered(const struct elf_file *file, size_t number, struct elf_section *ret)
{
	return describe_section(file, elf_getscn(file->elf, number), ret);
}

bool elf_section_named(const struct elf_file *file, const char *name, struct elf_section *ret)
{
	for (*ret = (struct elf_section){ 0 }; elf_section_next(file, ret);)
		if (ret->bytes.len && strcmp(ret->name, name) == 0)
			return true;
	return false;
}

const char *string_in(struct cursor table, uint64_t offset)
{
	/* Nearly every table ends in a NUL, which spares looking for the end of each string. */
	if (offset < table.len && !table.data[table.len - 1])
		return (const char *)table.data + offset;
	cursor_seek(&table, offset);
	return cursor_string(&table);
}
