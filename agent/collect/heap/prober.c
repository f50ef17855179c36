#include "collect/heap/prober.h"

#include <fcntl.h>
#include <glob.h>
#include <pthread.h>
#include <stdatomic.h>

#include "base/file.h"
#include "base/intern.h"
#include "base/root.h"
#include "base/text.h"
#include "binary/index/reader.h"
#include "binary/indexer/spawn.h"
#include "process/mapped_file.h"
#include "process/procfs.h"

#define MAX_KNOWN_FILES 4096
#define MAX_PROBED_FILES 12
#define MAX_SCANNED_FILES 2048
#define MAX_COMMAND_WORDS 32
/* A program names its loader and its libraries near its start. */
#define LINKING_SECTIONS_SIZE (8 * MIB)
#define LIBRARY_FOLDERS "/usr/{lib,lib64,lib/*-linux-gnu,local/lib}/"

struct prober {
	atomic_uint references;
	struct uprobe_programs programs;
	pthread_mutex_t lock;
	struct intern stamps;
	VEC(struct probe_list) plans; /* For each stamp. */
};

struct prober *prober_new(const struct uprobe_programs *programs)
{
	struct prober *prober = NEW(struct prober);
	*prober = (struct prober){ 1, *programs, PTHREAD_MUTEX_INITIALIZER };
	bool is_whole = true;
	for (int *fd = prober->programs.fds; fd < prober->programs.fds + NR_PROBE_ROLES; fd++) {
		*fd = fcntl(*fd, F_DUPFD_CLOEXEC, 0);
		is_whole &= *fd >= 0;
	}
	if (!is_whole)
		prober_release(MOVE(prober));
	return prober;
}

struct prober *prober_share(struct prober *prober)
{
	prober->references++;
	return prober;
}

static void forget_plans(struct prober *prober)
{
	VEC_EACH(plan, &prober->plans)
		vec_free(plan);
	vec_free(&prober->plans);
	intern_drop(&prober->stamps);
	prober->stamps = (struct intern){ 0 };
}

void prober_release(struct prober *prober)
{
	if (!prober || --prober->references)
		return;
	for (size_t role = 0; role < NR_PROBE_ROLES; role++)
		fd_drop(&prober->programs.fds[role]);
	forget_plans(prober);
	free(prober);
}

static struct probe_list copy_probes(const struct allocator_probe *probes, size_t len)
{
	struct probe_list copy = { 0 };
	for (size_t i = 0; i < len; i++)
		vec_push(&copy, probes[i]);
	return copy;
}

static bool recall_plan(struct prober *prober, const struct file_stamp *stamp,
			struct probe_list *ret)
{
	uint32_t id;
	pthread_mutex_lock(&prober->lock);
	bool is_known = intern_find(&prober->stamps, stamp, sizeof(*stamp), &id);
	if (is_known)
		*ret = copy_probes(prober->plans.items[id].items, prober->plans.items[id].len);
	pthread_mutex_unlock(&prober->lock);
	return is_known;
}

static void keep_plan(struct prober *prober, const struct file_stamp *stamp,
		      const struct probe_list *plan)
{
	pthread_mutex_lock(&prober->lock);
	if (prober->plans.len == MAX_KNOWN_FILES)
		forget_plans(prober);
	if (intern_add(&prober->stamps, stamp, sizeof(*stamp)) == prober->plans.len)
		vec_push(&prober->plans, copy_probes(plan->items, plan->len));
	pthread_mutex_unlock(&prober->lock);
}

