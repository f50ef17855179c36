#include "binary/naming/demangled.h"

#include <string.h>

#include "base/file.h"
#include "binary/demangle/suffix.h"

#define COPY_STEP (256 * KIB)

/* In steps, so that the whole index is never resident here. */
static int copy_for_child(const struct cached_index *index)
{
	CLEANUP(fd_drop) int fd = file_in_memory(NULL, 0);
	for (size_t at = 0; at < index->size && fd >= 0; at += COPY_STEP) {
		if (file_write_all(fd, (char *)index->mapping + at,
				   MIN(index->size - at, COPY_STEP)))
			return -1;
		cached_index_shed(index);
	}
	return fd_move(&fd);
}

struct cached_index *demangled_names_of(struct cached_index *symbols, enum demangling demangling,
					bool is_lasting, struct problem *problem)
{
	if (!symbols || !(symbols->index.facts.flags & HAS_MANGLED_NAMES) ||
	    demangling == DEMANGLE_NONE)
		return NULL;
	struct cache *cache = symbols->cache;
	struct cache_key key =
		cache_derive(cache, symbols->key, "demangled", &demangling, sizeof(demangling));
	struct cached_index *known = is_lasting ? cache_get(cache, key) : NULL;
	if (known)
		return known;
	CLEANUP(fd_drop) int input = copy_for_child(symbols);
	struct indexer_request request = indexer_request_for(TASK_DEMANGLE);
	request.demangling = demangling;
	request.inputs[INPUT_FILE] = input;
	CLEANUP(fd_drop) int output = cache_run_indexer(cache, &request, symbols->size, problem);
	return output < 0 ? NULL : cache_put(cache, key, output, is_lasting, problem);
}

struct source_frame frame_of_symbol(struct library *library, const struct index *index,
				    const struct index_symbol *symbol,
				    const struct index *demangled)
{
	const char *raw = index_string(index, symbol->name);
	size_t number = symbol - (const struct index_symbol *)index_item(index, SECTION_SYMBOLS, 0);
	const string_ref *readable = index_item(demangled, SECTION_DEMANGLED, number);
	if (readable && *readable)
		return (struct source_frame){ index_string(demangled, *readable), raw, "" };
	bool keeps_suffix =
		library->demangling != DEMANGLE_SHORT || index->facts.flags & HAS_GO_TABLES;
	size_t len = keeps_suffix ? 0 : length_without_clone_suffix(raw);
	if (keeps_suffix || !raw[len])
		return (struct source_frame){ raw, raw, "" };
	memcpy(library->name, raw, len);
	library->name[len] = '\0';
	return (struct source_frame){ library->name, raw, "" };
}
