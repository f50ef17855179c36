#include "export/spool.h"

#include <inttypes.h>
#include <string.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/log.h"
#include "base/units.h"
#include "base/vec.h"
#include "export/shelf.h"

/*
 * A setback is a failure of a push that had failed before, with a delivery in between, so an outage
 * gives none, however long it lasts. Unless it was throttled it is a strike too, and a profile that
 * the server chokes on is let go.
 */
#define MAX_STRIKES 20

struct entry {
	struct push_key key;
	struct push *unsaved; /* NULL once it is on disk. */
	uint32_t failed_turn; /* Zero if never. */
	uint32_t blocks : 20, setbacks : 5, strikes : 5, lent : 1, gone : 1;
};

struct spool {
	struct spool_options options;
	struct tally *tally;
	int dir_fd;
	VEC(struct entry) entries; /* Oldest first. */
	size_t nr_lent;
	uint32_t turn, delivered_turn;
};

#define BLOCK shelf_room_for(1)

static int compare_entries(const void *a, const void *b)
{
	return COMPARE(((const struct entry *)a)->key.time_ns,
		       ((const struct entry *)b)->key.time_ns);
}

static uint64_t room_of(const struct entry *entry)
{
	return entry->blocks * BLOCK;
}

static void count_on_disk(struct spool *spool, const struct entry *entry)
{
	spool->tally->disk_bytes += room_of(entry);
	spool->tally->disk_files++;
}

static void adopt_file(void *context, const char *name)
{
	struct spool *spool = context;
	struct entry entry = { 0 };
	if (!push_parse_file_name(name, &entry.key))
		return;
	entry.blocks = MIN(shelf_room_of(spool->dir_fd, name), GIB) / BLOCK;
	if (!entry.blocks)
		return;
	vec_push(&spool->entries, entry);
	count_on_disk(spool, &entry);
}

static void forget_unsaved(struct spool *spool, struct entry *entry)
{
	spool->tally->unsaved_bytes -= room_of(entry);
	push_drop(entry->unsaved);
	free(MOVE(entry->unsaved));
}

/* The entry keeps its place until sweep(). */
static void discard(struct spool *spool, struct entry *entry)
{
	entry->gone = true;
	if (entry->unsaved) {
		forget_unsaved(spool, entry);
		return;
	}
	struct push_name name = push_file_name(entry->key);
	if (unlinkat(spool->dir_fd, name.text, 0) && errno != ENOENT)
		log_warning("cannot remove %s/%s: %m; remove it, or the next start sends it again",
			    spool->options.path, name.text);
	spool->tally->disk_bytes -= room_of(entry);
	spool->tally->disk_files--;
}

static uint64_t lose(struct spool *spool, struct entry *entry, enum fate fate)
{
	spool->tally->samples[fate] += entry->key.samples;
	discard(spool, entry);
	return entry->key.samples;
}

/* Closes the gaps from @first on. */
static void sweep(struct spool *spool, struct entry *first)
{
	struct entry *kept = first, *end = spool->entries.items + spool->entries.len;
	for (const struct entry *entry = first; entry < end; entry++)
		if (!entry->gone)
			*kept++ = *entry;
	spool->entries.len -= end - kept;
	if (!spool->entries.len)
		vec_free(&spool->entries);
}

/* Once past its cap, the disk or the memory is cleared a little further, so that this is rare. */
static void make_room(struct spool *spool, bool in_memory)
{
	const _Atomic uint64_t *used =
		in_memory ? &spool->tally->unsaved_bytes : &spool->tally->disk_bytes;
	uint64_t cap = in_memory ? spool->options.memory_bytes : spool->options.disk_bytes;
	if (*used <= cap)
		return;
	uint64_t lost = 0;
	VEC_EACH(entry, &spool->entries) {
		if (*used <= cap - cap / 64)
			break;
		if (!entry->lent && (entry->unsaved != NULL) == in_memory)
			lost += lose(spool, entry, in_memory ? FATE_QUEUE_FULL : FATE_SPOOL_FULL);
	}
	sweep(spool, spool->entries.items);
	log_warning("%s: dropped the oldest %" PRIu64 " samples to stay within %s; raise %s",
		    spool->options.name, lost, format_size(cap).text,
		    in_memory ? "--queue-size" : "--spool-size");
}

