#include "labels/runtimes/search.h"

#include <fcntl.h>
#include <pwd.h>
#include <stdarg.h>

#include "base/cleanup.h"
#include "base/file.h"
#include "base/root.h"
#include "labels/runtimes/runtimes.h"

#define MAX_FILE_SIZE (4 * MIB)

static bool succeeded(struct search *search, int result)
{
	if (result < 0 && result != -ENOENT && result != -ENOTDIR)
		search->obstacle = result;
	return result >= 0;
}

static bool search_read(struct search *search, const char *path, struct buffer *out)
{
	CLEANUP(fd_drop) int fd = root_open_file(search->root_fd, path);
	return succeeded(search, fd < 0 ? fd : file_read_fd(fd, MAX_FILE_SIZE, out));
}

json_t *search_json(struct search *search, const char *format, ...)
{
	char path[PATH_MAX];
	va_list arguments;
	va_start(arguments, format);
	int len = vsnprintf(path, sizeof(path), format, arguments);
	va_end(arguments);
	CLEANUP(buffer_drop) struct buffer text = { 0 };
	json_t *json = NULL;
	if (len < (int)sizeof(path) && search_read(search, path, &text))
		succeeded(search, metadata_parse(text.data, text.len, &json));
	return json;
}

DIR *search_folder(struct search *search, const char *path)
{
	CLEANUP(fd_drop) int path_fd = root_resolve(search->root_fd, path);
	if (!succeeded(search, path_fd))
		return NULL;
	CLEANUP(fd_drop) int fd = openat(path_fd, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	DIR *folder = fd < 0 ? NULL : fdopendir(fd);
	if (succeeded(search, folder ? 0 : -errno))
		fd_move(&fd);
	return folder;
}

/* From the host's own file: the C library would look in ours, or ask a directory server. */
static char *find_home(struct search *search, uid_t user)
{
	CLEANUP(buffer_drop) struct buffer text = { 0 };
	if (!search_read(search, "/etc/passwd", &text))
		return NULL;
	CLEANUP(stream_drop) FILE *stream = fmemopen(text.data, text.len, "r");
	struct passwd storage, *entry;
	char line[4096];
	while (stream && !fgetpwent_r(stream, &storage, line, sizeof(line), &entry))
		if (entry->pw_uid == user && entry->pw_dir)
			return must_strdup(entry->pw_dir);
	return NULL;
}

static int open_host_root(const char *host_root)
{
	int fd = open(host_root ?: "/proc/1/root", O_PATH | O_DIRECTORY | O_CLOEXEC);
	if (fd < 0 && !host_root)
		fd = open("/", O_PATH | O_DIRECTORY | O_CLOEXEC);
	return fd < 0 ? -errno : fd;
}

static bool describe_container(struct search *search)
{
	/* The kubelet's logs come last, since they name no image. */
	static const struct {
		const char *runtime;
		bool (*describe)(struct search *search);
	} readers[] = {
		{ "docker", docker_describe },	    { "containerd", containerd_describe },
		{ "cri-o", crio_describe },	    { "podman", podman_describe },
		{ "", kubelet_describe_container },
	};
	for (size_t i = 0; i < ARRAY_LEN(readers); i++) {
		if (readers[i].describe(search)) {
			metadata_offer(search->labels, META_CONTAINER_RUNTIME, readers[i].runtime);
			return true;
		}
	}
	return false;
}

int runtimes_describe(const char *host_root, const struct cgroup_path *cgroup,
		      struct label_list *labels)
{
	CLEANUP(fd_drop) int root_fd = open_host_root(host_root);
	if (root_fd < 0)
		return root_fd;
	struct search search = { root_fd, cgroup, .labels = labels, .obstacle = -ENOENT };
	CLEANUP(memory_drop) char *home = cgroup->user ? find_home(&search, cgroup->user) : NULL;
	search.home = home;

	bool found = *cgroup->container_id && describe_container(&search);
	if (*cgroup->pod_uid && !*label_list_get(labels, LABEL_POD)) {
		bool found_pod = kubelet_describe_pod(&search);
		found = *cgroup->container_id ? found : found_pod;
	}
	return found ? 0 : search.obstacle;
}
