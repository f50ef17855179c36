#include "collect/window.h"

#include <inttypes.h>
#include <string.h>

#include "base/text.h"
#include "collect/window_rows.h"

#define MAX_WINDOW_MEMORY (256 * MIB)

struct module {
	struct binary *binary;	/* NULL if the file could not be had, or there is none. */
	struct code_file *file; /* NULL for the kernel. */
	struct vm *vm;		/* Instead of both; a perf map's keeps the file. */
	const struct runtime *plumbing_of;
};

enum site_kind {
	SITE_CODE,
	SITE_CUT,     /* `offset` is the reason. */
	SITE_RUNTIME, /* `offset` is in runtime_frames. */
};

struct site {
	uint64_t offset;
	uint32_t module, kind;
};

struct window *window_new(uint64_t start_ns, const struct sampling_options *options)
{
	struct window *window = NEW(struct window);
	window->start_ns = start_ns;
	window_open_profiles(window, options);
	return window;
}

static const struct module *module_at(const struct window *window, uint32_t id)
{
	return intern_bytes(&window->modules, id);
}

static const struct site *site_at(const struct window *window, uint32_t id)
{
	return intern_bytes(&window->sites, id);
}

void window_free(struct window *window)
{
	for (uint32_t id = 0; id < intern_count(&window->modules); id++) {
		binary_release(module_at(window, id)->binary);
		code_file_release(module_at(window, id)->file);
		vm_release(module_at(window, id)->vm);
	}
	label_memo_drop(&window->labels);
	intern_drop(&window->modules);
	intern_drop(&window->runtime_frames);
	intern_drop(&window->sites);
	intern_drop(&window->stacks);
	intern_drop(&window->rows);
	vec_free(&window->sums);
	vec_free(&window->named);
	vec_free(&window->awaited);
	window_free_profiles(window);
	free(window);
}

static uint32_t add_module(struct window *window, struct module module)
{
	uint32_t nr_modules = intern_count(&window->modules);
	if (nr_modules &&
	    memcmp(module_at(window, window->last_module), &module, sizeof(module)) == 0)
		return window->last_module;
	window->last_module = intern_add(&window->modules, &module, sizeof(module));
	if (window->last_module == nr_modules && module.binary)
		binary_share(module.binary);
	if (window->last_module == nr_modules && module.file)
		code_file_share(module.file);
	if (window->last_module == nr_modules && module.vm)
		vm_share(module.vm);
	return window->last_module;
}

static uint32_t add_code_site(struct window *window, struct module module, uint64_t offset)
{
	struct site site = { offset, add_module(window, module), SITE_CODE };
	return intern_add(&window->sites, &site, sizeof(site));
}

uint32_t window_user_site(struct window *window, const struct region *region, uint64_t address)
{
	/* Addresses in a JIT's memory mean nothing later, so all of it is one site. */
	uint64_t offset =
		region->file->source == SOURCE_ANONYMOUS ? 0 : region_file_offset(region, address);
	return add_code_site(window, (struct module){ region->binary, region->file }, offset);
}

uint32_t window_plumbing_site(struct window *window, const struct region *region, uint64_t address,
			      const struct runtime *runtime)
{
	struct module module = { region->binary, region->file, NULL,
				 runtime->is_plumbing ? runtime : NULL };
	return add_code_site(window, module, region_file_offset(region, address));
}

static uint32_t add_runtime_site(struct window *window, struct module module, struct frame frame)
{
	struct site site = { intern_add(&window->runtime_frames, &frame, sizeof(frame)),
			     add_module(window, module), SITE_RUNTIME };
	return intern_add(&window->sites, &site, sizeof(site));
}

static bool keep_name(struct window *window, uint32_t id);

uint32_t window_runtime_site(struct window *window, struct vm *vm, struct frame frame)
{
	uint32_t nr_sites = intern_count(&window->sites);
	uint32_t id = add_runtime_site(window, (struct module){ .vm = vm }, frame);
	if (id == nr_sites && !keep_name(window, id)) {
		vm_want_name(vm, frame);
		vec_push(&window->awaited, { vm, id, vm->nr_batches });
	}
	return id;
}

uint32_t window_perf_map_site(struct window *window, const struct region *region, struct vm *vm,
			      struct frame frame)
{
	return add_runtime_site(window, (struct module){ .file = region->file, .vm = vm }, frame);
}