void spool_expire(struct spool *spool)
{
	uint64_t now = clock_wall_ns(), lost = 0;
	bool found = false;
	VEC_EACH(entry, &spool->entries) {
		if (entry->key.time_ns + spool->options.max_age_ns > now)
			break;
		if (!entry->lent) {
			lost += lose(spool, entry, FATE_EXPIRED);
			found = true;
		}
	}
	if (!found)
		return;
	sweep(spool, spool->entries.items);
	log_warning("%s: dropped %" PRIu64 " samples that waited for more than %s (--spool-age)",
		    spool->options.name, lost, format_duration(spool->options.max_age_ns).text);
}

/* The folder is made when first needed, and again if someone has removed it. */
static int open_folder(struct spool *spool)
{
	if (spool->dir_fd >= 0 && !shelf_is_gone(spool->dir_fd))
		return 0;
	fd_drop(&spool->dir_fd);
	spool->dir_fd = shelf_open(spool->options.path);
	return MIN(spool->dir_fd, 0);
}

struct spool *spool_new(const struct spool_options *options, struct tally *tally)
{
	struct spool *spool = NEW(struct spool);
	*spool = (struct spool){ *options, tally, -1 };
	if (!options->path || access(options->path, F_OK) || open_folder(spool))
		return spool;
	shelf_scan(spool->dir_fd, adopt_file, spool);
	vec_sort(&spool->entries, compare_entries);
	spool_expire(spool);
	make_room(spool, false);
	if (spool->entries.len)
		log_info("%s: %zu pushes wait in the spool", options->name, spool->entries.len);
	return spool;
}

static bool save(struct spool *spool, struct entry *entry)
{
	if (!spool->options.path)
		return false;
	int err = open_folder(spool);
	if (!err)
		err = push_save(spool->dir_fd, entry->unsaved);
	if (err) {
		CLEANUP(memory_drop)
		char *problem =
			must_format("cannot write to %s: %s", spool->options.path, strerror(-err));
		if (!tally_note(spool->tally, &spool->tally->spool, problem))
			log_warning("%s: %s; pushes wait in memory until there is room or access",
				    spool->options.name, problem);
		return false;
	}
	forget_unsaved(spool, entry);
	count_on_disk(spool, entry);
	return true;
}

/* The newest first, in case there is room for only some. */
static void save_unsaved(struct spool *spool)
{
	for (size_t i = spool->entries.len; i-- && spool->tally->unsaved_bytes;)
		if (spool->entries.items[i].unsaved && !save(spool, &spool->entries.items[i]))
			break;
	if (!spool->tally->unsaved_bytes)
		tally_note(spool->tally, &spool->tally->spool, NULL);
	make_room(spool, false);
}

void spool_free(struct spool *spool)
{
	if (!spool)
		return;
	save_unsaved(spool);
	uint64_t lost = 0;
	VEC_EACH(entry, &spool->entries)
		if (entry->unsaved)
			lost += lose(spool, entry, FATE_UNWRITABLE);
	if (lost)
		log_error("%s: %" PRIu64 " samples were neither delivered nor spooled; "
			  "give the spool room under --data-dir",
			  spool->options.name, lost);
	if (spool->tally->disk_files)
		log_info("%s: %" PRIu64 " pushes stay in %s for the next start",
			 spool->options.name, (uint64_t)spool->tally->disk_files,
			 spool->options.path);
	fd_drop(&spool->dir_fd);
	vec_free(&spool->entries);
	free(spool);
}

