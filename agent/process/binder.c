#include "process/binder.h"

#include <elf.h>
#include <string.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/root.h"
#include "base/workers.h"
#include "process/file_watches.h"
#include "process/mapped_file.h"

#define HANG_TIME (3 * SECOND)
#define RETRY_INTERVAL (30 * SECOND)
/* Samples that wait ask at least every second, unless the agent itself was stopped or starved. */
#define LONGEST_PAUSE (2 * SECOND)

struct binder {
	struct library *library;
	struct workers *openers;
	struct file_watches *watches;
	struct watch on_progress;
	uint64_t asked_ns, waiting_from_ns;
	bool warned_of_access;
};

/* Finds a file; then, only if the library does not know it, opens it for reading. */
struct look {
	struct job job;
	struct binder *binder;
	struct region *region;
	struct file_search search;
	struct found_file found;
	struct watch_order watch;
	uint64_t started_ns, mapped_wall_ns;
	int fd, err;
	bool is_jit_memory;
	char path[];
};

int binder_new(struct loop *loop, struct library *library, struct watch on_progress,
	       struct binder **ret)
{
	static const struct workers_options openers = {
		.name = "wick-open",
		.max_threads = 8,
		.max_queued = 256,
		.stall_ns = 50 * MILLISECOND,
		.hang_ns = HANG_TIME,
	};
	CLEANUP(memory_drop) struct binder *binder = NEW(struct binder);
	*binder = (struct binder){ .library = library, .on_progress = on_progress };
	int err = workers_new(loop, &openers, &binder->openers);
	if (err)
		return err;
	binder->watches = file_watches_new();
	*ret = MOVE(binder);
	return 0;
}

void binder_free(struct binder *binder)
{
	if (!binder)
		return;
	workers_free(binder->openers);
	file_watches_free(binder->watches);
	free(binder);
}

static void bind_region(struct region *region, struct binary *binary)
{
	region->binding = REGION_BOUND;
	binary_release(region->binary);
	region->binary = binary_share(binary);
}

/* A file that changed after it was mapped may no longer hold the code that ran. */
static bool last_look_serves(const struct region *region, uint32_t mount_ns)
{
	const struct code_file *file = region->file;
	if (!file->binary || file->mount_ns != mount_ns || file->opened_ns < region->seen_ns)
		return false;
	return file->changed_ns <= clock_to_wall_ns(region->seen_ns) ||
	       file->changed_ns > clock_wall_ns();
}

static bool bind_by_watch(struct binder *binder, struct region *region, uint32_t mount_ns)
{
	const struct file_stamp *stamp =
		file_watches_vouch(binder->watches, region->file->key, mount_ns, region->seen_ns);
	struct binary *binary = stamp ? library_find(binder->library, stamp) : NULL;
	if (!binary)
		return false;
	bind_region(region, binary);
	binary_release(binary);
	return true;
}

static void give_up(struct binder *binder, struct region *region, int err)
{
	struct code_file *file = region->file;
	region->binding = REGION_UNAVAILABLE;
	region->retry_ns = clock_now_ns() + (err == -ETIMEDOUT ? SECOND : RETRY_INTERVAL);
	if (file->warned)
		return;
	file->warned = true;
	if (err == -ETIMEDOUT) {
		log_warning("%s is on a filesystem that does not answer; its frames have no names",
			    file->path);
	} else if ((err == -EACCES || err == -EPERM) && !binder->warned_of_access) {
		binder->warned_of_access = true;
		log_warning(
			"may not open %s, so it and others like it have no names; give wick CAP_SYS_PTRACE, CAP_DAC_READ_SEARCH and CAP_CHECKPOINT_RESTORE",
			file->path);
	} else {
		log_debug("cannot open %s as it was mapped: %s", file->path, strerror(-err));
	}
}

/* Takes the reference to @binary. */
static void record_look(const struct look *look, struct binary *binary)
{
	struct region *region = look->region;
	struct code_file *file = region->file;
	binary_release(file->binary);
	file->binary = binary;
	file->opened_ns = look->started_ns;
	file->changed_ns = look->found.stamp.changed_ns;
	file->mount_ns = look->search.mount_ns;
	file->root_task = look->search.root_task;
	if (look->found.through_mapping || last_look_serves(region, file->mount_ns))
		bind_region(region, binary);
	else
		give_up(look->binder, region, -ESTALE);
}

static void end_look(struct look *look, bool cancelled)
{
	struct watch on_progress = look->binder->on_progress;
	look->region->file->opening_ns = 0;
	region_release(look->region);
	fd_drop(&look->found.path_fd);
	fd_drop(&look->fd);
	free(look);
	if (!cancelled)
		on_progress.fire(on_progress.context);
}

/* A JIT that never has memory both writable and executable maps a nameless file twice. */
static bool is_jit_memory(int fd)
{
	struct stat info;
	char magic[SELFMAG];
	return !fstat(fd, &info) && info.st_nlink == 0 && pread(fd, magic, SELFMAG, 0) == SELFMAG &&
	       memcmp(magic, ELFMAG, SELFMAG) != 0;
}

static void open_file(struct job *job)
{
	struct look *look = CONTAINER_OF(job, struct look, job);
	look->fd = root_reopen(look->found.path_fd);
	look->err = MIN(look->fd, 0);
	look->is_jit_memory = !look->err && is_jit_memory(look->fd);
	fd_drop(&look->found.path_fd);
}

