#include "process/procfs.h"

#include <fcntl.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>

#include "base/file.h"
#include "base/text.h"
#include "base/units.h"

#define MAX_CODE_LINES_SIZE (32 * MIB)
#define MAX_THREADS_TRIED 8

void procfs_list(const char *folder, struct pid_list *out)
{
	CLEANUP(dir_drop) DIR *dir = opendir(folder);
	for (const struct dirent *entry; dir && (entry = readdir(dir));) {
		uint64_t pid;
		if (!parse_count(entry->d_name, &pid))
			vec_push(out, (pid_t)pid);
	}
}

static pid_t status_number(const char *status, const char *key)
{
	const char *line = strstr(status, key);
	return line ? (pid_t)strtol(line + strlen(key), NULL, 10) : 0;
}

/* The kernel writes a backslash and a newline in a name as \\ and \n. */
static void unescape_name(const char *text, char name[THREAD_NAME_SIZE])
{
	for (size_t len = 0; len < THREAD_NAME_SIZE - 1 && *text && *text != '\n'; len++) {
		bool escaped = text[0] == '\\' && text[1];
		text += escaped;
		name[len] = *text++;
		if (escaped && name[len] == 'n')
			name[len] = '\n';
	}
}

int procfs_read_status(pid_t pid, struct process_status *ret)
{
	char path[48];
	(void)snprintf(path, sizeof(path), "/proc/%d/status", pid);
	CLEANUP(buffer_drop) struct buffer text = { 0 };
	int err = file_read(path, MIB, &text);
	if (err || !text_starts_with(text.data, "Name:\t"))
		return err ? err : -ESRCH;
	*ret = (struct process_status){ status_number(text.data, "\nTgid:"),
					status_number(text.data, "\nPPid:") };
	unescape_name(text.data + strlen("Name:\t"), ret->name);
	return 0;
}

void procfs_undo_renaming(pid_t pid, char name[THREAD_NAME_SIZE])
{
	char path[48], words[1024] = { 0 };
	(void)snprintf(path, sizeof(path), "/proc/%d/cmdline", pid);
	CLEANUP(fd_drop) int fd = open(path, O_RDONLY | O_CLOEXEC);
	ssize_t len = read(fd, words, sizeof(words) - 1);
	/* A script's path follows its interpreter's, and maybe one flag. */
	const char *word = words;
	for (int i = 0; i < 3 && word < words + len; i++, word += strlen(word) + 1)
		if ((!i || strchr(word, '/')) && !strpbrk(name, " :") &&
		    strncmp(text_base_name(word), name, THREAD_NAME_SIZE - 1) == 0)
			return;
	/* A title such as "nginx: worker process" starts with the name; a login shell's, with a
	 * dash. */
	words[strcspn(words, " :")] = '\0';
	word = text_base_name(words + (*words == '-'));
	if (*word)
		(void)snprintf(name, THREAD_NAME_SIZE, "%.*s", THREAD_NAME_SIZE - 1, word);
}

/* Reads a number and the one character that must follow it. */
static bool take_number(const char **text, int base, char separator, uint64_t *ret)
{
	char *end;
	*ret = strtoull(*text, &end, base);
	if (end == *text || *end != separator)
		return false;
	*text = end + 1;
	return true;
}

static bool parse_line(const char *line, struct mapping_facts *ret, bool *ret_is_code)
{
	struct mapping_facts facts = { 0 };
	if (!take_number(&line, 16, '-', &facts.start) ||
	    !take_number(&line, 16, ' ', &facts.end) || strnlen(line, 5) < 5)
		return false;
	*ret_is_code = line[2] == 'x';
	facts.is_shared = line[3] == 's';
	line += strlen("r-xp ");
	uint64_t device_major, device_minor;
	if (!take_number(&line, 16, ' ', &facts.offset) ||
	    !take_number(&line, 16, ':', &device_major) ||
	    !take_number(&line, 16, ' ', &device_minor) ||
	    !take_number(&line, 10, ' ', &facts.inode))
		return false;
	facts.device = makedev(device_major, device_minor);
	facts.path = line + strspn(line, " ");
	*ret = facts;
	return facts.start < facts.end;
}

bool procfs_parse_code_line(const char *line, struct mapping_facts *ret)
{
	bool is_code;
	return parse_line(line, ret, &is_code) && is_code;
}

static FILE *open_maps(pid_t task)
{
	char path[48];
	(void)snprintf(path, sizeof(path), "/proc/%d/maps", task);
	return fopen(path, "re");
}

int procfs_each_mapping(pid_t pid, visit_mapping_fn *visit, void *context)
{
	CLEANUP(stream_drop) FILE *maps = open_maps(pid);
	if (!maps)
		return -errno;
	CLEANUP(memory_drop) char *line = NULL;
	for (size_t cap = 0; getline(&line, &cap, maps) > 0;) {
		struct mapping_facts facts;
		bool is_code;
		line[strcspn(line, "\n")] = '\0';
		if (parse_line(line, &facts, &is_code))
			visit(context, &facts, is_code);
	}
	return 0;
}

static int read_task_code_lines(pid_t task, struct buffer *out)
{
	CLEANUP(stream_drop) FILE *maps = open_maps(task);
	if (!maps)
		return -errno;
	CLEANUP(memory_drop) char *line = NULL;
	size_t cap = 0;
	while (out->len < MAX_CODE_LINES_SIZE && getline(&line, &cap, maps) > 0) {
		struct mapping_facts facts;
		line[strcspn(line, "\n")] = '\0';
		if (procfs_parse_code_line(line, &facts))
			buffer_append(out, line, strlen(line) + 1);
	}
	return out->len ? 0 : -ENODATA;
}

int procfs_read_code_lines(pid_t pid, struct buffer *out)
{
	int err = read_task_code_lines(pid, out);
	if (err != -ENODATA)
		return err;
	char folder[48];
	(void)snprintf(folder, sizeof(folder), "/proc/%d/task", pid);
	CLEANUP(vec_drop) struct pid_list threads = { 0 };
	procfs_list(folder, &threads);
	for (size_t i = 1; err && i < MIN(threads.len, MAX_THREADS_TRIED); i++)
		err = read_task_code_lines(threads.items[i], out);
	return err;
}

int process_exit_fd(pid_t pid)
{
	int fd = (int)syscall(SYS_pidfd_open, pid, 0);
	return fd < 0 ? -errno : fd;
}
