#include "store/writer.h"

#include <sys/stat.h>

#include "base/clock.h"
#include "base/give_back.h"
#include "store/age_clock.h"
#include "store/coarsen.h"
#include "store/salvage.h"
#include "store/space.h"
#include "store/window.h"

/* For the trees of all open blocks. With more, fewer stacks would be stored a second time. */
#define MAX_TREE_MEMORY (3 * MIB)
#define MAX_OPEN_BLOCKS 32
#define MAX_WINDOWS_PER_BLOCK 4096
/* History goes a block at a time, so none may hold more than this part of its size or age. */
#define MIN_BLOCKS 8

/* One that windows are still added to. */
struct open_block {
	int64_t id; /* Zero until its first slice is stored. */
	char *type;
	struct buffer header;
	uint64_t period, bytes;
	uint32_t nr_slices;
	struct tree tree;
};

struct store_writer {
	char *data_dir;
	struct store_limits limits;
	struct database database;
	struct stat file; /* When it was opened. */
	VEC(struct open_block) blocks;
	struct age_clock clock;
	bool needs_tidying;
	uint64_t tidied_ns;
};

static void close_block(struct store_writer *writer, struct open_block *block)
{
	free(block->type);
	buffer_drop(&block->header);
	tree_drop(&block->tree);
	*block = writer->blocks.items[--writer->blocks.len];
	writer->needs_tidying = true;
}

static void close_blocks(struct store_writer *writer)
{
	while (writer->blocks.len)
		close_block(writer, writer->blocks.items);
}

static void disconnect(struct store_writer *writer)
{
	close_blocks(writer);
	database_drop(&writer->database);
}

struct store_writer *store_writer_new(const char *data_dir, struct store_limits limits)
{
	struct store_writer *writer = NEW(struct store_writer);
	*writer = (struct store_writer){ must_strdup(data_dir), limits, .needs_tidying = true };
	return writer;
}

void store_writer_free(struct store_writer *writer)
{
	if (!writer)
		return;
	disconnect(writer);
	vec_free(&writer->blocks);
	free(writer->data_dir);
	free(writer);
}

void store_writer_set_limits(struct store_writer *writer, struct store_limits limits)
{
	if (memcmp(&writer->limits, &limits, sizeof(limits)) == 0)
		return;
	disconnect(writer);
	writer->limits = limits;
	writer->needs_tidying = true;
}

uint64_t store_disk_bytes(const struct store_writer *writer)
{
	return writer->database.path ? space_used(&writer->database) : 0;
}

static bool is_connected(const struct store_writer *writer)
{
	if (!writer->database.handle || writer->database.err)
		return false;
	CLEANUP(memory_drop) char *log = must_format("%s-wal", writer->database.path);
	struct stat now;
	return !stat(log, &now) && !stat(writer->database.path, &now) &&
	       now.st_ino == writer->file.st_ino && now.st_dev == writer->file.st_dev;
}

/* Opens the file again if someone has removed or replaced it. */
static int connect_writer(struct store_writer *writer)
{
	if (is_connected(writer))
		return 0;
	disconnect(writer);
	struct database *database = &writer->database;
	database_open_to_write(writer->data_dir, space_page_size(writer->limits.bytes), database);
	space_configure(database, writer->limits.bytes);
	if (!writer->clock.wall_ns)
		writer->clock = age_clock_load(database);
	if (!database->err && stat(database->path, &writer->file))
		database->err = -errno;
	writer->needs_tidying = true;
	return database->err;
}

/* False if the damaged file has to stay. */
static bool replace_damaged(struct store_writer *writer)
{
	char *path = MOVE(writer->database.path);
	disconnect(writer);
	writer->database.path = path;
	if (!salvage_set_aside(path))
		return false;
	if (!connect_writer(writer))
		salvage(&writer->database, writer->limits.bytes);
	return true;
}

static uint64_t period_of(const struct store_writer *writer, unsigned level)
{
	return CLAMP(writer->limits.age_ns / MIN_BLOCKS, 1, levels[level].block_ns);
}

/* After blocks were removed, those among them that were open can take no more. */
static void close_removed(struct store_writer *writer)
{
	for (size_t i = writer->blocks.len; i--;)
		if (!database_number(&writer->database,
				     "SELECT 1 FROM blocks WHERE id = ? AND level = 0",
				     PARAMETERS(NUMBER(writer->blocks.items[i].id))))
			close_block(writer, &writer->blocks.items[i]);
}

static void close_largest(struct store_writer *writer)
{
	for (;;) {
		size_t total = 0;
		struct open_block *largest = writer->blocks.items;
		VEC_EACH(block, &writer->blocks) {
			total += tree_memory(&block->tree);
			if (tree_memory(&block->tree) > tree_memory(&largest->tree))
				largest = block;
		}
		if (total <= MAX_TREE_MEMORY && writer->blocks.len < MAX_OPEN_BLOCKS)
			return;
		close_block(writer, largest);
	}
}