static void file_opened(struct job *job, bool cancelled)
{
	struct look *look = CONTAINER_OF(job, struct look, job);
	if (!cancelled && look->err) {
		give_up(look->binder, look->region, look->err);
	} else if (look->is_jit_memory) {
		look->region->file->source = SOURCE_ANONYMOUS;
	} else if (!cancelled) {
		const struct file_search *search = &look->search;
		struct file_origin origin = { look->path, search->mount_ns,
					      look->found.through_mapping ? search->thread
									  : search->root_task };
		struct binary *binary = library_add(look->binder->library, fd_move(&look->fd),
						    &look->found.stamp, &origin);
		look->region->brought_file = true;
		if (binary)
			record_look(look, binary);
		else
			cancelled = true; /* The library reports progress when it has room again. */
	}
	end_look(look, cancelled);
}

static void find_file(struct job *job)
{
	struct look *look = CONTAINER_OF(job, struct look, job);
	look->started_ns = clock_now_ns();
	look->err = mapped_file_find(&look->search, &look->found);
	/* What was found may serve this region and yet be no later one's file. */
	const struct found_file *found = &look->found;
	if (!look->err && found->has_mapped_inode &&
	    found->stamp.changed_ns <= look->mapped_wall_ns)
		watch_order_fill(&look->watch, found->path_fd, &found->stamp);
}

static void file_found(struct job *job, bool cancelled)
{
	struct look *look = CONTAINER_OF(job, struct look, job);
	struct binder *binder = look->binder;
	if (!cancelled && look->err) {
		give_up(binder, look->region, look->err);
	} else if (!cancelled) {
		file_watches_accept(binder->watches, &look->watch,
				    &(struct sighting){ look->region->file->key,
							look->search.mount_ns, look->found.stamp });
		struct binary *binary = library_find(binder->library, &look->found.stamp);
		look->job = (struct job){ open_file, file_opened, job->lane };
		if (binary)
			record_look(look, binary);
		else if (!workers_submit(binder->openers, &look->job))
			return;
	}
	end_look(look, cancelled);
}

/* Whether something has taken too long since @since_ns, counting only time in which we ran. */
static bool is_overdue(struct binder *binder, uint64_t since_ns)
{
	uint64_t now = clock_now_ns();
	if (now - binder->asked_ns > LONGEST_PAUSE)
		binder->waiting_from_ns = now;
	binder->asked_ns = now;
	return now - MAX(since_ns, binder->waiting_from_ns) > HANG_TIME;
}

static void start_look(struct binder *binder, struct region *region,
		       const struct file_access *access)
{
	struct code_file *file = region->file;
	size_t path_size = strlen(file->path) + 1;
	struct look *look = must_calloc(1, sizeof(*look) + path_size);
	*look = (struct look){
		.job = { find_file, file_found, file->device },
		.binder = binder,
		.region = region_share(region),
		.search = {
			.mapping = { region->start, region->end, region->offset, file->device,
				     file->inode, .path = look->path },
			.thread = access->thread,
			.pid = access->process->pid,
			.parent = access->process->parent,
			.root_task = file->root_task,
			.mount_ns = access->mount_ns,
		},
		.found.path_fd = -1,
		.mapped_wall_ns = clock_to_wall_ns(region->seen_ns),
		.fd = -1,
	};
	memcpy(look->path, file->path, path_size);
	file->opening_ns = clock_now_ns();
	/* What was mapped before we came may never be again. */
	if (region->since_ns)
		look->watch = file_watches_order(binder->watches, file->opening_ns);
	int err = workers_submit(binder->openers, &look->job);
	if (err == -ETIMEDOUT && is_overdue(binder, 0))
		give_up(binder, region, err);
	if (err)
		end_look(look, true);
}

/* The binary may have failed for a passing reason, such as a limit on processes. */
static void retry_if_due(struct binder *binder, struct region *region,
			 const struct file_access *access)
{
	if (region->file->opening_ns || !binary_claim_retry(region->binary))
		return;
	if (region->file->source == SOURCE_VDSO)
		binary_release(library_vdso(binder->library));
	else
		start_look(binder, region, access);
}

int binder_prepare(struct binder *binder, struct region *region, const struct file_access *access)
{
	if (region->binding == REGION_UNAVAILABLE && clock_now_ns() > region->retry_ns)
		region->binding = REGION_UNBOUND;
	if (region->binding == REGION_UNBOUND) {
		if (region->file->source == SOURCE_ANONYMOUS) {
			region->binding = REGION_BOUND;
		} else if (region->file->source == SOURCE_VDSO) {
			region->binding = REGION_BOUND;
			region->binary = library_vdso(binder->library);
		} else if (last_look_serves(region, access->mount_ns)) {
			bind_region(region, region->file->binary);
		} else if (!region->file->opening_ns) {
			if (!bind_by_watch(binder, region, access->mount_ns))
				start_look(binder, region, access);
		} else if (is_overdue(binder, region->file->opening_ns)) {
			give_up(binder, region, -ETIMEDOUT);
		}
	}
	if (region->binding != REGION_BOUND)
		return region->binding == REGION_UNBOUND ? -EAGAIN : -ENOENT;
	if (region->binary)
		binary_note_origin(region->binary,
				   &(struct file_origin){ region->file->path, access->mount_ns,
							  access->thread });
	enum binary_state state = region->binary ? binary_state(region->binary) : BINARY_READY;
	if (state == BINARY_FAILED)
		retry_if_due(binder, region, access);
	if (state == BINARY_PENDING)
		return -EAGAIN;
	return state == BINARY_READY ? 0 : -ENOENT;
}
