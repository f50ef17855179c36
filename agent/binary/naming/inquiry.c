#include "binary/naming/inquiry.h"

#include "base/file.h"
#include "base/log.h"
#include "binary/indexer/spawn.h"
#include "binary/naming/demangled.h"
#include "binary/unwind/table.h"

#define MAX_FUNCTION_SIZE (256 * KIB)
#define STRAY_CODE_SIZE 256 /* What is read around code that is in no known function. */

static uint32_t flags_of(const struct cached_index *index)
{
	return index ? index->index.facts.flags : 0;
}

/* The files that lines come from, by enum indexer_input. */
static bool is_needed(const struct inquiry *inquiry, enum indexer_input source)
{
	const struct findings *findings = &inquiry->findings;
	if (source == INPUT_FILE)
		return flags_of(inquiry->index) & (HAS_DWARF | HAS_GO_TABLES);
	if (source == INPUT_DEBUG_FILE)
		return flags_of(findings->debug) & HAS_DWARF;
	return findings->files[source].stamp.size;
}

/* False if less was found than before, as when a container has ended: what is known then stays. */
static bool adopt_sources(struct inquiry *inquiry, const struct search *search)
{
	struct findings *findings = &inquiry->findings;
	if (flags_of(findings->debug) & ~flags_of(search->debug) & (HAS_DWARF | HAS_SYMTAB) ||
	    (is_needed(inquiry, INPUT_ALT_FILE) && search->files[INPUT_ALT_FILE].fd < 0))
		return false;
	if (search->debug != findings->debug) {
		cached_index_release(findings->debug);
		cached_index_release(MOVE(findings->debug_demangled));
		findings->debug = cached_index_share(search->debug);
	}
	for (size_t i = INPUT_DEBUG_FILE; i < NR_SOURCES; i++) {
		findings->files[i] = search->files[i];
		findings->files[i].fd = -1;
	}
	findings->lacks_alt_file = search->lacks_alt_file;
	findings->has_lines =
		is_needed(inquiry, INPUT_FILE) || is_needed(inquiry, INPUT_DEBUG_FILE);

	const struct cache_key parts[] = { findings->files[INPUT_DEBUG_FILE].id,
					   findings->files[INPUT_ALT_FILE].id,
					   { { inquiry->demangling } } };
	struct cache_key key = cache_derive(inquiry->errand.cache, findings->files[INPUT_FILE].id,
					    "lines", parts, sizeof(parts));
	if (!cache_key_equal(key, findings->lines.key))
		line_parts_drop(&findings->lines);
	findings->lines.key = key;
	return true;
}

static void demangle_symbols(struct inquiry *inquiry)
{
	struct findings *findings = &inquiry->findings;
	struct errand *errand = &inquiry->errand;
	if (findings->cannot_demangle)
		return;
	pulse_expect(&errand->due_ns, 2 * INDEXER_PATIENCE);
	if (!findings->demangled)
		findings->demangled = demangled_names_of(inquiry->index, inquiry->demangling, true,
							 &errand->problem);
	if (!findings->debug_demangled)
		findings->debug_demangled = demangled_names_of(findings->debug, inquiry->demangling,
							       true, &errand->problem);
	findings->cannot_demangle = errand->problem.err == -ENOEXEC;
}

static struct code_range function_around(const struct inquiry *inquiry, uint64_t offset,
					 uint32_t place)
{
	const struct index *index = &inquiry->index->index;
	const struct cached_index *debug = inquiry->findings.debug;
	uint64_t address = index->facts.code_base + place;
	const struct index_symbol *symbol = index_symbol_at(index, address);
	if (!symbol && debug)
		symbol = index_symbol_at(&debug->index, address);
	const struct function_extent *extent = symbol ? NULL : index_function_at(index, offset);
	uint64_t before = place % STRAY_CODE_SIZE, size = STRAY_CODE_SIZE;
	if (symbol || extent) {
		before = symbol ? address - symbol->address : offset - extent->offset;
		size = symbol ? symbol->size : extent->size;
	}
	if (size > MAX_FUNCTION_SIZE || before > place) {
		before = place % MAX_FUNCTION_SIZE;
		size = MAX_FUNCTION_SIZE;
	}
	return (struct code_range){ place - before, MIN(place - before + size, UINT32_MAX) };
}

static void plan(const struct inquiry *inquiry, struct range_set *ret)
{
	const struct line_parts *lines = &inquiry->findings.lines;
	CLEANUP(vec_drop) struct range_set functions = { 0 };
	VEC_EACH(offset, &inquiry->wanted.list) {
		uint32_t place;
		if (place_of(&inquiry->index->index, *offset, &place) &&
		    !line_parts_find(lines, place))
			vec_push(&functions.ranges, function_around(inquiry, *offset, place));
	}
	line_parts_plan(lines, &functions, ret);
}

