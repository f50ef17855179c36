/*
 * Names the code of one file through the library, as the agent does, and prints it the way
 * llvm-symbolizer does: for tests that compare the two, and for the benchmark.
 */
#include <fcntl.h>
#include <string.h>
#include <sys/resource.h>

#include "base/log.h"
#include "base/root.h"
#include "binary/binary.h"
#include "cli/flags.h"

struct settings {
	struct library_options naming;
	uint64_t window, task;
	bool all_fields;
};

static const struct flag own_flags[] = {
	{ "window", 0, "N", "ask for so many addresses at a time", flag_set_count,
	  offsetof(struct settings, window), 1, UINT32_MAX },
	{ "task", 0, "PID", "look at FILE as this process does", flag_set_count,
	  offsetof(struct settings, task), 1, INT32_MAX },
	{ "all-fields", 0, NULL, "add the raw name, the first line and the function's start",
	  flag_set_true, offsetof(struct settings, all_fields) },
	{ 0 },
};

static void on_progress(void *context)
{
}

static struct binary *add_file(struct library *library, const char *path, pid_t task)
{
	if (strcmp(path, "[kernel]") == 0)
		return library_kernel(library);
	if (strcmp(path, "[vdso]") == 0)
		return library_vdso(library);
	struct file_origin origin = { path, root_namespace_of(task), task };
	CLEANUP(fd_drop) int root = root_open(origin.mount_ns, &task);
	int fd = root_open_file(root, path);
	struct stat info;
	if (fd < 0 || fstat(fd, &info))
		exit(log_failure(1, "cannot open %s", path));
	struct file_stamp stamp = file_stamp_of(&info);
	return library_add(library, fd, &stamp, &origin);
}

/* The kernel's addresses are its offsets. */
static uint64_t offset_of(struct binary *binary, uint64_t address)
{
	const struct index *index = index_to_read(binary->index);
	for (size_t i = 0; i < index_count(index, SECTION_SEGMENTS) && address >> 63 == 0; i++) {
		const struct index_segment *segment = index_item(index, SECTION_SEGMENTS, i);
		if (address - segment->address < segment->size)
			return address - segment->address + segment->offset;
	}
	return address;
}

static void print_text(const char *text)
{
	fputs_unlocked(text, stdout);
	putchar_unlocked('\t');
}

/* printf() would take longer than all the rest of a warm run. */
static void print_number(uint64_t number, char after)
{
	char digits[24], *at = digits + sizeof(digits);
	*--at = after;
	do
		*--at = (char)('0' + number % 10);
	while (number /= 10);
	fwrite_unlocked(at, 1, digits + sizeof(digits) - at, stdout);
}

static void print(struct binary *binary, uint64_t offset, bool all_fields)
{
	struct code_description code;
	binary_describe(binary, offset, &code);
	if (!code.nr_frames)
		code.frames[code.nr_frames++] = (struct source_frame){ "", "", "" };
	for (unsigned i = 0; i < code.nr_frames; i++) {
		print_text(code.frames[i].name);
		print_text(code.frames[i].file);
		print_number(code.frames[i].line, all_fields ? '\t' : '\n');
		if (!all_fields)
			continue;
		print_text(code.frames[i].system_name);
		print_number(code.frames[i].start_line, '\t');
		print_number(code.function_start, '\n');
	}
	putchar_unlocked('\n');
}

static void note_input(void *context)
{
	*(bool *)context = true;
}

/* Between windows the library goes on with its work, as it does in the agent. */
static void await_input(struct loop *loop)
{
	bool has_input = false;
	struct watch input = { note_input, &has_input };
	if (loop_watch(loop, STDIN_FILENO, &input))
		return; /* It is a file. */
	while (!has_input)
		loop_run_once(loop);
	loop_unwatch(loop, STDIN_FILENO);
}

static bool name_window(struct loop *loop, struct binary *binary, const struct settings *settings)
{
	uint64_t window = settings->window;
	await_input(loop);
	CLEANUP(vec_drop) VEC(uint64_t) offsets = { 0 };
	for (char line[64]; offsets.len < window && fgets(line, sizeof(line), stdin);)
		binary_want_name(binary,
				 vec_push(&offsets, offset_of(binary, strtoull(line, NULL, 16))));
	library_fetch_names(binary->library);
	while (binary_names_pending(binary))
		loop_run_once(loop);
	VEC_EACH(offset, &offsets)
		print(binary, *offset, settings->all_fields);
	library_trim(binary->library);
	return !fflush(stdout) && offsets.len == window;
}

/* A child's figure is never below what we had when we started it, so the sum errs upwards. */
static void log_peak_memory(void)
{
	struct rusage own, children;
	getrusage(RUSAGE_SELF, &own);
	getrusage(RUSAGE_CHILDREN, &children);
	log_debug("peak memory: %ld KiB here and %ld KiB in a child", own.ru_maxrss,
		  children.ru_maxrss);
}

int main(int argc, char **argv)
{
	if (argc > 1 && strcmp(argv[1], INDEXER_COMMAND) == 0)
		return indexer_main(argc - 1, argv + 1);
	struct settings settings = { .window = UINT32_MAX, .task = getpid() };
	const struct flag_group groups[] = { { "Input", own_flags, &settings },
					     { "Naming", naming_flags, &settings.naming },
					     { "Logging", logging_flags },
					     { 0 } };
	const struct command_line line = {
		"symbolize",
		"FILE < ADDRESSES",
		"Prints for each address a line for each frame, and an empty one.\n",
		"  echo 1a20 | symbolize /bin/ls\n",
		groups,
		.max_operands = 1
	};
	int operand = options_parse(&line, argc, argv);
	static char output[64 * KIB];
	setvbuf(stdout, output, _IOFBF, sizeof(output));
	CLEANUP(loop_drop) struct loop *loop = NULL;
	struct library *library;
	if (operand == argc || loop_new(&loop) ||
	    library_new(loop, &settings.naming, (struct watch){ on_progress }, &library))
		return log_failure(1, "give the full path of a file, [kernel] or [vdso]");
	struct binary *binary = add_file(library, argv[operand], (pid_t)settings.task);
	while (binary_state(binary) == BINARY_PENDING)
		loop_run_once(loop);
	while (name_window(loop, binary, &settings))
		;
	binary_release(binary);
	library_free(library);
	log_peak_memory();
	return 0;
}
