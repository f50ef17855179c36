#include "export/history.h"

#include <ctype.h>
#include <inttypes.h>
#include <string.h>
#include <time.h>
#include <xxhash.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/log.h"
#include "base/text.h"
#include "base/units.h"
#include "export/shelf.h"
#include "profile/pprof.h"

/* A name is the time, the service and the ending. In the time's shape, 0 stands for any digit. */
#define TIME_SHAPE "00000000T000000.000Z-"
#define ENDING ".pb.gz"
#define MAX_SERVICE 64
/* How many of the oldest names one scan remembers, so that memory does not grow with the folder. */
#define REMEMBERED 1024

struct name {
	char text[112];
};

struct history {
	const struct export_options *options;
	char *path;
	int dir_fd;
	struct tally *tally;
	VEC(struct name) oldest; /* The very oldest last. */
};

static struct name name_for(const struct part *part)
{
	char service[MAX_SERVICE + 1], date[16], mark[10] = "";
	(void)snprintf(service, sizeof(service), "%s", part->service);
	for (char *at = service; *at; at++)
		if (!isalnum((unsigned char)*at) && !strchr("-_.", *at))
			*at = '_';
	/* Names that had to change must still differ. */
	if (strcmp(service, part->service) != 0)
		(void)snprintf(mark, sizeof(mark), "+%08" PRIx32,
			       (uint32_t)XXH3_64bits(part->service, strlen(part->service)));
	uint64_t time_ns = part->profile->time_ns;
	time_t seconds = (time_t)(time_ns / SECOND);
	(void)strftime(date, sizeof(date), "%Y%m%dT%H%M%S", gmtime_r(&seconds, &(struct tm){ 0 }));
	struct name name;
	(void)snprintf(name.text, sizeof(name.text), "%s.%03uZ-%s%s" ENDING, date,
		       (unsigned)(time_ns % SECOND / MILLISECOND), service, mark);
	return name;
}

static bool is_ours(const char *name)
{
	for (size_t i = 0; TIME_SHAPE[i]; i++)
		if (TIME_SHAPE[i] == '0' ? !isdigit((unsigned char)name[i])
					 : name[i] != TIME_SHAPE[i])
			return false;
	return strlen(name) < sizeof(struct name) && text_ends_with(name, ENDING);
}

static int compare_newest_first(const void *a, const void *b)
{
	return strcmp(((const struct name *)b)->text, ((const struct name *)a)->text);
}

static void keep_oldest(struct history *history)
{
	vec_sort(&history->oldest, compare_newest_first);
	size_t len = history->oldest.len;
	if (len <= REMEMBERED)
		return;
	memmove(history->oldest.items, history->oldest.items + len - REMEMBERED,
		REMEMBERED * sizeof(struct name));
	history->oldest.len = REMEMBERED;
}

static void count_file(void *context, const char *text)
{
	struct history *history = context;
	uint64_t room = is_ours(text) ? shelf_room_of(history->dir_fd, text) : 0;
	if (!room)
		return;
	history->tally->disk_bytes += room;
	history->tally->disk_files++;
	struct name name;
	(void)snprintf(name.text, sizeof(name.text), "%s", text);
	vec_push(&history->oldest, name);
	if (history->oldest.len == 2 * REMEMBERED)
		keep_oldest(history);
}

/* Also corrects the totals for files that someone else has removed. */
static void survey(struct history *history)
{
	history->tally->disk_bytes = history->tally->disk_files = history->oldest.len = 0;
	shelf_scan(history->dir_fd, count_file, history);
	keep_oldest(history);
}

static int make_room(struct history *history, uint64_t wanted)
{
	struct tally *tally = history->tally;
	while (tally->disk_bytes && tally->disk_bytes + wanted > history->options->history_bytes) {
		const char *name = history->oldest.len
					   ? history->oldest.items[--history->oldest.len].text
					   : NULL;
		uint64_t room = name ? shelf_room_of(history->dir_fd, name) : 0;
		if (!room || room > tally->disk_bytes) {
			survey(history);
			continue;
		}
		if (unlinkat(history->dir_fd, name, 0))
			return -errno;
		tally->disk_bytes -= room;
		tally->disk_files--;
	}
	return 0;
}

/* Opens the folder again if someone has removed it. */
static int open_folder(struct history *history)
{
	if (history->dir_fd >= 0 && !shelf_is_gone(history->dir_fd))
		return 0;
	fd_drop(&history->dir_fd);
	history->dir_fd = shelf_open(history->path);
	if (history->dir_fd < 0)
		return history->dir_fd;
	survey(history);
	return 0;
}

static int save(struct history *history, const struct part *part)
{
	CLEANUP(buffer_drop) struct buffer pprof = { 0 };
	pprof_encode_gzipped(part->profile, &pprof);
	uint64_t room = shelf_room_for(pprof.len);
	int err = room > history->options->history_bytes ? -EFBIG : open_folder(history);
	if (!err)
		err = make_room(history, room);
	if (!err)
		err = file_replace(history->dir_fd, name_for(part).text, 0640, pprof.data,
				   pprof.len);
	if (err)
		return err;
	history->tally->disk_bytes += room;
	history->tally->disk_files++;
	tally_delivery(history->tally, part->samples, pprof.len);
	return 0;
}

static void take_part(void *context, const struct part *part)
{
	struct history *history = context;
	struct tally *tally = history->tally;
	int err = save(history, part);
	tally->pushes[err ? PUSH_FAILED : PUSH_DELIVERED]++;
	if (!err) {
		if (tally_note(tally, &tally->delivery, NULL) >= FAILURES_OF_AN_OUTAGE)
			log_info("writing to %s again", history->path);
		return;
	}
	tally->samples[FATE_UNWRITABLE] += part->samples;
	CLEANUP(memory_drop)
	char *problem = must_format("cannot write to %s: %s; %s", history->path, strerror(-err),
				    err == -EFBIG ? "raise --history-size"
						  : "make room there, or give another --data-dir");
	if (!tally_note(tally, &tally->delivery, problem))
		log_warning("profiles are being lost: %s", problem);
}

static void take_window(void *context, const struct profile *window)
{
	struct history *history = context;
	split_into_services(window, &history->options->labels, take_part, history);
}

static void adopt_successor(struct outlet *outlet, struct history *history)
{
	const struct history *successor = outlet_successor(outlet);
	if (!successor)
		return;
	history->options = successor->options;
	outlet_note_adoption(outlet);
}

static void run(struct outlet *outlet, void *context)
{
	struct history *history = context;
	history->tally = outlet_tally(outlet);
	if (!open_folder(history))
		make_room(history, 0);
	while (outlet_drain(outlet, take_window, history) == UINT64_MAX) {
		adopt_successor(outlet, history);
		outlet_wait(outlet);
		adopt_successor(outlet, history);
	}
}

static void history_free(void *context)
{
	struct history *history = context;
	fd_drop(&history->dir_fd);
	vec_free(&history->oldest);
	free(history->path);
	free(history);
}

struct outlet_options history_prepare(const struct export_options *options)
{
	struct history *history = NEW(struct history);
	*history = (struct history){ options, must_format("%s/profiles", options->data_dir), -1 };
	struct outlet_options outlet = { HISTORY_NAME, options->queue_bytes, run, history_free,
					 history };
	(void)snprintf(outlet.description, sizeof(outlet.description),
		       "keeping up to %s of profiles in %s",
		       format_size(options->history_bytes).text, history->path);
	return outlet;
}