/* A file that is no ELF file, such as a JIT's, has an empty plan. */
static int make_plan(int path_fd, struct probe_list *ret)
{
	CLEANUP(fd_drop) int file = root_reopen(path_fd);
	if (file < 0)
		return file;
	struct indexer_request request = indexer_request_for(TASK_ALLOCATOR);
	request.inputs[INPUT_FILE] = file;
	struct problem problem = { 0 };
	CLEANUP(fd_drop) int output = indexer_run("/proc/self/exe", &request, &problem);
	if (output < 0)
		return output == -ENOEXEC ? 0 : output;
	CLEANUP(buffer_drop) struct buffer bytes = { 0 };
	struct index index;
	if (lseek(output, 0, SEEK_SET) || file_read_fd(output, 64 * KIB, &bytes) ||
	    !index_parse(bytes.data, bytes.len, &index) ||
	    index_count(&index, SECTION_PROBES) > MAX_ALLOCATOR_PROBES + NR_BLIND_SPOTS)
		return -EPROTO;
	*ret = copy_probes(index.sections[SECTION_PROBES].items,
			   index_count(&index, SECTION_PROBES));
	return 0;
}

static int probe_file(const struct prober *prober, struct scan *scan, const struct found_file *file,
		      const struct probe_list *plan)
{
	VEC_EACH(probed, &scan->probed)
		if (memcmp(&probed->stamp, &file->stamp, sizeof(file->stamp)) == 0)
			return 0;
	if (scan->probed.len == MAX_PROBED_FILES)
		return -E2BIG;
	struct probed_file probed = { file->stamp };
	int err = uprobes_set(&prober->programs, file->path_fd, plan, scan->pid, &probed.uprobes);
	if (!err)
		vec_push(&scan->probed, probed);
	return err;
}

/* Only a file that @is_mapped says anything about the process. */
static int take_file(struct prober *prober, struct scan *scan, const struct found_file *file,
		     bool is_mapped)
{
	CLEANUP(vec_drop) struct probe_list plan = { 0 };
	if (!recall_plan(prober, &file->stamp, &plan)) {
		int err = make_plan(file->path_fd, &plan);
		if (err)
			return err;
		keep_plan(prober, &file->stamp, &plan);
	}
	bool has_probes = false;
	VEC_EACH(probe, &plan) {
		has_probes |= probe->role < NR_PROBE_ROLES;
		if (is_mapped && probe->role == PROBE_BLIND_SPOT && probe->offset < NR_BLIND_SPOTS)
			scan->blind_spots |= 1U << probe->offset;
	}
	int err = has_probes ? probe_file(prober, scan, file, &plan) : 0;
	scan->has_allocator |= is_mapped && has_probes && !err;
	return err;
}

static void take_expected(struct prober *prober, struct scan *scan, const char *path)
{
	CLEANUP(fd_drop) int fd = open(path, O_PATH | O_CLOEXEC);
	struct stat info;
	if (fd >= 0 && !fstat(fd, &info) && S_ISREG(info.st_mode))
		take_file(prober, scan, &(struct found_file){ fd, file_stamp_of(&info) }, false);
}

static void take_mapping(struct prober *prober, struct scan *scan,
			 const struct mapping_facts *facts)
{
	struct file_search search = { *facts, .pid = scan->pid };
	struct found_file file = { .path_fd = -1 };
	int err = mapped_file_find(&search, &file);
	/* It was unmapped meanwhile, or is a device's memory. */
	if (err == -ENOENT)
		return;
	err = err ? err : take_file(prober, scan, &file, true);
	fd_drop(&file.path_fd);
	if (err == -ESRCH) {
		scan->has_ended = true;
	} else if (err && !scan->err) {
		scan->err = err;
		(void)snprintf(scan->failed_file, sizeof(scan->failed_file), "%s",
			       text_base_name(facts->path));
	}
}

/* Each file that has not been seen takes milliseconds, in which allocations go unseen. */
static bool is_promising(const char *path)
{
	return strstr(path, "malloc") || strstr(path, "/libc.so") || strstr(path, "/ld-musl-") ||
	       !strstr(path, ".so");
}

