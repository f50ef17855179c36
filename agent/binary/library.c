#include "binary/library.h"

#include <elf.h>
#include <string.h>
#include <sys/auxv.h>

#include "base/file.h"
#include "base/log.h"
#include "base/root.h"
#include "binary/errand.h"
#include "binary/kernel/kernel.h"
#include "binary/naming/debuginfod.h"
#include "binary/naming/naming.h"

#define MAX_WAITING_FILES 256
#define MAX_WAITING_PER_FILESYSTEM 128
/* Of the binaries that nobody holds, so many stay, in case their programs run again. */
#define MAX_IDLE_BINARIES 256
#define MAX_IDLE_MEMORY (8 * MIB)
#define LONGEST_RETRY_WAIT HOUR

struct indexing {
	struct errand errand;
	struct foreign_file file;
	bool is_vdso;
	struct cached_index *index;
};

struct file_stamp file_stamp_of(const struct stat *info)
{
	return (struct file_stamp){ info->st_dev, info->st_ino, info->st_size,
				    info->st_ctim.tv_sec * SECOND + info->st_ctim.tv_nsec };
}

int library_new(struct loop *loop, const struct library_options *options, struct watch on_progress,
		struct library **ret)
{
	CLEANUP(memory_drop) struct library *library = NEW(struct library);
	library->loop = loop;
	library->on_progress = on_progress;
	library->demangling = options->demangling;
	library->binaries = HASHMAP_OF(struct file_stamp);
	library->next_chunk_id = 1;
	library->own_mount_ns = root_namespace_of(getpid());
	root_prepare();
	int err = errands_init(library);
	if (err)
		return err;
	library->cache = cache_new(options);
	library->kernel = kernel_new(library);
	library->debuginfod = debuginfod_new(library, options->debuginfod_urls);
	*ret = MOVE(library);
	return 0;
}

void library_free(struct library *library)
{
	if (!library)
		return;
	debuginfod_free(library->debuginfod);
	errands_drop(library);
	struct binary *binary;
	HASHMAP_EACH(binary, &library->binaries)
		binary_free(binary);
	hashmap_drop(&library->binaries);
	binary_free(library->vdso);
	kernel_free(library->kernel);
	vec_free(&library->wanting);
	cache_release(library->cache);
	free(library);
}

struct binary *binary_new(struct library *library, const struct file_origin *origin)
{
	struct binary *binary = NEW(struct binary);
	*binary = (struct binary){ library, .references = 1, .origin = *origin };
	binary->origin.path = must_strdup(origin->path);
	return binary;
}

void binary_free(struct binary *binary)
{
	if (!binary)
		return;
	naming_free(binary->naming);
	cached_index_release(binary->index);
	free((char *)binary->origin.path);
	free(binary);
}

static void run_indexing(struct errand *errand)
{
	struct indexing *indexing = (struct indexing *)errand;
	struct indexer_request request = indexer_request_for(TASK_BINARY);
	request.is_vdso = indexing->is_vdso;
	/* A second try serves a file that was only renamed meanwhile, or a child that was killed.
	 */
	for (int attempt = 0; attempt < 2 && !indexing->index; attempt++) {
		struct foreign_file *file = &indexing->file;
		if (!foreign_identify(errand->cache, file, &errand->due_ns, &errand->problem))
			indexing->index = foreign_index(errand->cache, file, request,
							&errand->due_ns, &errand->problem);
		if (errand->problem.err != -ESTALE && errand->problem.err != -EINTR)
			break;
	}
	pulse_expect(&errand->due_ns, FILESYSTEM_PATIENCE);
	foreign_file_drop(&indexing->file);
}

static void binary_fail(struct binary *binary, const char *reason)
{
	if (binary->state == BINARY_PENDING)
		log_warning("%s has no names or unwind tables: %s", binary->origin.path, reason);
	binary->state = BINARY_FAILED;
}

void binary_retry_later(struct binary *binary)
{
	uint64_t wait_ns = SECOND << MIN(binary->nr_retries, 16);
	binary->retry_ns = clock_now_ns() + MIN(wait_ns, LONGEST_RETRY_WAIT);
}

