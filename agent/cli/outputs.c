#include "cli/outputs.h"

#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <poll.h>
#include <string.h>
#include <sys/stat.h>

#include "base/log.h"
#include "base/signals.h"
#include "base/text.h"
#include "cli/invoker.h"

#define STALL_MS 500

static const struct output_format {
	const char *name;
	const char *endings[2];
	void (*render)(const struct profile *, const struct view_options *, struct buffer *);
	void (*render_diff)(const struct diff *, const struct view_options *, struct buffer *);
	bool is_binary;
} formats[] = {
	{ "pprof", { ".pb.gz", ".pprof" }, view_pprof, view_pprof_diff, true },
	{ "html", { ".html" }, view_html, view_html_diff },
	{ "folded", { ".folded" }, view_folded, view_folded_diff },
	{ "svg", { ".svg" }, view_svg, view_svg_diff },
	{ "speedscope", { ".speedscope.json" }, view_speedscope, view_speedscope_diff },
	{ "json", { ".json" }, view_json, view_json_diff },
	{ "table", { ".txt" }, view_table, view_table_diff },
};

static int set_format(const struct flag *flag, const char *text, void *field)
{
	const char *names[ARRAY_LEN(formats) + 1] = { 0 };
	for (size_t i = 0; i < ARRAY_LEN(formats); i++)
		names[i] = formats[i].name;
	return flag_choose(flag, text, names) < 0 ? -EINVAL : flag_set_text(flag, text, field);
}

const struct flag output_flags[] = {
	{ "output", 'o', "FILE",
	  "write here, in the format that the ending names: .pb.gz or\n.pprof, .html, .folded, .svg, .speedscope.json, .json, .txt;\n- is standard output; repeatable",
	  flag_add_text, offsetof(struct output_settings, paths) },
	{ "format", 0, "NAME",
	  "where no ending says which: pprof, html, folded, svg,\nspeedscope, json or table",
	  set_format, offsetof(struct output_settings, format) },
	{ 0 },
};

static const struct output_format *find_format(const char *path, const char *name)
{
	const struct output_format *named = NULL;
	for (const struct output_format *format = formats; format < formats + ARRAY_LEN(formats);
	     format++) {
		for (size_t i = 0; i < ARRAY_LEN(format->endings) && format->endings[i]; i++)
			if (text_ends_with(path, format->endings[i]))
				return format;
		if (name && strcmp(name, format->name) == 0)
			named = format;
	}
	return named;
}

/* A file that is replaced keeps its owner and mode; a new one belongs to whoever asked for it. */
static int set_ownership(int fd, const struct stat *existing)
{
	struct invoker invoker;
	if (!existing)
		return invoker_find(&invoker) && fchown(fd, invoker.uid, invoker.gid) &&
				       errno != EPERM
			       ? -errno
			       : 0;
	if (fchown(fd, existing->st_uid, existing->st_gid) && errno != EPERM)
		return -errno;
	return fchmod(fd, existing->st_mode & ACCESSPERMS) && errno != EPERM ? -errno : 0;
}

static int open_draft(struct output *output, const struct stat *existing)
{
	if (existing && faccessat(AT_FDCWD, output->path, W_OK, AT_EACCESS))
		return -errno;
	/* A symbolic link stays, and the file behind it is replaced. */
	CLEANUP(memory_drop)
	char *path = existing ? realpath(output->path, NULL) : must_strdup(output->path);
	if (!path)
		return -errno;
	if (!*text_base_name(path))
		return -EISDIR;
	output->name = must_strdup(text_base_name(path));
	output->fd = open(dirname(path), O_PATH | O_DIRECTORY | O_CLOEXEC);
	int err = output->fd < 0 ? -errno : draft_open(output->fd, DEFFILEMODE, &output->draft);
	return err ? err : set_ownership(output->draft.fd, existing);
}

/* Also by a name such as /dev/stdout: a file that the shell opened must not be replaced. */
static bool is_stdout(const char *path)
{
	struct stat named, open;
	if (strcmp(path, "-") == 0)
		return true;
	return !stat(path, &named) && !fstat(STDOUT_FILENO, &open) && named.st_dev == open.st_dev &&
	       named.st_ino == open.st_ino;
}

