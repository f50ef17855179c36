#include "binary/kernel/kernel.h"

#include <fcntl.h>
#include <string.h>

#include "base/log.h"
#include "base/text.h"
#include "binary/errand.h"
#include "binary/indexer/spawn.h"
#include "binary/kernel/modules.h"
#include "binary/naming/demangled.h"

#define MAX_PROGRAMS 16384
#define MAX_DOUBTS 1024
#define DOUBT_ALIGNMENT 4096
/* Samples that were taken in a program are named a little after it is gone. */
#define TRIMS_TO_REMEMBER 3

/* A BPF program or a trampoline that perf told of. */
struct program {
	uint64_t start, size;
	char *name;
	unsigned trims_left; /* Zero while it is loaded. */
};

struct addresses {
	VEC(uint64_t) pages;
};

struct kernel {
	struct binary *binary;
	struct cached_index *demangled;
	bool was_asked_for, is_reading;
	uint64_t text_start, text_size;
	VEC(struct program) programs; /* Ascending and apart. */
	struct addresses doubts;      /* Wanted, and in modules that may have changed. */
};

struct kernel_reading {
	struct errand errand;
	enum demangling demangling;
	struct addresses doubts;
	struct cached_index *old, *index, *demangled;
};

struct kernel *kernel_new(struct library *library)
{
	struct kernel *kernel = NEW(struct kernel);
	kernel->binary = binary_new(library, &(struct file_origin){ "[kernel]" });
	return kernel;
}

void kernel_free(struct kernel *kernel)
{
	VEC_EACH(program, &kernel->programs)
		free(program->name);
	vec_free(&kernel->programs);
	vec_free(&kernel->doubts.pages);
	cached_index_release(kernel->demangled);
	binary_free(kernel->binary);
	free(kernel);
}

struct binary *kernel_binary(const struct kernel *kernel)
{
	return kernel->binary;
}

static bool has_new_module(const struct kernel_reading *reading, const struct module_list *modules)
{
	const struct index *old = &reading->old->index;
	VEC_EACH(page, &reading->doubts.pages) {
		const struct module *module = modules_find(modules, *page);
		const struct index_segment *known =
			module ? index_segment_at(old, module->start) : NULL;
		if (module &&
		    (!known || known->offset != module->start || known->size != module->size ||
		     strcmp(index_string(old, known->name), module->name) != 0))
			return true;
	}
	return false;
}

/* kallsyms cannot be read in part, so it is read again only once a new module was sampled. */
static void run_reading(struct errand *errand)
{
	struct kernel_reading *reading = (struct kernel_reading *)errand;
	pulse_expect(&errand->due_ns, INDEXER_PATIENCE);
	CLEANUP(vec_drop) struct module_list modules = { 0 };
	modules_read(&modules);
	if (reading->old && !has_new_module(reading, &modules))
		return;
	/* What it shows depends on who opened it, not on who reads. */
	CLEANUP(fd_drop) int kallsyms = open("/proc/kallsyms", O_RDONLY | O_CLOEXEC);
	if (kallsyms < 0) {
		problem_set(
			&errand->problem, -errno,
			"cannot open /proc/kallsyms: %s; it needs a kernel with CONFIG_KALLSYMS",
			strerror(errno));
		return;
	}
	CLEANUP(fd_drop) int described = modules_describe(&modules);
	struct indexer_request request = indexer_request_for(TASK_KERNEL);
	request.inputs[INPUT_FILE] = kallsyms;
	request.inputs[INPUT_MODULES] = described;
	CLEANUP(fd_drop)
	int output = cache_run_indexer(errand->cache, &request, 0, &errand->problem);
	if (output < 0)
		return;
	/* It holds the kernel's addresses, which are secret and change with each boot. */
	reading->index =
		cache_put(errand->cache, (struct cache_key){ 0 }, output, false, &errand->problem);
	reading->demangled =
		demangled_names_of(reading->index, reading->demangling, false, &errand->problem);
}

static void end_reading(struct errand *errand)
{
	struct binary *binary = errand->binary;
	binary->library->kernel->is_reading = false;
	if (binary->state != BINARY_PENDING)
		return;
	log_warning("kernel frames have no names: %s",
		    errand->given_up ? "/proc/kallsyms does not answer" : errand->problem.text);
	binary->state = BINARY_FAILED;
}

static void finish_reading(struct errand *errand)
{
	struct kernel_reading *reading = (struct kernel_reading *)errand;
	struct binary *binary = errand->binary;
	struct kernel *kernel = binary->library->kernel;
	if (reading->index) {
		log_debug("read the kernel's symbols");
		cached_index_release(binary->index);
		cached_index_release(kernel->demangled);
		binary->index = MOVE(reading->index);
		kernel->demangled = MOVE(reading->demangled);
		binary->state = BINARY_READY;
		kernel->text_size = 0;
	} else if (errand->problem.err == -ENOEXEC) {
		binary->retry_ns = 0;
	} else {
		binary_retry_later(binary);
	}
	end_reading(errand);
}

static void drop_reading(struct errand *errand)
{
	struct kernel_reading *reading = (struct kernel_reading *)errand;
	vec_free(&reading->doubts.pages);
	cached_index_release(reading->old);
	cached_index_release(reading->index);
	cached_index_release(reading->demangled);
}

