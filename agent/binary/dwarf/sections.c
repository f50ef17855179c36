#include "binary/dwarf/sections.h"

#include <endian.h>
#include <sys/mman.h>
#include <zlib.h>
#include <zstd.h>

#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/file.h"

#define COMPRESSED_ZSTD 2 /* Older <elf.h> lack it. */
#define MAX_HEAP_SECTION (8 * MIB)
#define STEP (256 * KIB)

static const char *const section_names[NR_DEBUG_SECTIONS] = {
	"info", "abbrev", "str", "str_offsets", "line", "line_str", "addr", "ranges", "rnglists",
};

struct unpacker {
	struct cursor packed;
	ZSTD_DStream *zstd; /* NULL for zlib. */
	z_stream zlib;
};

static void unpacker_drop(struct unpacker *unpacker)
{
	ZSTD_freeDStream(unpacker->zstd);
	inflateEnd(&unpacker->zlib);
}

/* Fills all of @out, which is at most MAX_HEAP_SECTION long. */
static bool unpack(struct unpacker *unpacker, uint8_t *out, size_t len)
{
	struct cursor *packed = &unpacker->packed;
	if (unpacker->zstd) {
		ZSTD_inBuffer from = { packed->data, packed->len, packed->at };
		ZSTD_outBuffer to = { out, len };
		for (size_t before = SIZE_MAX; to.pos < len && from.pos + to.pos != before;) {
			before = from.pos + to.pos;
			if (ZSTD_isError(ZSTD_decompressStream(unpacker->zstd, &to, &from)))
				return false;
		}
		packed->at = from.pos;
		return to.pos == len;
	}
	z_stream *stream = &unpacker->zlib;
	stream->next_in = (uint8_t *)packed->data + packed->at;
	stream->avail_in = MIN(cursor_left(packed), UINT32_MAX);
	stream->next_out = out;
	stream->avail_out = len;
	int status = inflate(stream, Z_NO_FLUSH);
	packed->at = stream->next_in - packed->data;
	return (status == Z_OK || status == Z_STREAM_END) && !stream->avail_out;
}

static void *unpack_to_heap(struct unpacker *unpacker, size_t size)
{
	CLEANUP(memory_drop) uint8_t *bytes = must_realloc(NULL, 1, size);
	return unpack(unpacker, bytes, size) ? MOVE(bytes) : NULL;
}

static void *unpack_to_scratch(struct unpacker *unpacker, uint64_t size, struct scratch *scratch,
			       const struct elf_file *file)
{
	int fd = scratch->fd;
	off_t page = getpagesize(), start = roundup(lseek(fd, 0, SEEK_END), page);
	scratch->is_full |= size > scratch->max_size || start + size > scratch->max_size ||
			    lseek(fd, start, SEEK_SET) < 0;
	if (scratch->is_full)
		return NULL;
	CLEANUP(memory_drop) uint8_t *block = must_realloc(NULL, 1, STEP);
	for (uint64_t done = 0; done < size; done += STEP) {
		size_t len = MIN(size - done, STEP);
		if (!unpack(unpacker, block, len))
			return NULL;
		scratch->is_full = file_write_all(fd, block, len) != 0;
		if (scratch->is_full)
			return NULL;
		if (done % MAX_HEAP_SECTION == 0)
			elf_file_shed(file);
	}
	void *bytes = mmap(NULL, size, PROT_READ, MAP_PRIVATE, fd, start);
	return bytes == MAP_FAILED ? NULL : bytes;
}

/* Reads the header of a compressed section, and returns the size of its contents; or 0. */
static uint64_t start_unpacking(const struct elf_file *file, const struct elf_section *section,
				struct unpacker *unpacker)
{
	struct cursor *packed = &unpacker->packed;
	*packed = section->bytes;
	uint64_t kind = ELFCOMPRESS_ZLIB, size;
	if (section->header.sh_flags & SHF_COMPRESSED) {
		size_t word = file->header.e_ident[EI_CLASS] == ELFCLASS64 ? 8 : 4;
		kind = (uint32_t)cursor_uint(packed, word);
		size = cursor_uint(packed, word);
		cursor_take(packed, word);
	} else {
		cursor_take(packed, strlen("ZLIB"));
		size = be64toh(cursor_u64(packed));
	}
	if (kind == COMPRESSED_ZSTD)
		unpacker->zstd = ZSTD_createDStream();
	else if (kind != ELFCOMPRESS_ZLIB || inflateInit(&unpacker->zlib) != Z_OK)
		return 0;
	return packed->failed ? 0 : size;
}

static bool load(struct debug_sections *sections, enum debug_section which,
		 const struct elf_section *section, struct scratch *scratch)
{
	if (!(section->header.sh_flags & SHF_COMPRESSED) && section->name[1] != 'z') {
		sections->bytes[which] = section->bytes;
		return true;
	}
	CLEANUP(unpacker_drop) struct unpacker unpacker = { 0 };
	uint64_t size = start_unpacking(sections->file, section, &unpacker);
	if (!size)
		return false;
	bool is_small = size <= MAX_HEAP_SECTION;
	void *bytes = is_small ? unpack_to_heap(&unpacker, size)
			       : unpack_to_scratch(&unpacker, size, scratch, sections->file);
	elf_file_shed(sections->file);
	if (!bytes)
		return false;
	sections->bytes[which] = cursor_over(bytes, size);
	sections->held[which] = is_small ? HELD_ON_HEAP : HELD_IN_SCRATCH;
	return true;
}

bool debug_sections_open(const struct elf_file *file, struct scratch *scratch,
			 struct debug_sections *ret)
{
	*ret = (struct debug_sections){ file };
	bool is_whole = true;
	for (size_t i = 0; i < NR_DEBUG_SECTIONS && file->elf; i++) {
		char name[32], old_name[32];
		(void)snprintf(name, sizeof(name), ".debug_%s", section_names[i]);
		(void)snprintf(old_name, sizeof(old_name), ".zdebug_%s", section_names[i]);
		struct elf_section section;
		if (elf_section_named(file, name, &section) ||
		    elf_section_named(file, old_name, &section))
			is_whole &= load(ret, i, &section, scratch);
	}
	return is_whole;
}

void debug_sections_shed(const struct debug_sections *sections)
{
	elf_file_shed(sections->file);
	for (size_t i = 0; i < NR_DEBUG_SECTIONS; i++)
		if (sections->held[i] == HELD_IN_SCRATCH)
			madvise((void *)sections->bytes[i].data, sections->bytes[i].len,
				MADV_DONTNEED);
}

void debug_sections_drop(struct debug_sections *sections)
{
	for (size_t i = 0; i < NR_DEBUG_SECTIONS; i++) {
		if (sections->held[i] == HELD_ON_HEAP)
			free((void *)sections->bytes[i].data);
		if (sections->held[i] == HELD_IN_SCRATCH)
			munmap((void *)sections->bytes[i].data, sections->bytes[i].len);
	}
}
