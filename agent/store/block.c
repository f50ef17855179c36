#include "store/block.h"

#include "base/clock.h"

#define DAY (24 * HOUR)
#define TRACE_LABELS LABEL_TRACE_ID, LABEL_SPAN_ID

const struct level levels[NR_LEVELS] = {
	{ 0, HOUR, 3 * HOUR, (const char *const[]){ NULL } },
	{ MINUTE, HOUR, 3 * DAY, (const char *const[]){ TRACE_LABELS, NULL } },
	{ HOUR, DAY, 0, (const char *const[]){ TRACE_LABELS, LABEL_PID, LABEL_CPU, NULL } },
};

void block_reader_open(struct block_reader *out, struct database *database, int64_t id,
		       struct cursor header, uint64_t since_ns, uint64_t until_ns)
{
	*out = (struct block_reader){ database, id, .header = header_decode(header) };
	out->rows =
		database_select(database,
				"SELECT id, start_ns, end_ns, labels, samples FROM slices"
				" WHERE " OF_BLOCK " AND end_ns > ?2 AND start_ns < ?3 ORDER BY id",
				PARAMETERS(NUMBER(id), NUMBER(since_ns), NUMBER(until_ns)));
}

static struct cursor over(const struct buffer *bytes)
{
	return cursor_over(bytes->data, bytes->len);
}

static bool read_labels(struct block_reader *reader)
{
	int64_t start = rows_number(&reader->rows, 1), end = rows_number(&reader->rows, 2);
	reader->slice_id = rows_number(&reader->rows, 0);
	reader->slice.span = (struct span){ start, end };
	return reader->header && start >= 0 && end > start &&
	       unpack_frame(&reader->unpacker, rows_bytes(&reader->rows, 3),
			    &reader->label_bytes) &&
	       slice_decode_labels(over(&reader->label_bytes), reader->header->nr_types,
				   &reader->slice);
}

/* A damaged page ends the block, but need not end the query. */
static bool forgive_damage(struct block_reader *reader)
{
	bool is_damaged = reader->database->err == -EBADMSG && !reader->database->writes;
	if (is_damaged)
		reader->database->err = 0;
	return is_damaged;
}

bool block_reader_next(struct block_reader *reader)
{
	while (rows_next(&reader->rows)) {
		if (read_labels(reader))
			return true;
		reader->damaged_slices++;
	}
	reader->damaged_slices += forgive_damage(reader);
	return false;
}

/* As far as it is sound. Slices that need no more than that can still be read. */
static void read_tree(struct block_reader *reader)
{
	reader->stored.tree = tree_new();
	CLEANUP(rows_drop)
	struct rows rows = database_select(reader->database,
					   "SELECT parts FROM slices WHERE " OF_BLOCK
					   " AND parts IS NOT NULL ORDER BY id",
					   PARAMETERS(NUMBER(reader->id)));
	CLEANUP(buffer_drop) struct buffer bytes = { 0 };
	while (rows_next(&rows) && unpack_frame(&reader->unpacker, rows_bytes(&rows, 0), &bytes) &&
	       parts_decode(over(&bytes), &reader->stored))
		continue;
	vec_free(&reader->stored.depths);
	forgive_damage(reader);
}

bool block_reader_read_samples(struct block_reader *reader)
{
	if (!reader->stored.tree.parts)
		read_tree(reader);
	bool is_sound =
		unpack_frame(&reader->unpacker, rows_bytes(&reader->rows, 4), &reader->bytes) &&
		slice_decode_samples(over(&reader->bytes), reader->stored.tree.nodes.len,
				     &reader->slice);
	reader->damaged_slices += !is_sound;
	return is_sound;
}

void block_reader_drop(struct block_reader *reader)
{
	profile_free(reader->header);
	rows_drop(&reader->rows);
	stored_slice_drop(&reader->slice);
	stored_tree_drop(&reader->stored);
	buffer_drop(&reader->label_bytes);
	buffer_drop(&reader->bytes);
	unpacker_drop(&reader->unpacker);
}

struct packed_slice slice_pack(const struct slice *slice)
{
	struct packed_slice packed = { slice->span.start_ns, slice->span.end_ns };
	slice_encode(slice, &packed.labels, &packed.samples);
	pack_compress(&packed.labels);
	pack_compress(&packed.samples);
	return packed;
}

void packed_slice_add_parts(struct packed_slice *slice, const struct tree *tree,
			    struct tree_mark since)
{
	/* Parts only come with new nodes. */
	if (tree->nodes.len == since.nodes)
		return;
	parts_encode(tree, since, &slice->parts);
	pack_compress(&slice->parts);
}

size_t packed_slice_size(const struct packed_slice *slice)
{
	return slice->labels.len + slice->samples.len + slice->parts.len;
}

void packed_slice_drop(struct packed_slice *slice)
{
	buffer_drop(&slice->labels);
	buffer_drop(&slice->samples);
	buffer_drop(&slice->parts);
}

int64_t block_create(struct database *database, const char *type, const struct buffer *header,
		     unsigned level, int64_t rank)
{
	int64_t id = database_number(database, "SELECT ifnull(max(id), 0) + 1 FROM blocks", NULL);
	database_run(database, "INSERT INTO blocks VALUES (?, ?, ?, ?, ?, 0, 0, ?)",
		     PARAMETERS(NUMBER(id), TEXT(type), NUMBER(level),
				NUMBER(rank == RANK_NEWEST ? id : rank), NUMBER(INT64_MAX),
				BYTES(header)));
	return id;
}

void block_append(struct database *database, int64_t id, uint32_t place,
		  const struct packed_slice *slice)
{
	database_run(database, "INSERT INTO slices VALUES (?, ?, ?, ?, ?, ?)",
		     PARAMETERS(NUMBER((uint64_t)id * SLICES_PER_BLOCK + place),
				NUMBER(slice->start_ns), NUMBER(slice->end_ns),
				BYTES(&slice->labels), BYTES(&slice->samples),
				BYTES(&slice->parts)));
	database_run(database,
		     "UPDATE blocks SET start_ns = min(start_ns, ?), end_ns = max(end_ns, ?),"
		     " bytes = bytes + ? WHERE id = ?",
		     PARAMETERS(NUMBER(slice->start_ns), NUMBER(slice->end_ns),
				NUMBER(packed_slice_size(slice)), NUMBER(id)));
}

void block_remove(struct database *database, int64_t id)
{
	database_run(database, "DELETE FROM slices WHERE " OF_BLOCK, PARAMETERS(NUMBER(id)));
	database_run(database, "DELETE FROM blocks WHERE id = ?", PARAMETERS(NUMBER(id)));
	/* In a damaged table a row can be listed and yet not be found. Callers would try for ever.
	 */
	if (!database_number(database, "SELECT changes()", NULL) && !database->err)
		database->err = -EBADMSG;
}
