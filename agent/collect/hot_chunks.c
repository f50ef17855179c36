#include "collect/hot_chunks.h"

#include <bpf/bpf.h>
#include <string.h>
#include <sys/mman.h>

#include "base/clock.h"
#include "base/hashmap.h"

/* When the hot code does not fit, some of it stays in user space rather than all of it churning. */
#define MIN_RESIDENCE (2 * SECOND)

struct loaded_chunk {
	uint32_t id, first_cell, nr_cells;
	uint64_t loaded_ns;
};

struct hot_chunks {
	const struct sampler_layout *layout;
	struct hashmap by_id;
	uint32_t next_cell, used_cells;
	uint32_t oldest; /* In `queue`, which holds by_id.len chunks. */
	struct loaded_chunk queue[];
};

struct hot_chunks *hot_chunks_new(const struct sampler_layout *layout)
{
	struct hot_chunks *chunks = must_calloc(
		1, sizeof(*chunks) + layout->sizes.max_chunks * sizeof(struct loaded_chunk));
	chunks->layout = layout;
	chunks->by_id = HASHMAP_OF(uint32_t);
	return chunks;
}

void hot_chunks_free(struct hot_chunks *chunks)
{
	if (chunks)
		hashmap_drop(&chunks->by_id);
	free(chunks);
}

/* Maps the cells only for the moment, so that they do not also count as our resident memory. */
static int write_cells(const struct hot_chunks *chunks, uint32_t first_cell,
		       const union chunk_cell *cells, size_t nr_cells)
{
	size_t start = first_cell * sizeof(*cells), skipped = start % sysconf(_SC_PAGESIZE);
	size_t size = skipped + nr_cells * sizeof(*cells);
	char *view = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED,
			  chunks->layout->chunk_cells_fd, (off_t)(start - skipped));
	if (view == MAP_FAILED)
		return -errno;
	memcpy(view + skipped, cells, nr_cells * sizeof(*cells));
	munmap(view, size);
	return 0;
}

static bool evict_oldest(struct hot_chunks *chunks, uint64_t now)
{
	const struct loaded_chunk *chunk = &chunks->queue[chunks->oldest];
	if (now - chunk->loaded_ns < MIN_RESIDENCE)
		return false;
	/* A walk that is inside the chunk right now sees its id gone, and takes the miss path. */
	static const union chunk_cell cleared;
	if (write_cells(chunks, chunk->first_cell, &cleared, 1))
		return false;
	bpf_map_delete_elem(chunks->layout->chunk_places_fd, &chunk->id);
	note_map_change(chunks->layout->control);
	hashmap_remove(&chunks->by_id, &chunk->id);
	chunks->used_cells -= chunk->nr_cells;
	if (++chunks->oldest == chunks->layout->sizes.max_chunks)
		chunks->oldest = 0;
	return true;
}

static bool oldest_starts_within(const struct hot_chunks *chunks, uint32_t start, uint32_t end)
{
	uint32_t first_cell = chunks->queue[chunks->oldest].first_cell;
	return chunks->by_id.len && first_cell >= start && first_cell < end;
}

/* Frees @nr_cells from next_cell, which goes back to the start if they do not fit before the end.
 */
static bool make_room(struct hot_chunks *chunks, uint32_t nr_cells, uint64_t now)
{
	const struct sampler_layout *layout = chunks->layout;
	if (nr_cells > layout->sizes.nr_cells - chunks->next_cell) {
		while (oldest_starts_within(chunks, chunks->next_cell, layout->sizes.nr_cells))
			if (!evict_oldest(chunks, now))
				return false;
		chunks->next_cell = 0;
	}
	while (chunks->by_id.len == layout->sizes.max_chunks ||
	       oldest_starts_within(chunks, chunks->next_cell, chunks->next_cell + nr_cells))
		if (!evict_oldest(chunks, now))
			return false;
	return true;
}

/* The kernel knows a chunk's length only from its header, so that must be true. */
static bool is_whole(const union chunk_cell *cells, size_t nr_cells)
{
	const struct chunk_header *header = &cells->header;
	return header->nr_rows <= CHUNK_SPAN &&
	       chunk_first_rule(header->nr_rows) + (uint64_t)header->nr_rules <= nr_cells;
}

void hot_chunks_load(struct hot_chunks *chunks, const struct binary *binary, uint64_t offset)
{
	static const union chunk_cell empty[CHUNK_FIRST_ROW];
	const struct sampler_layout *layout = chunks->layout;
	uint32_t id = code_address_of(binary, offset) >> CHUNK_SHIFT;
	if (offset >> CHUNK_SHIFT >= binary_nr_chunks(binary) || hashmap_get(&chunks->by_id, &id))
		return;
	size_t nr_cells;
	const union chunk_cell *cells = binary_chunk(binary, offset >> CHUNK_SHIFT, &nr_cells);
	if (!cells) {
		cells = empty;
		nr_cells = ARRAY_LEN(empty);
	}
	uint64_t now = clock_now_ns();
	if (nr_cells > layout->sizes.nr_cells || !is_whole(cells, nr_cells) ||
	    !make_room(chunks, nr_cells, now))
		return;

	CLEANUP(memory_drop) union chunk_cell *copy = must_copy(cells, nr_cells * sizeof(*cells));
	copy->header.id = id;
	if (write_cells(chunks, chunks->next_cell, copy, nr_cells) ||
	    bpf_map_update_elem(layout->chunk_places_fd, &id, &chunks->next_cell, BPF_ANY))
		return;
	struct loaded_chunk *chunk =
		&chunks->queue[(chunks->oldest + chunks->by_id.len) % layout->sizes.max_chunks];
	*chunk = (struct loaded_chunk){ id, chunks->next_cell, nr_cells, now };
	hashmap_put(&chunks->by_id, &id, chunk);
	chunks->next_cell += nr_cells;
	chunks->used_cells += nr_cells;
}

struct table_use hot_chunks_use(const struct hot_chunks *chunks)
{
	return (struct table_use){ "unwind_bytes", chunks->used_cells * sizeof(union chunk_cell),
				   chunks->layout->sizes.nr_cells * sizeof(union chunk_cell) };
}