static int open_output(struct output *output)
{
	struct stat info;
	if (is_stdout(output->path))
		output->fd = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0);
	else if (stat(output->path, &info))
		return errno == ENOENT ? open_draft(output, NULL) : -errno;
	else if (S_ISREG(info.st_mode))
		return open_draft(output, &info);
	else
		output->fd = open(output->path, O_WRONLY | O_CLOEXEC | O_NOCTTY);
	return output->fd < 0 ? -errno : 0;
}

static int refuse_output(const char *path, int err)
{
	return log_failure(err, "cannot write %s: %s; choose another place with -o", path,
			   strerror(-err));
}

int outputs_open(const struct output_settings *settings, struct outputs *outputs)
{
	VEC_EACH(path, &settings->paths) {
		const struct output_format *format = find_format(*path, settings->format);
		if (!format)
			return log_failure(
				EXIT_USAGE,
				"cannot tell the format for \"%s\"; end its name in .pb.gz, .pprof, .html, .folded, .svg, .speedscope.json, .json or .txt, or give --format",
				*path);
		vec_push(&outputs->list, { *path, format, -1, NULL, DRAFT_NONE });
		struct output *output = &outputs->list.items[outputs->list.len - 1];
		outputs->take_stdout |= is_stdout(*path);
		int err = open_output(output);
		if (err && refuse_output(*path, err))
			return EXIT_FAILURE;
		if (format->is_binary && isatty(output->fd))
			return log_failure(EXIT_USAGE,
					   "%s is not text; send it to a file or a pipe",
					   format->name);
	}
	return EXIT_SUCCESS;
}

/* Signals that ask for the profile to be saved must not cut it short, unless nobody is reading. */
static int write_stream(int fd, const char *bytes, size_t len)
{
	struct pollfd room = { fd, POLLOUT };
	for (size_t step; len && poll(&room, 1, STALL_MS) == 1; bytes += step, len -= step) {
		step = MIN(len, PIPE_BUF);
		int err = file_write_all(fd, bytes, step);
		if (err)
			return err;
	}
	if (!len)
		return 0;
	sigset_t blocked;
	signals_make_fatal(&blocked);
	int err = file_write_all(fd, bytes, len);
	pthread_sigmask(SIG_SETMASK, &blocked, NULL);
	return err;
}

static int write_output(const struct output *output, const struct profile *profile,
			const struct view_options *view)
{
	CLEANUP(buffer_drop) struct buffer bytes = { 0 };
	if (view->diff)
		output->format->render_diff(view->diff, view, &bytes);
	else
		output->format->render(profile, view, &bytes);
	if (!output->name)
		return write_stream(output->fd, bytes.data, bytes.len);
	int err = file_write_all(output->draft.fd, bytes.data, bytes.len);
	return !err && fsync(output->draft.fd) ? -errno : err;
}

/* One that fails does not cost the others: a recording cannot be taken again. */
static int write_some(struct outputs *outputs, bool files, const struct profile *profile,
		      const struct view_options *view)
{
	int result = 0;
	VEC_EACH(output, &outputs->list) {
		if ((output->name != NULL) != files)
			continue;
		int err = write_output(output, profile, view);
		if (!err && output->name)
			err = draft_publish(&output->draft, output->name);
		if (err)
			result = refuse_output(output->path, err);
		else if (output->name)
			log_info("wrote %s", output->path);
	}
	return result;
}

/* Files come first, since a pipe may stall. */
int outputs_write(struct outputs *outputs, const struct profile *profile,
		  const struct view_options *view)
{
	int err = write_some(outputs, true, profile, view);
	return write_some(outputs, false, profile, view) ?: err;
}

bool outputs_have_format(const struct outputs *outputs, const char *name)
{
	VEC_EACH(output, &outputs->list)
		if (strcmp(output->format->name, name) == 0)
			return true;
	return false;
}

void outputs_drop(struct outputs *outputs)
{
	VEC_EACH(output, &outputs->list) {
		draft_drop(&output->draft);
		fd_drop(&output->fd);
		free(output->name);
	}
	vec_free(&outputs->list);
}
