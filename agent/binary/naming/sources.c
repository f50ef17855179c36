#include "binary/naming/sources.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <stdarg.h>
#include <sys/sysmacros.h>
#include <sys/vfs.h>
#include <zlib.h>

#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/log.h"
#include "base/root.h"
#include "base/text.h"
#include "binary/naming/debuginfod.h"

#define DEBUG_FOLDER "/usr/lib/debug"

/* What makes a file the one that is looked for. */
struct quarry {
	enum indexer_input role;
	const char *build_id;
	bool has_crc;
	uint32_t crc;
};

static bool describe_file(int fd, struct statx *ret)
{
	return fd >= 0 && !statx(fd, "", AT_EMPTY_PATH, STATX_UID | STATX_MNT_ID, ret) &&
	       ret->stx_mask & STATX_MNT_ID;
}

/*
 * A binary has one set of names, however many containers run it. So a container's debug file counts
 * only if the binary is that container's alone, or if whoever shares the one shares the other.
 */
static bool may_speak_for_binary(const struct search *search, int fd)
{
	CLEANUP(fd_drop) int binary_fd = root_resolve(search->its_root, search->origin.path);
	struct statx root, binary, debug;
	struct statfs filesystem;
	if (!describe_file(search->its_root, &root) || !describe_file(fd, &debug))
		return false;
	bool has_own_layer = !fstatfs(search->its_root, &filesystem) &&
			     filesystem.f_type == OVERLAYFS_SUPER_MAGIC;
	uint64_t device = search->known[INPUT_FILE].stamp.device;
	if (!describe_file(binary_fd, &binary))
		return has_own_layer && makedev(root.stx_dev_major, root.stx_dev_minor) == device;
	if (makedev(binary.stx_dev_major, binary.stx_dev_minor) != device)
		return false;
	if (has_own_layer && binary.stx_mnt_id == root.stx_mnt_id)
		return true;
	return debug.stx_mnt_id == binary.stx_mnt_id &&
	       (debug.stx_uid == 0 || debug.stx_uid == binary.stx_uid);
}

static bool has_crc(struct search *search, const struct foreign_file *file, uint32_t wanted)
{
	uint8_t block[32 * KIB];
	unsigned long crc = 0;
	for (uint64_t at = 0; at < file->stamp.size;) {
		pulse_expect(search->due_ns, FILESYSTEM_PATIENCE);
		ssize_t got = pread(file->fd, block, sizeof(block), (off_t)at);
		if (got <= 0)
			return false;
		crc = crc32(crc, block, got);
		at += got;
	}
	return crc == wanted;
}

static bool is_match(struct search *search, const struct quarry *quarry,
		     const struct foreign_file *file, const struct index *index)
{
	const char *build_id = index_string(index, index->facts.build_id);
	if (*quarry->build_id && *build_id)
		return strcmp(build_id, quarry->build_id) == 0;
	if (quarry->role == INPUT_ALT_FILE)
		return !*quarry->build_id;
	return quarry->has_crc && has_crc(search, file, quarry->crc);
}

/* Takes @fd. True once the search is over; a file with symbols but no DWARF only stands in. */
static bool consider(struct search *search, const struct quarry *quarry, int fd, const char *path)
{
	CLEANUP(foreign_file_drop) struct foreign_file file = search->known[quarry->role];
	file.fd = fd;
	file.is_copy = false;
	if (fd < 0)
		return false;
	struct problem problem;
	CLEANUP(cached_index_drop) struct cached_index *index = NULL;
	if (!foreign_identify(search->cache, &file, search->due_ns, &problem))
		index = foreign_index(search->cache, &file, indexer_request_for(TASK_DEBUG_FILE),
				      search->due_ns, &problem);
	if (!index || !is_match(search, quarry, &file, &index->index)) {
		log_debug("%s is no debug file for %s: %s", path, search->origin.path,
			  index ? "it is from another build" : problem.text);
		return false;
	}
	uint32_t flags = index->index.facts.flags;
	bool is_final = quarry->role == INPUT_ALT_FILE || flags & HAS_DWARF;
	if (!is_final && (search->debug || !(flags & HAS_SYMTAB)))
		return false;
	foreign_file_drop(&search->files[quarry->role]);
	search->files[quarry->role] = file;
	file.fd = -1;
	if (quarry->role == INPUT_DEBUG_FILE) {
		cached_index_release(search->debug);
		search->debug = MOVE(index);
		free(search->debug_path);
		search->debug_path = must_strdup(path);
	}
	return is_final;
}