void prober_scan(struct prober *prober, struct scan *scan)
{
	CLEANUP(buffer_drop) struct buffer lines = { 0 };
	int err = procfs_read_code_lines(scan->pid, &lines);
	if (err == -EACCES || err == -EPERM) {
		scan->err = err;
		(void)snprintf(scan->failed_file, sizeof(scan->failed_file), "its mappings");
		return;
	}
	scan->has_ended = err || !lines.len;
	size_t nr_scanned = 0;
	for (int pass = 0; pass < 2; pass++) {
		for (size_t at = 0; at < lines.len && !scan->has_ended;
		     at += strlen(lines.data + at) + 1) {
			struct mapping_facts facts;
			if (procfs_parse_code_line(lines.data + at, &facts) && facts.inode &&
			    is_promising(facts.path) == !pass && nr_scanned++ < MAX_SCANNED_FILES)
				take_mapping(prober, scan, &facts);
		}
	}
	VEC_EACH(path, &scan->expected)
		take_expected(prober, scan, *path);
}

static void expect_each(struct scan *scan, const char *list, const char *name)
{
	CLEANUP(memory_drop) char *copy = must_strdup(list ? list : "");
	for (char *rest = copy, *path; (path = strtok_r(NULL, name ? ":" : ": ", &rest));) {
		CLEANUP(memory_drop)
		char *file = name ? must_format("%s/%s", path, name) : must_strdup(path);
		if (!access(file, F_OK))
			vec_push(&scan->expected, MOVE(file));
	}
}

/* Each probe that is set in vain takes time to remove, a tenth of a second on older kernels. */
static void expect_libraries_of(struct scan *scan, const char *program)
{
	static const struct {
		const char *name, *places;
	} libraries[] = {
		{ "libjemalloc.so", LIBRARY_FOLDERS "libjemalloc.so.[0-9]" },
		{ "libtcmalloc.so", LIBRARY_FOLDERS "libtcmalloc.so.[0-9]" },
		{ "libtcmalloc_minimal.so", LIBRARY_FOLDERS "libtcmalloc_minimal.so.[0-9]" },
		{ "/ld-musl-", "/lib/ld-musl-*.so.1" },
	};
	CLEANUP(fd_drop) int fd = open(program, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
	CLEANUP(memory_drop) char *start = must_realloc(NULL, 1, LINKING_SECTIONS_SIZE);
	ssize_t len = pread(fd, start, LINKING_SECTIONS_SIZE, 0);
	for (size_t i = 0; i < ARRAY_LEN(libraries) && len > 0; i++) {
		CLEANUP(globfree) glob_t found = { 0 };
		if (memmem(start, len, libraries[i].name, strlen(libraries[i].name)))
			glob(libraries[i].places, GLOB_BRACE, NULL, &found);
		for (size_t match = 0; match < found.gl_pathc; match++)
			vec_push(&scan->expected, must_strdup(found.gl_pathv[match]));
	}
}

void scan_expect_command(struct scan *scan, char *const *command)
{
	/* Any word may be the program, after one such as env or taskset. */
	expect_each(scan, getenv("LD_PRELOAD"), NULL);
	for (size_t i = 0; command[i] && i < MAX_COMMAND_WORDS; i++) {
		if (text_starts_with(command[i], "LD_PRELOAD="))
			expect_each(scan, command[i] + strlen("LD_PRELOAD="), NULL);
		else if (!strchr(command[i], '/'))
			expect_each(scan, getenv("PATH"), command[i]);
		else if (!access(command[i], X_OK))
			vec_push(&scan->expected, must_strdup(command[i]));
	}
	for (size_t i = 0, len = scan->expected.len; i < len; i++)
		expect_libraries_of(scan, scan->expected.items[i]);
}

void probed_files_drop(struct probed_files *files)
{
	VEC_EACH(file, files)
		uprobes_drop(&file->uprobes);
	vec_free(files);
}

void scan_drop(struct scan *scan)
{
	probed_files_drop(&scan->probed);
	VEC_EACH(path, &scan->expected)
		free(*path);
	vec_free(&scan->expected);
}