static void start_reading(struct kernel *kernel)
{
	static const struct errand_type type = { run_reading, end_reading, finish_reading,
						 drop_reading };
	struct kernel_reading *reading = NEW(struct kernel_reading);
	reading->demangling = kernel->binary->library->demangling;
	reading->old = cached_index_share(kernel->binary->index);
	reading->doubts = kernel->doubts;
	kernel->doubts = (struct addresses){ 0 };
	kernel->is_reading = errand_start(&reading->errand, &type, kernel->binary, LANE_KERNEL);
	kernel->was_asked_for |= kernel->is_reading;
}

struct binary *library_kernel(struct library *library)
{
	if (!library->kernel->was_asked_for)
		start_reading(library->kernel);
	return binary_share(library->kernel->binary);
}

/* The number of the first program that ends after @address. */
static size_t program_from(const struct kernel *kernel, uint64_t address)
{
	size_t low = 0, high = kernel->programs.len;
	while (low < high) {
		size_t middle = low + (high - low) / 2;
		const struct program *program = &kernel->programs.items[middle];
		if (program->start + program->size <= address)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

static const struct program *program_at(const struct kernel *kernel, uint64_t address)
{
	size_t at = program_from(kernel, address);
	if (at == kernel->programs.len || kernel->programs.items[at].start > address)
		return NULL;
	return &kernel->programs.items[at];
}

void library_note_kernel_code(struct library *library, uint64_t start, uint64_t size,
			      const char *name)
{
	struct kernel *kernel = library->kernel;
	if (!start || start + size <= start)
		return;
	vec_reserve(&kernel->programs, kernel->programs.len + 1);
	struct program *programs = kernel->programs.items;
	size_t first = program_from(kernel, start), end = first;
	for (; end < kernel->programs.len && programs[end].start < start + size; end++)
		programs[end].trims_left = TRIMS_TO_REMEMBER;
	if (!name || (first == end && kernel->programs.len >= MAX_PROGRAMS))
		return;
	for (size_t i = first; i < end; i++)
		free(programs[i].name);
	memmove(&programs[first + 1], &programs[end],
		(kernel->programs.len - end) * sizeof(*programs));
	kernel->programs.len += first + 1 - end;
	programs[first] = (struct program){ start, size, must_strdup(name) };
}

void kernel_trim(struct kernel *kernel)
{
	index_trim(kernel->demangled);
	size_t len = 0;
	VEC_EACH(program, &kernel->programs) {
		if (program->trims_left && !--program->trims_left)
			free(program->name);
		else
			kernel->programs.items[len++] = *program;
	}
	kernel->programs.len = len;
}

static bool is_core_text(struct kernel *kernel, uint64_t address)
{
	if (address - kernel->text_start < kernel->text_size)
		return true;
	const struct index_segment *segment =
		index_segment_at(index_to_read(kernel->binary->index), address);
	if (!segment || segment->name || segment->size < MIB)
		return false;
	kernel->text_start = segment->offset;
	kernel->text_size = segment->size;
	return true;
}

void kernel_want_name(struct kernel *kernel, uint64_t address)
{
	if (kernel->binary->state != BINARY_READY || is_core_text(kernel, address))
		return;
	const struct program *program = program_at(kernel, address);
	if (program && !program->trims_left)
		return;
	uint64_t page = address - address % DOUBT_ALIGNMENT;
	VEC_EACH(known, &kernel->doubts.pages)
		if (*known == page)
			return;
	if (kernel->doubts.pages.len < MAX_DOUBTS)
		vec_push(&kernel->doubts.pages, page);
}

void kernel_fetch_names(struct kernel *kernel)
{
	if (!kernel->is_reading && (kernel->doubts.pages.len || binary_claim_retry(kernel->binary)))
		start_reading(kernel);
}

bool kernel_names_pending(const struct kernel *kernel)
{
	return kernel->is_reading;
}

static void describe_program(const struct program *program, uint64_t address,
			     struct code_description *ret)
{
	ret->address = address - program->start;
	ret->segment_limit = program->size;
	ret->module = text_starts_with(program->name, "bpf_") ? "bpf" : "";
	ret->frames[ret->nr_frames++] = (struct source_frame){ program->name, program->name, "" };
}

void kernel_describe(struct kernel *kernel, uint64_t address, struct code_description *ret)
{
	const struct program *program = program_at(kernel, address);
	if (program) {
		describe_program(program, address, ret);
		return;
	}
	const struct index *index = index_to_read(kernel->binary->index);
	const struct index_segment *segment = index_segment_at(index, address);
	if (!segment)
		return;
	ret->address = ret->function_start = address - segment->offset;
	ret->segment_limit = segment->size;
	ret->build_id = index_string(index, segment->build_id);
	ret->module = index_string(index, segment->name);
	const struct index_symbol *symbol = index_symbol_at(index, address);
	if (!symbol || symbol->address < segment->offset)
		return;
	ret->function_start = symbol->address - segment->offset;
	ret->frames[ret->nr_frames++] = frame_of_symbol(kernel->binary->library, index, symbol,
							index_to_read(kernel->demangled));
}