/* The host's files come first: they are its administrator's. */
PRINTF_LIKE(3)
static bool try_path(struct search *search, const struct quarry *quarry, const char *format, ...)
{
	char path[2 * MAX_NAME_LEN];
	va_list args;
	va_start(args, format);
	(void)vsnprintf(path, sizeof(path), format, args);
	va_end(args);
	/* A container chooses its paths, and must not make us read the host's files at will. */
	bool suits_host = search->its_root < 0 ||
			  (text_starts_with(path, DEBUG_FOLDER "/") && !strstr(path, "/../"));
	pulse_expect(search->due_ns, FILESYSTEM_PATIENCE);
	if (suits_host && consider(search, quarry, root_open_file(search->own_root, path), path))
		return true;
	if (search->its_root < 0)
		return false;
	pulse_expect(search->due_ns, FILESYSTEM_PATIENCE);
	CLEANUP(fd_drop) int found = root_resolve(search->its_root, path);
	return found >= 0 && may_speak_for_binary(search, found) &&
	       consider(search, quarry, root_reopen(found), path);
}

static bool is_build_id(const char *text)
{
	size_t len = strspn(text, "0123456789abcdef");
	return len >= 4 && len <= 2UL * MAX_BUILD_ID_LEN && !text[len];
}

static bool try_build_id(struct search *search, const struct quarry *quarry)
{
	const char *id = quarry->build_id;
	return is_build_id(id) &&
	       try_path(search, quarry, DEBUG_FOLDER "/.build-id/%.2s/%s.debug", id, id + 2);
}

static bool try_downloads(struct search *search, const struct quarry *quarry)
{
	const char *id = quarry->build_id;
	if (!is_build_id(id))
		return false;
	int fd = debuginfod_open_fetched(search->cache, id);
	if (fd < 0)
		(void)snprintf(search->missing.hex, sizeof(search->missing.hex), "%s", id);
	return consider(search, quarry, fd, DEBUG_FOLDER "/.build-id/00/fetched");
}

static int folder_len(const char *path)
{
	return (int)(text_base_name(path) - path);
}

static bool try_debug_link(struct search *search, const struct quarry *quarry, const char *link)
{
	const char *path = search->origin.path;
	int len = folder_len(path);
	if (!*link || strchr(link, '/') || *path != '/')
		return false;
	/* A link may have the binary's own name, and then means a file in another folder. */
	return (strcmp(link, path + len) != 0 &&
		try_path(search, quarry, "%.*s%s", len, path, link)) ||
	       try_path(search, quarry, "%.*s.debug/%s", len, path, link) ||
	       try_path(search, quarry, DEBUG_FOLDER "%.*s%s", len, path, link);
}

static void find_debug_file(struct search *search)
{
	const struct index *index = search->index;
	const char *link = index_string(index, index->facts.debug_link);
	const struct quarry quarry = { INPUT_DEBUG_FILE, index_string(index, index->facts.build_id),
				       *link != '\0', index->facts.debug_link_crc };
	if (!try_build_id(search, &quarry) && !try_debug_link(search, &quarry, link) &&
	    !(index->facts.flags & HAS_GO_TABLES))
		try_downloads(search, &quarry);
}