static struct frame runtime_frame_at(const struct window *window, const struct site *site)
{
	return *(const struct frame *)intern_bytes(&window->runtime_frames, site->offset);
}

uint32_t window_kernel_site(struct window *window, struct binary *kernel, uint64_t address)
{
	return add_code_site(window, (struct module){ kernel }, address);
}

uint32_t window_cut_site(struct window *window, enum stack_end reason)
{
	struct site site = { reason, 0, SITE_CUT };
	return intern_add(&window->sites, &site, sizeof(site));
}

bool window_has_room(const struct window *window)
{
	return intern_memory(&window->sites) + intern_memory(&window->runtime_frames) +
		       intern_memory(&window->stacks) + intern_memory(&window->rows) +
		       profile_memory(window->report.profile) <
	       MAX_WINDOW_MEMORY;
}

static bool is_kept(const struct window *window, uint32_t id)
{
	return id < window->named.len && window->named.items[id].is_kept;
}

void window_request_names(struct window *window, struct library *library)
{
	window->some_names_requested = true;
	window->names_requested = !window->nr_pending;
	for (uint32_t id = 0; id < intern_count(&window->sites); id++) {
		const struct site *site = site_at(window, id);
		struct binary *binary =
			site->kind == SITE_CODE ? module_at(window, site->module)->binary : NULL;
		if (binary)
			binary_want_name(binary, site->offset);
		if (site->kind == SITE_RUNTIME && !is_kept(window, id))
			vm_want_name(module_at(window, site->module)->vm,
				     runtime_frame_at(window, site));
	}
	for (uint32_t id = 0; id < intern_count(&window->modules); id++)
		if (module_at(window, id)->vm)
			vm_fetch_names(module_at(window, id)->vm);
	library_fetch_names(library);
}

bool window_names_pending(const struct window *window)
{
	for (uint32_t id = 0; id < intern_count(&window->modules); id++) {
		const struct binary *binary = module_at(window, id)->binary;
		const struct vm *vm = module_at(window, id)->vm;
		if (vm && vm_names_pending(vm) && !vm_hangs(vm))
			return true;
		if (binary &&
		    (binary_state(binary) == BINARY_PENDING || binary_names_pending(binary)))
			return true;
	}
	return false;
}

static void describe_site(const struct module *module, uint64_t offset,
			  struct code_description *ret)
{
	if (module->binary) {
		binary_describe(module->binary, offset, ret);
		return;
	}
	memset(ret, 0, offsetof(struct code_description, frames));
	ret->address = ret->function_start = offset;
	ret->segment_limit = INT64_MAX;
	ret->build_id = ret->module = "";
}

static uint32_t add_mapping(struct profile *profile, const struct module *module,
			    const struct code_description *code)
{
	char kernel_file[128];
	if (!module->file)
		(void)snprintf(kernel_file, sizeof(kernel_file), KERNEL_MAPPING_PREFIX "%s",
			       code->module);
	struct mapping mapping = { code->segment_start, code->segment_limit, code->segment_offset };
	mapping.file = profile_add_string(profile, module->file ? module->file->path : kernel_file);
	mapping.build_id = profile_add_string(profile, code->build_id);
	return profile_add_mapping(profile, mapping);
}

static uint32_t add_nameless_location(struct profile *profile, uint32_t mapping,
				      const struct module *module,
				      const struct code_description *code)
{
	const char *file = *code->module ? code->module : "[kernel]";
	if (module->file)
		file = text_base_name(module->file->path);
	char name[NAME_MAX + 32];
	if (code->function_start)
		(void)snprintf(name, sizeof(name), "%.*s+0x%" PRIx64, NAME_MAX, file,
			       code->function_start);
	return profile_add_named_location(profile, mapping, code->address,
					  code->function_start ? name : file);
}

