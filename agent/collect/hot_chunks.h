/* The unwind tables that are in the kernel: chunks in a ring of cells, the oldest giving way. */
#pragma once
#include "binary/library.h"
#include "collect/account.h"
#include "collect/sampler.h"

struct hot_chunks;

struct hot_chunks *hot_chunks_new(const struct sampler_layout *layout);
void hot_chunks_free(struct hot_chunks *chunks);

/* Loads the chunk that covers @offset of a ready binary, if there is a way. */
void hot_chunks_load(struct hot_chunks *chunks, const struct binary *binary, uint64_t offset);

struct table_use hot_chunks_use(const struct hot_chunks *chunks);

/* See code_page_of(). @offset must lie inside the binary's chunks. */
static inline uint64_t code_address_of(const struct binary *binary, uint64_t offset)
{
	return ((uint64_t)binary_first_chunk_id(binary) << CHUNK_SHIFT) + offset;
}