static void find_alt_file(struct search *search, const struct index *index, const char *beside)
{
	const char *path = index_string(index, index->facts.alt_path);
	const struct quarry quarry = { INPUT_ALT_FILE,
				       index_string(index, index->facts.alt_build_id) };
	search->lacks_alt_file = *path && !try_build_id(search, &quarry) &&
				 !try_path(search, &quarry, "%.*s%s",
					   *path == '/' ? 0 : folder_len(beside), beside, path) &&
				 !try_downloads(search, &quarry);
}

void search_for_debug_files(struct search *search)
{
	for (size_t i = 0; i < NR_SOURCES; i++)
		search->files[i] = FOREIGN_NONE;
	search->own_root = open("/", O_PATH | O_DIRECTORY | O_CLOEXEC);
	search->its_root = -1;
	struct file_origin *origin = &search->origin;
	if (origin->mount_ns && origin->mount_ns != root_namespace_of(getpid())) {
		search->its_root = root_open(origin->mount_ns, &origin->task);
		/* With its container gone, its paths must still not be taken for the host's. */
		if (search->its_root < 0)
			search->its_root = open("/dev/null", O_PATH | O_CLOEXEC);
	}
	if (search->index->facts.flags & HAS_DWARF) {
		find_alt_file(search, search->index, origin->path);
		return;
	}
	find_debug_file(search);
	if (search->debug)
		find_alt_file(search, &search->debug->index, search->debug_path);
}

/* Takes @path_fd, an O_PATH descriptor. */
static bool adopt_binary(struct search *search, int path_fd)
{
	CLEANUP(fd_drop) int found = path_fd;
	const struct foreign_file *known = &search->known[INPUT_FILE];
	struct stat info;
	if (found < 0 || fstat(found, &info) || (uint64_t)info.st_size != known->stamp.size)
		return false;
	CLEANUP(foreign_file_drop) struct foreign_file file = *known;
	file.fd = root_reopen(found);
	file.is_copy = false;
	struct problem problem;
	if (file.fd < 0 || foreign_identify(search->cache, &file, search->due_ns, &problem) ||
	    !cache_key_equal(file.id, known->id))
		return false;
	search->files[INPUT_FILE] = file;
	file.fd = -1;
	return true;
}

/* For a file that was deleted or replaced, or never had a name. */
static bool adopt_mapped_file(struct search *search)
{
	char path[48], target[MAX_NAME_LEN + 1];
	(void)snprintf(path, sizeof(path), "/proc/%d/map_files", search->origin.task);
	const char *name = text_base_name(search->origin.path);
	CLEANUP(dir_drop) DIR *dir = opendir(path);
	for (const struct dirent *entry; dir && (entry = readdir(dir));) {
		pulse_expect(search->due_ns, FILESYSTEM_PATIENCE);
		ssize_t len = readlinkat(dirfd(dir), entry->d_name, target, sizeof(target) - 1);
		target[MAX(len, 0)] = '\0';
		if (len > 0 && strstr(target, name) &&
		    adopt_binary(search, openat(dirfd(dir), entry->d_name, O_PATH | O_CLOEXEC)))
			return true;
	}
	/* Unlike map_files, this needs no CAP_SYS_ADMIN. */
	(void)snprintf(path, sizeof(path), "/proc/%d/exe", search->origin.task);
	return adopt_binary(search, open(path, O_PATH | O_CLOEXEC));
}

bool search_for_binary(struct search *search)
{
	const char *path = search->origin.path;
	pulse_expect(search->due_ns, FILESYSTEM_PATIENCE);
	int root = search->its_root >= 0 ? search->its_root : search->own_root;
	return adopt_binary(search, root_resolve(root, path)) || adopt_mapped_file(search);
}

void search_drop(struct search *search)
{
	pulse_expect(search->due_ns, FILESYSTEM_PATIENCE);
	for (size_t i = 0; i < NR_SOURCES; i++)
		foreign_file_drop(&search->files[i]);
	fd_drop(&search->own_root);
	fd_drop(&search->its_root);
	cached_index_release(MOVE(search->debug));
	free(MOVE(search->debug_path));
}