/* Returns the child's output, or -errno. */
static int run_child(struct inquiry *inquiry, struct search *search, const struct range_set *ranges)
{
	struct errand *errand = &inquiry->errand;
	struct indexer_request request = indexer_request_for(TASK_LINES);
	request.demangling = inquiry->demangling;
	request.code_base = inquiry->index->index.facts.code_base;
	uint64_t size = 0;
	for (size_t i = 0; i < NR_SOURCES; i++) {
		if (!is_needed(inquiry, i))
			continue;
		int err = foreign_pin(errand->cache, &search->files[i], &errand->due_ns,
				      &errand->problem);
		if (err)
			return err;
		request.inputs[i] = search->files[i].fd;
		size += search->files[i].stamp.size;
	}
	pulse_expect(&errand->due_ns, INDEXER_PATIENCE);
	CLEANUP(fd_drop) int scratch = cache_scratch_file(errand->cache, &request.scratch_limit);
	CLEANUP(fd_drop)
	int list = file_in_memory(ranges->ranges.items,
				  ranges->ranges.len * sizeof(struct code_range));
	request.inputs[INPUT_SCRATCH] = scratch;
	request.inputs[INPUT_RANGES] = list;
	CLEANUP(fd_drop)
	int output = cache_run_indexer(errand->cache, &request, size, &errand->problem);
	for (size_t i = 0; i < NR_SOURCES && output >= 0; i++)
		if (is_needed(inquiry, i) && foreign_check(errand->cache, &search->files[i],
							   &errand->due_ns, &errand->problem))
			return -ESTALE;
	pulse_expect(&errand->due_ns, INDEXER_PATIENCE);
	return output < 0 ? output : fd_move(&output);
}

static void add_cached_parts(struct line_parts *lines, struct cache *cache)
{
	struct cached_index *part;
	while (lines->parts.len < MAX_PARTS &&
	       (part = cache_get(cache, line_parts_next_key(lines, cache))))
		line_parts_add(lines, part);
}

static void read_lines(struct inquiry *inquiry, struct search *search, bool has_sources)
{
	struct errand *errand = &inquiry->errand;
	struct line_parts *lines = &inquiry->findings.lines;
	add_cached_parts(lines, errand->cache);
	CLEANUP(vec_drop) struct range_set ranges = { 0 };
	plan(inquiry, &ranges);
	if (!ranges.ranges.len || inquiry->postpones_lines)
		return;
	inquiry->has_failed = true;
	inquiry->is_hopeless = lines->parts.len == MAX_PARTS;
	if (inquiry->is_hopeless) {
		problem_set(&errand->problem, 0, "%d pieces of it were read already", MAX_PARTS);
		return;
	}
	inquiry->is_gone =
		!has_sources || (is_needed(inquiry, INPUT_FILE) && !search_for_binary(search));
	if (inquiry->is_gone)
		return;
	log_debug("reading lines for %zu bytes of %s", (size_t)range_set_size(&ranges),
		  inquiry->origin.path);
	CLEANUP(fd_drop) int output = run_child(inquiry, search, &ranges);
	inquiry->is_hopeless = output == -ENOEXEC;
	if (output < 0)
		return;
	/* Another copy of the file, as in a container of the same image, may have taken our number.
	 */
	add_cached_parts(lines, errand->cache);
	if (lines->parts.len == MAX_PARTS)
		return;
	struct cached_index *part =
		cache_put(errand->cache, line_parts_next_key(lines, errand->cache), output, true,
			  &errand->problem);
	if (!part)
		return;
	line_parts_add(lines, part);
	inquiry->has_failed = false;
	if (part->index.facts.problem)
		problem_set(&errand->problem, 0, "%s",
			    index_string(&part->index, part->index.facts.problem));
}

void inquiry_run(struct errand *errand)
{
	struct inquiry *inquiry = (struct inquiry *)errand;
	struct findings *findings = &inquiry->findings;
	CLEANUP(search_drop)
	struct search search = { errand->cache, &errand->due_ns, inquiry->origin,
				 &inquiry->index->index };
	memcpy(search.known, findings->files, sizeof(search.known));
	search_for_debug_files(&search);
	inquiry->missing = search.missing;
	bool has_sources = adopt_sources(inquiry, &search);
	demangle_symbols(inquiry);
	if (findings->has_lines)
		read_lines(inquiry, &search, has_sources);
	inquiry->has_failed |= errand->problem.err == -ENOMEM;
	if (search.files[INPUT_FILE].fd >= 0)
		findings->files[INPUT_FILE].stamp = search.files[INPUT_FILE].stamp;
	cached_index_shed(inquiry->index);
	cached_index_shed(findings->debug);
}

void inquiry_drop(struct errand *errand)
{
	struct inquiry *inquiry = (struct inquiry *)errand;
	findings_drop(&inquiry->findings);
	vec_free(&inquiry->wanted.list);
	cached_index_release(inquiry->index);
	free((char *)inquiry->origin.path);
}