void spool_add(struct spool *spool, struct push *push, bool failed)
{
	struct entry entry = { push->key, must_copy(push, sizeof(*push)),
			       failed ? ++spool->turn : 0,
			       shelf_room_for(push_file_size(push)) / BLOCK };
	push->message = (struct buffer){ 0 };
	spool->tally->unsaved_bytes += room_of(&entry);
	vec_push(&spool->entries, entry);
	struct entry *place = &spool->entries.items[spool->entries.len - 1];
	for (; place > spool->entries.items && compare_entries(place - 1, &entry) > 0; place--)
		place[0] = place[-1];
	*place = entry;
	save_unsaved(spool);
	make_room(spool, true);
}

bool spool_is_empty(const struct spool *spool)
{
	return spool->entries.len == spool->nr_lent;
}

/* Lower goes first. Those that failed since the last delivery take turns. */
static uint64_t rank_of(const struct spool *spool, const struct entry *entry)
{
	if (entry->lent)
		return UINT64_MAX;
	if (entry->failed_turn > spool->delivered_turn)
		return (uint64_t)entry->failed_turn + MAX_STRIKES;
	return entry->setbacks;
}

static struct entry *choose(const struct spool *spool)
{
	struct entry *best = &spool->entries.items[spool->entries.len - 1];
	for (struct entry *entry = best; entry > spool->entries.items && rank_of(spool, best);)
		if (rank_of(spool, --entry) < rank_of(spool, best))
			best = entry;
	return best;
}

static int read_entry(const struct spool *spool, const struct entry *entry, struct push *ret)
{
	if (!entry->unsaved)
		return push_load(spool->dir_fd, entry->key, ret);
	*ret = *entry->unsaved;
	ret->message = (struct buffer){ 0 };
	buffer_append(&ret->message, entry->unsaved->message.data, entry->unsaved->message.len);
	return 0;
}

bool spool_lend(struct spool *spool, struct push *ret)
{
	while (!spool_is_empty(spool)) {
		struct entry *entry = choose(spool);
		int err = read_entry(spool, entry, ret);
		entry->lent = !err;
		spool->nr_lent += !err;
		/* Running out of descriptors or memory says nothing about the file. */
		if (!err || err == -EMFILE || err == -ENFILE || err == -ENOMEM)
			return !err;
		log_warning("%s: dropped %s/%s with %" PRIu32 " samples: %s", spool->options.name,
			    spool->options.path, push_file_name(entry->key).text,
			    entry->key.samples,
			    err == -EBADMSG ? "the file is damaged" : strerror(-err));
		lose(spool, entry, FATE_DAMAGED);
		sweep(spool, entry);
	}
	return false;
}

void spool_settle(struct spool *spool, struct push_key key, enum push_result result)
{
	struct entry *entry = &spool->entries.items[spool->entries.len - 1];
	while (!entry->lent || memcmp(&entry->key, &key, sizeof(key)) != 0)
		entry--;
	entry->lent = false;
	spool->nr_lent--;
	if (entry->failed_turn && entry->failed_turn <= spool->delivered_turn) {
		entry->setbacks = MIN(entry->setbacks + 1, MAX_STRIKES);
		entry->strikes += result != PUSH_THROTTLED;
	}
	entry->failed_turn = ++spool->turn;
	if (push_is_done(result))
		discard(spool, entry);
	else if (entry->strikes >= MAX_STRIKES)
		log_warning("%s: gave up on %" PRIu64
			    " samples that failed %d times while others passed",
			    spool->options.name, lose(spool, entry, FATE_REJECTED), MAX_STRIKES);
	sweep(spool, entry);
	if (!spool->tally->unsaved_bytes)
		tally_note(spool->tally, &spool->tally->spool, NULL);
}

void spool_note_delivery(struct spool *spool)
{
	spool->delivered_turn = spool->turn;
}