static struct named_site add_lines(struct profile *profile, uint32_t mapping,
				   const struct code_description *code)
{
	struct line lines[MAX_INLINE_DEPTH];
	for (unsigned i = 0; i < code->nr_frames; i++) {
		const struct source_frame *frame = &code->frames[i];
		struct function function = { profile_add_string(profile, frame->name) };
		function.system_name = frame->system_name == frame->name
					       ? function.name
					       : profile_add_string(profile, frame->system_name);
		function.file = profile_add_string(profile, frame->file);
		function.start_line = frame->start_line;
		lines[i] = (struct line){ profile_add_function(profile, function), frame->line };
	}
	uint32_t location =
		profile_add_location(profile, mapping, code->address, lines, code->nr_frames);
	return (struct named_site){ location, true, true };
}

static struct named_site name_runtime_frame(struct profile *profile, struct vm *vm,
					    struct frame frame)
{
	struct code_description code;
	int nr_frames = vm_describe(vm, frame, code.frames);
	if (!nr_frames)
		return (struct named_site){ SITE_LEFT_OUT };
	char text[64];
	(void)snprintf(text, sizeof(text), RUNTIME_MAPPING_PREFIX "%s]", vm->runtime->name);
	uint32_t mapping = profile_add_mapping(
		profile, (struct mapping){ .file = profile_add_string(profile, text) });
	if (nr_frames < 0) {
		(void)snprintf(text, sizeof(text), "[unknown %s function]", vm->runtime->name);
		return (struct named_site){ profile_add_named_location(profile, mapping, 0, text),
					    true };
	}
	code.address = 0;
	code.nr_frames = nr_frames;
	return add_lines(profile, mapping, &code);
}

/* Also those that were inlined. False if nothing is left. */
static bool remove_plumbing(const struct runtime *runtime, struct code_description *code)
{
	unsigned kept = 0;
	for (unsigned i = 0; i < code->nr_frames; i++)
		if (!runtime->is_plumbing(code->frames[i].name))
			code->frames[kept++] = code->frames[i];
	bool is_all_plumbing =
		!kept || runtime->is_plumbing(code->frames[code->nr_frames - 1].name);
	code->nr_frames = kept;
	return !is_all_plumbing;
}

static struct named_site name_site(const struct window *window, const struct site *site)
{
	struct profile *profile = window->report.profile;
	if (site->kind == SITE_CUT) {
		char name[64];
		(void)snprintf(name, sizeof(name), TRUNCATED_PREFIX "%s]",
			       stack_end_text(site->offset));
		return (struct named_site){ profile_add_named_location(profile, PROFILE_NO_MAPPING,
								       0, name) };
	}
	const struct module *module = module_at(window, site->module);
	if (site->kind == SITE_RUNTIME &&
	    (!module->file || vm_describe(module->vm, runtime_frame_at(window, site), NULL) > 0))
		return name_runtime_frame(profile, module->vm, runtime_frame_at(window, site));
	struct code_description code;
	describe_site(module, site->kind == SITE_CODE ? site->offset : 0, &code);
	if (module->plumbing_of && !remove_plumbing(module->plumbing_of, &code))
		return (struct named_site){ SITE_LEFT_OUT };
	uint32_t mapping = add_mapping(profile, module, &code);
	if (!code.nr_frames)
		return (struct named_site){ add_nameless_location(profile, mapping, module, &code),
					    true };

	return add_lines(profile, mapping, &code);
}

static void set_name(struct window *window, uint32_t id)
{
	while (window->named.len <= id)
		vec_push(&window->named, { 0 });
	window->named.items[id] = name_site(window, site_at(window, id));
	window->named.items[id].is_kept = true;
}

static bool keep_name(struct window *window, uint32_t id)
{
	const struct site *site = site_at(window, id);
	struct vm *vm = module_at(window, site->module)->vm;
	if (vm_describe(vm, runtime_frame_at(window, site), NULL) < 0)
		return false;
	set_name(window, id);
	return true;
}

void window_keep_names(struct window *window)
{
	size_t len = 0;
	VEC_EACH(each, &window->awaited) {
		bool has_news = each->nr_batches != each->vm->nr_batches;
		each->nr_batches = each->vm->nr_batches;
		if (!(has_news && keep_name(window, each->site)) && vm_names_pending(each->vm))
			window->awaited.items[len++] = *each;
	}
	window->awaited.len = len;
}

void window_finish(struct window *window)
{
	for (uint32_t id = 0; id < intern_count(&window->sites); id++)
		if (!is_kept(window, id))
			set_name(window, id);
	window_fill_profiles(window, window->named.items);
}
