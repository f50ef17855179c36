#include "export/history_import.h"

#include <ctype.h>
#include <fcntl.h>
#include <inttypes.h>

#include "base/log.h"
#include "base/text.h"
#include "export/shelf.h"
#include "profile/copy.h"
#include "profile/load.h"

/* A name is the time, the service and the ending. In the time's shape, 0 stands for any digit. */
#define TIME_SHAPE "00000000T000000.000Z-"
#define TIME_LEN (sizeof(TIME_SHAPE) - 1)
#define ENDING ".pb.gz"
/* About how many files one step takes, so that memory does not grow with the folder. */
#define BATCH 512

struct name {
	char text[112];
	bool is_stored;
};

struct history_import {
	char *path;
	int dir_fd;
	struct name done;	/* Files up to this one's time have been dealt with. */
	VEC(struct name) batch; /* Whole windows: all the files of a time, or none. */
	bool is_cut;		/* Then later files than the batch's last are left for later. */
	struct name last;
	uint64_t nr_imported;
};

struct history_import *history_import_new(const char *data_dir)
{
	CLEANUP(memory_drop) char *path = must_format("%s/profiles", data_dir);
	int dir_fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	if (dir_fd < 0)
		return NULL;
	struct history_import *import = NEW(struct history_import);
	*import = (struct history_import){ MOVE(path), dir_fd };
	return import;
}

void history_import_free(struct history_import *import)
{
	if (!import)
		return;
	fd_drop(&import->dir_fd);
	vec_free(&import->batch);
	free(import->path);
	free(import);
}

static bool is_ours(const char *name)
{
	for (size_t i = 0; TIME_SHAPE[i]; i++)
		if (TIME_SHAPE[i] == '0' ? !isdigit((unsigned char)name[i])
					 : name[i] != TIME_SHAPE[i])
			return false;
	return strlen(name) < sizeof((struct name){ 0 }.text) && text_ends_with(name, ENDING);
}

static int compare_times(const void *a, const void *b)
{
	return strncmp(a, b, TIME_LEN);
}

static void keep_oldest(struct history_import *import)
{
	vec_sort(&import->batch, compare_times);
	for (size_t i = BATCH; i < import->batch.len; i++) {
		if (compare_times(&import->batch.items[i - 1], &import->batch.items[i]) == 0)
			continue;
		import->last = import->batch.items[i - 1];
		import->is_cut = true;
		import->batch.len = i;
	}
}

static void note_file(void *context, const char *text)
{
	struct history_import *import = context;
	if (!is_ours(text) || compare_times(text, &import->done) <= 0 ||
	    (import->is_cut && compare_times(text, &import->last) > 0))
		return;
	struct name name = { 0 };
	(void)snprintf(name.text, sizeof(name.text), "%s", text);
	vec_push(&import->batch, name);
	if (import->batch.len % (4 * BATCH) == 0)
		keep_oldest(import);
}

static bool is_same_window(const struct profile *a, const struct profile *b)
{
	if (a->time_ns != b->time_ns || a->nr_types != b->nr_types)
		return false;
	for (unsigned i = 0; i < a->nr_types; i++)
		if (profile_find_type(b, profile_sample_type(a, i)) != (int)i)
			return false;
	return true;
}

/* The services' files of one time and type, as the one window that they were. */
struct window_files {
	struct profile *profile;
	VEC(struct name *) names;
};

struct windows {
	struct window_files *items;
	size_t len, cap;
};

static void windows_drop(struct windows *windows)
{
	VEC_EACH(window, windows) {
		profile_free(window->profile);
		vec_free(&window->names);
	}
	vec_free(windows);
}

static void join_file(const struct history_import *import, struct name *name,
		      struct windows *windows)
{
	CLEANUP(memory_drop) char *path = must_format("%s/%s", import->path, name->text);
	CLEANUP(profile_drop) struct profile *part = NULL;
	if (!shelf_room_of(import->dir_fd, name->text) || profile_load(path, &part))
		return;
	VEC_EACH(window, windows) {
		if (!is_same_window(window->profile, part))
			continue;
		CLEANUP(copier_drop) struct copier *copier = copier_new(part);
		copier_set_target(copier, window->profile);
		for (uint32_t id = 0; id < profile_nr_samples(part); id++)
			copy_sample(copier, id);
		vec_push(&window->names, name);
		return;
	}
	struct window_files window = { MOVE(part) };
	vec_push(&window.names, name);
	vec_push(windows, window);
}

static int import_time(struct history_import *import, struct name *names, size_t len,
		       struct store_writer *writer, struct buffer *problem)
{
	CLEANUP(windows_drop) struct windows windows = { 0 };
	for (size_t i = 0; i < len; i++)
		join_file(import, &names[i], &windows);
	VEC_EACH(window, &windows) {
		int64_t size = store_write(
			writer, &(struct store_window){ window->profile, .is_imported = true },
			problem);
		if (size == -EFBIG) {
			log_warning("%s stays in %s: %s", window->names.items[0]->text,
				    import->path, problem->data);
			buffer_truncate(problem, 0);
			continue;
		}
		if (size < 0)
			return (int)size;
		VEC_EACH(name, &window->names)
			(*name)->is_stored = true;
	}
	return 0;
}

int history_import_step(struct history_import *import, struct store_writer *writer,
			struct buffer *problem)
{
	import->batch.len = 0;
	import->is_cut = false;
	shelf_scan(import->dir_fd, note_file, import);
	keep_oldest(import);
	struct name *names = import->batch.items;
	size_t first = 0;
	int err = 0;
	for (size_t end = 0; !err && first < import->batch.len; first = err ? first : end) {
		while (end < import->batch.len && compare_times(&names[first], &names[end]) == 0)
			end++;
		err = import_time(import, names + first, end - first, writer, problem);
	}
	/* Also after a failure: on a full disk, removing what is stored makes room for the rest. */
	CLEANUP(buffer_drop) struct buffer second_problem = { 0 };
	int sync_err = first ? store_sync(writer, err ? &second_problem : problem) : 0;
	if (sync_err)
		return err ? err : sync_err;
	for (size_t i = 0; i < first; i++) {
		import->nr_imported += names[i].is_stored;
		if (names[i].is_stored && unlinkat(import->dir_fd, names[i].text, 0) &&
		    errno != ENOENT)
			log_warning(
				"cannot remove %s/%s: %m; remove it, or it will be imported again",
				import->path, names[i].text);
		import->done = names[i];
	}
	if (err || import->is_cut)
		return err ? err : 1;
	if (import->nr_imported)
		log_info("moved %" PRIu64 " files from %s into the history", import->nr_imported,
			 import->path);
	rmdir(import->path);
	return 0;
}
