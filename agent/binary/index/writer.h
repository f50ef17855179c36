/* Writes an index front to back, so that no section need be in memory as a whole. */
#pragma once
#include "base/buffer.h"
#include "binary/index/format.h"

struct index_writer {
	int fd;
	int err; /* The first failure. */
	uint64_t size;
	enum section_id section;
	struct index_header header;
	struct buffer pending;
};

/* Starts with SECTION_STRINGS, which is open until another section is begun. */
void index_writer_init(struct index_writer *writer, int fd);
string_ref index_add_string(struct index_writer *writer, const char *text);

void index_add_section(struct index_writer *writer, enum section_id section, const void *bytes,
		       size_t len);
/* Adds to the section that was begun last. */
void index_extend_section(struct index_writer *writer, const void *bytes, size_t len);
#define index_add_vec(writer, section, vec) \
	index_add_section(writer, section, (vec)->items, (vec)->len *vec_item_size(vec))

/* Returns 0 or -errno, and frees what the writer holds. */
int index_writer_finish(struct index_writer *writer);