bool binary_claim_retry(struct binary *binary)
{
	if (binary->state != BINARY_FAILED || !binary->retry_ns ||
	    binary->retry_ns > clock_now_ns())
		return false;
	binary->nr_retries++;
	binary->wants_file = true;
	binary_retry_later(binary); /* In case the file does not come. */
	return true;
}

static void give_up_indexing(struct errand *errand)
{
	binary_fail(errand->binary, "its filesystem does not answer");
}

static void finish_indexing(struct errand *errand)
{
	struct indexing *indexing = (struct indexing *)errand;
	struct binary *binary = errand->binary;
	struct library *library = binary->library;
	binary->may_idle = indexing->file.has_lasting_stamp &&
			   (indexing->index || errand->problem.err == -ENOEXEC);
	if (!indexing->index) {
		binary_fail(binary, errand->problem.text);
		if (errand->problem.err != -ENOEXEC)
			binary_retry_later(binary);
		return;
	}
	if (!indexing->is_vdso && indexing->file.stamp.size != binary->stamp.size) {
		binary_fail(binary, "it was written to after it was mapped");
		return;
	}
	binary->id = indexing->file.id;
	binary->index = MOVE(indexing->index);
	binary->state = BINARY_READY;
	naming_begin(binary);
	if (binary->index->first_chunk_id)
		return;
	binary->index->first_chunk_id = library->next_chunk_id;
	library->next_chunk_id += binary_nr_chunks(binary);
	const struct index *index = index_to_read(binary->index);
	if (index->facts.problem)
		log_warning("%s is only partly indexed: %s", binary->origin.path,
			    index_string(index, index->facts.problem));
}

static void drop_indexing(struct errand *errand)
{
	struct indexing *indexing = (struct indexing *)errand;
	if (!errand->given_up)
		foreign_file_drop(&indexing->file);
	cached_index_release(indexing->index);
}

static void start_indexing(struct binary *binary, int fd)
{
	static const struct errand_type type = { run_indexing, give_up_indexing, finish_indexing,
						 drop_indexing };
	struct indexing *indexing = NEW(struct indexing);
	indexing->file.fd = fd;
	indexing->is_vdso = binary == binary->library->vdso;
	binary->wants_file = false;
	binary->retry_ns = 0;
	if (errand_start(&indexing->errand, &type, binary, LANE_FILES))
		return;
	binary_fail(binary, "too many files are waiting to be read");
	binary_retry_later(binary);
}

struct binary *library_find(struct library *library, const struct file_stamp *stamp)
{
	struct binary *binary = hashmap_get(&library->binaries, stamp);
	return binary && !binary->wants_file ? binary_share(binary) : NULL;
}

static bool has_room_for(const struct library *library, uint64_t device)
{
	size_t nr_waiting = 0, nr_neighbours = 0;
	VEC_EACH(errand, &library->errands) {
		nr_waiting += !(*errand)->given_up;
		nr_neighbours += (*errand)->binary->stamp.device == device;
	}
	return library->errands.len < MAX_ERRANDS && nr_waiting < MAX_WAITING_FILES &&
	       nr_neighbours < MAX_WAITING_PER_FILESYSTEM;
}

struct binary *library_add(struct library *library, int fd, const struct file_stamp *stamp,
			   const struct file_origin *origin)
{
	struct binary *binary = library_find(library, stamp);
	if (binary || !has_room_for(library, stamp->device)) {
		errand_close(library, fd, stamp);
		return binary;
	}
	binary = hashmap_get(&library->binaries, stamp);
	if (binary) {
		binary_share(binary);
	} else {
		binary = binary_new(library, origin);
		binary->stamp = *stamp;
		hashmap_put(&library->binaries, stamp, binary);
	}
	start_indexing(binary, fd);
	return binary;
}

