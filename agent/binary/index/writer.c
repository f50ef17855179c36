#include "binary/index/writer.h"

#include <assert.h>
#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"

#define FLUSH_SIZE (64 * KIB)

static void write_through(struct index_writer *writer, const void *bytes, size_t len)
{
	if (!writer->err)
		writer->err = file_write_all(writer->fd, bytes, len);
}

static void flush(struct index_writer *writer)
{
	write_through(writer, writer->pending.data, writer->pending.len);
	buffer_truncate(&writer->pending, 0);
}

void index_extend_section(struct index_writer *writer, const void *bytes, size_t len)
{
	if (writer->pending.len + len > FLUSH_SIZE)
		flush(writer);
	if (len > FLUSH_SIZE)
		write_through(writer, bytes, len);
	else
		buffer_append(&writer->pending, bytes, len);
	writer->size += len;
	writer->header.sections[writer->section].size += len;
}

static void begin_section(struct index_writer *writer, enum section_id section)
{
	static const char zeros[INDEX_ALIGNMENT];
	writer->section = section;
	index_extend_section(writer, zeros, -writer->size % INDEX_ALIGNMENT);
	writer->header.sections[section].offset = writer->size;
	writer->header.sections[section].size = 0;
}

void index_writer_init(struct index_writer *writer, int fd)
{
	*writer = (struct index_writer){
		.fd = fd,
		.header = { INDEX_MAGIC, INDEX_VERSION, NR_SECTIONS },
	};
	index_extend_section(writer, &writer->header, sizeof(writer->header));
	begin_section(writer, SECTION_STRINGS);
	index_extend_section(writer, "", 1);
}

string_ref index_add_string(struct index_writer *writer, const char *text)
{
	assert(writer->section == SECTION_STRINGS);
	uint64_t ref = writer->header.sections[SECTION_STRINGS].size;
	if (!*text || ref > UINT32_MAX)
		return 0;
	index_extend_section(writer, text, strnlen(text, MAX_NAME_LEN));
	index_extend_section(writer, "", 1);
	return ref;
}

void index_add_section(struct index_writer *writer, enum section_id section, const void *bytes,
		       size_t len)
{
	begin_section(writer, section);
	index_extend_section(writer, bytes, len);
}

int index_writer_finish(struct index_writer *writer)
{
	flush(writer);
	buffer_drop(&writer->pending);
	if (!writer->err && pwrite(writer->fd, &writer->header, sizeof(writer->header), 0) < 0)
		writer->err = -errno;
	return writer->err;
}