static struct open_block *block_for(struct store_writer *writer, const struct store_window *window)
{
	const char *type = window_type_name(window->profile);
	uint64_t period = window_span(window->profile).start_ns / period_of(writer, 0);
	struct buffer header = { 0 };
	header_encode(window->profile, &header);
	VEC_EACH(block, &writer->blocks) {
		if (strcmp(block->type, type) != 0)
			continue;
		if (block->period == period && block->nr_slices < MAX_WINDOWS_PER_BLOCK &&
		    block->bytes < writer->limits.bytes / MIN_BLOCKS &&
		    block->header.len == header.len &&
		    memcmp(block->header.data, header.data, header.len) == 0) {
			buffer_drop(&header);
			return block;
		}
		close_block(writer, block);
		break;
	}
	vec_push(&writer->blocks, { 0, must_strdup(type), header, period, .tree = tree_new() });
	return &writer->blocks.items[writer->blocks.len - 1];
}

static int64_t append(struct store_writer *writer, struct open_block *block,
		      const struct store_window *window)
{
	struct database *database = &writer->database;
	struct tree_mark mark = tree_mark(&block->tree);
	CLEANUP(slice_drop) struct slice slice = window_to_slice(window, &block->tree);
	CLEANUP(packed_slice_drop) struct packed_slice packed = slice_pack(&slice);
	packed_slice_add_parts(&packed, &block->tree, mark);
	size_t size = packed_slice_size(&packed);
	if (size > writer->limits.bytes)
		return -EFBIG;

	database_run(database, "BEGIN IMMEDIATE", NULL);
	if (!block->id)
		block->id = block_create(database, block->type, &block->header, 0, RANK_NEWEST);
	block_append(database, block->id, block->nr_slices++, &packed);
	block->bytes += size;
	bool fits = space_make_room(database, writer->limits.bytes, block->id);
	int err = database_finish(database, fits || database->err ? 0 : -EFBIG);
	return err ? err : (int64_t)size;
}

static int64_t try_to_write(struct store_writer *writer, const struct store_window *window)
{
	int err = connect_writer(writer);
	if (!err)
		err = space_trim_log(&writer->database, writer->limits.bytes);
	if (err)
		return err;
	struct open_block *block = block_for(writer, window);
	int64_t size = append(writer, block, window);
	/* Its tree now has parts that the file has not. */
	if (size < 0)
		close_block(writer, block);
	close_removed(writer);
	close_largest(writer);
	space_trim_log(&writer->database, writer->limits.bytes);
	return size;
}

int64_t store_write(struct store_writer *writer, const struct store_window *window,
		    struct buffer *problem)
{
	if (!window->profile->nr_types)
		return 0;
	int64_t size = try_to_write(writer, window);
	/* In a block of its own the window may fit, since the one before can then go. */
	if (size == -EFBIG || (size == -EBADMSG && replace_damaged(writer)))
		size = try_to_write(writer, window);
	if (size < 0)
		return database_explain(&writer->database, (int)size, problem);
	struct span span = window_span(window->profile);
	age_clock_advance(&writer->clock, span.start_ns, span.end_ns,
			  MIN(writer->limits.age_ns, HOUR));
	if (span.end_ns / MINUTE != writer->tidied_ns / MINUTE)
		writer->needs_tidying = true;
	return size;
}

static uint64_t ago(const struct store_writer *writer, uint64_t age_ns)
{
	uint64_t now = age_clock_now(&writer->clock);
	return now - MIN(now, age_ns);
}

static bool remove_expired(struct store_writer *writer)
{
	int64_t id =
		database_number(&writer->database, "SELECT id FROM blocks WHERE end_ns < ? LIMIT 1",
				PARAMETERS(NUMBER(ago(writer, writer->limits.age_ns))));
	if (id)
		block_remove(&writer->database, id);
	return id;
}

static bool coarsen_level(struct store_writer *writer, unsigned level)
{
	struct database *database = &writer->database;
	struct coarsening what = { level, ago(writer, levels[level].kept_ns),
				   period_of(writer, level + 1),
				   writer->limits.bytes / MIN_BLOCKS };
	if (coarsen(database, &what))
		return true;
	/* On a busy host, windows would crowd out all else long before they are old. */
	int64_t bytes = database_number(database, "SELECT total(bytes) FROM blocks WHERE level = ?",
					PARAMETERS(NUMBER(level)));
	if (level || (uint64_t)bytes <= writer->limits.bytes / 2)
		return false;
	what.before_ns = INT64_MAX;
	return coarsen(database, &what);
}

static int try_to_tidy(struct store_writer *writer)
{
	struct database *database = &writer->database;
	int err = connect_writer(writer);
	if (!err)
		err = space_trim_log(database, writer->limits.bytes);
	if (err)
		return err;
	database_run(database, "BEGIN IMMEDIATE", NULL);
	bool has_worked = remove_expired(writer);
	for (unsigned level = 0; !has_worked && level + 1 < NR_LEVELS; level++)
		has_worked = coarsen_level(writer, level);
	age_clock_save(&writer->clock, database);
	space_make_room(database, writer->limits.bytes, 0);
	err = database_finish(database, 0);
	close_removed(writer);
	space_trim_log(database, writer->limits.bytes);
	if (has_worked)
		give_back_free_pages();
	return err ? err : has_worked;
}

int store_tidy(struct store_writer *writer, struct buffer *problem)
{
	if (!writer->needs_tidying)
		return 0;
	int result = try_to_tidy(writer);
	if (result == -EBADMSG && replace_damaged(writer))
		result = try_to_tidy(writer);
	writer->needs_tidying = result > 0;
	writer->tidied_ns = writer->clock.wall_ns;
	return result < 0 ? database_explain(&writer->database, result, problem) : result;
}