/* Ours is the same as everyone's, and the kernel's own work, so its header can be believed. */
static int copy_vdso(uint64_t *ret_size)
{
	const Elf64_Ehdr *image = (const Elf64_Ehdr *)getauxval(AT_SYSINFO_EHDR);
	if (!image)
		return -1;
	*ret_size = roundup(image->e_shoff + (size_t)image->e_shnum * image->e_shentsize, 4096);
	return file_in_memory(image, *ret_size);
}

struct binary *library_vdso(struct library *library)
{
	bool is_new = !library->vdso;
	if (is_new)
		library->vdso = binary_new(library, &(struct file_origin){ "[vdso]" });
	if (is_new || library->vdso->wants_file)
		start_indexing(library->vdso, copy_vdso(&library->vdso->stamp.size));
	return binary_share(library->vdso);
}

const struct index *index_to_read(struct cached_index *cached)
{
	static const struct index empty;
	if (!cached)
		return &empty;
	cached->was_read = true;
	return &cached->index;
}

void index_trim(struct cached_index *cached)
{
	if (cached && cached->was_read) {
		cached_index_shed(cached);
		cached->was_read = false;
	}
}

static void binary_trim(struct binary *binary)
{
	if (!binary)
		return;
	index_trim(binary->index);
	naming_trim(binary->naming);
}

static int compare_newest_first(const void *a, const void *b)
{
	return COMPARE((*(struct binary *const *)b)->released_at,
		       (*(struct binary *const *)a)->released_at);
}

static void trim_to(struct library *library, size_t max_idle)
{
	binary_trim(library->vdso);
	binary_trim(kernel_binary(library->kernel));
	kernel_trim(library->kernel);
	CLEANUP(vec_drop) VEC(struct binary *) idle = { 0 };
	struct binary *binary;
	HASHMAP_EACH(binary, &library->binaries) {
		binary_trim(binary);
		if (!binary->references)
			vec_push(&idle, binary);
	}
	vec_sort(&idle, compare_newest_first);
	uint64_t memory = 0;
	for (size_t i = 0; i < idle.len; i++) {
		binary = idle.items[i];
		uint64_t size = binary->index && binary->index->in_memory ? binary->index->size : 0;
		if (i < max_idle && memory + size <= MAX_IDLE_MEMORY && binary->may_idle)
			memory += size;
		else
			binary_free(hashmap_remove(&library->binaries, &binary->stamp));
	}
}

void library_trim(struct library *library)
{
	trim_to(library, MAX_IDLE_BINARIES);
}

void library_evict(struct library *library)
{
	trim_to(library, 0);
}

uint64_t library_index_memory(const struct library *library)
{
	return cache_bytes_in_memory(library->cache);
}

struct binary *binary_share(struct binary *binary)
{
	binary->references++;
	return binary;
}

void binary_release(struct binary *binary)
{
	if (binary && !--binary->references)
		binary->released_at = ++binary->library->nr_releases;
}

void binary_note_origin(struct binary *binary, const struct file_origin *origin)
{
	/* Our own namespace outlasts every other, so a way through it is kept. */
	struct file_origin *known = &binary->origin;
	if (!known->mount_ns || !origin->mount_ns ||
	    (known->mount_ns == binary->library->own_mount_ns &&
	     origin->mount_ns != known->mount_ns))
		return;
	known->mount_ns = origin->mount_ns;
	known->task = origin->task;
	if (strcmp(known->path, origin->path) != 0) {
		free((char *)known->path);
		known->path = must_strdup(origin->path);
	}
}

enum binary_state binary_state(const struct binary *binary)
{
	return binary->state;
}

uint32_t binary_first_chunk_id(const struct binary *binary)
{
	return binary->index ? binary->index->first_chunk_id : 0;
}

uint32_t binary_nr_chunks(const struct binary *binary)
{
	return binary->index ? howmany(MIN(binary->stamp.size, 4 * GIB), CHUNK_SPAN) : 0;
}

const union chunk_cell *binary_chunk(const struct binary *binary, uint32_t number,
				     size_t *ret_nr_cells)
{
	return index_chunk(index_to_read(binary->index), number, ret_nr_cells);
}
