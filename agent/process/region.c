#include "process/region.h"

#include <string.h>

#include "base/alloc.h"
#include "base/hash.h"
#include "base/text.h"

#define DELETED " (deleted)"
#define ANONYMOUS "[anon]"

static enum code_source source_of(const struct mapping_facts *facts)
{
	/* A 32-bit process has a vDSO of its own, which we have no copy of. */
	if (strcmp(facts->path, "[vdso]") == 0 && facts->start > UINT32_MAX)
		return SOURCE_VDSO;
	/* A JIT may write its code through a second mapping; a loader maps its files privately. */
	bool is_shared_memory = (facts->is_shared && text_starts_with(facts->path, "/memfd:")) ||
				strcmp(facts->path, "/dev/zero" DELETED) == 0 ||
				text_starts_with(facts->path, "/anon_hugepage") ||
				text_starts_with(facts->path, "/SYSV");
	return facts->inode && *facts->path == '/' && !is_shared_memory ? SOURCE_FILE
									: SOURCE_ANONYMOUS;
}

static struct code_file *find_file(struct hashmap *registry, const struct mapping_facts *facts)
{
	enum code_source source = source_of(facts);
	const char *path = facts->path;
	if (source == SOURCE_ANONYMOUS && !text_starts_with(path, "[v") &&
	    !text_starts_with(path, "/memfd:"))
		path = ANONYMOUS;
	size_t len = strlen(path) - (text_ends_with(path, DELETED) ? strlen(DELETED) : 0);
	const uint64_t identity[] = { hash_bytes(path, len), source, facts->device, facts->inode,
				      facts->generation };
	uint64_t key = hash_bytes(identity,
				  source == SOURCE_FILE ? sizeof(identity) : 2 * sizeof(*identity));
	struct code_file *file = hashmap_get(registry, &key);
	if (file)
		return code_file_share(file);
	file = must_calloc(1, sizeof(*file) + len + 1);
	*file = (struct code_file){ 1, source, registry, key, facts->device, facts->inode };
	memcpy(file->path, path, len);
	hashmap_put(registry, &key, file);
	return file;
}

struct code_file *code_file_share(struct code_file *file)
{
	file->references++;
	return file;
}

void code_file_release(struct code_file *file)
{
	if (!file || --file->references)
		return;
	hashmap_remove(file->registry, &file->key);
	binary_release(file->binary);
	free(file);
}

struct region *region_new(struct hashmap *registry, const struct mapping_facts *facts,
			  uint64_t since_ns, uint64_t seen_ns)
{
	struct region *region = NEW(struct region);
	struct code_file *file = find_file(registry, facts);
	*region = (struct region){
		.references = 1,
		.binding = file->source == SOURCE_ANONYMOUS ? REGION_BOUND : REGION_UNBOUND,
		.start = facts->start,
		.end = facts->end,
		.offset = file->source == SOURCE_FILE ? facts->offset : 0,
		.since_ns = since_ns,
		.seen_ns = seen_ns,
		.file = file,
	};
	return region;
}

struct region *region_slice(const struct region *region, uint64_t start, uint64_t end)
{
	struct region *slice = must_copy(region, sizeof(*region));
	slice->references = 1;
	slice->start = start;
	slice->end = end;
	slice->offset = region_file_offset(region, start);
	code_file_share(slice->file);
	if (slice->binary)
		binary_share(slice->binary);
	return slice;
}

struct region *region_share(struct region *region)
{
	region->references++;
	return region;
}

void region_release(struct region *region)
{
	if (!region || --region->references)
		return;
	code_file_release(region->file);
	binary_release(region->binary);
	free(region);
}

bool region_same_code(const struct region *a, const struct region *b)
{
	if (a->file->source != SOURCE_FILE || b->file->source != SOURCE_FILE)
		return a->file == b->file;
	if (a->binary && b->binary && a->binary != b->binary)
		return false;
	/* On an overlay, perf and /proc may give different devices for one file. */
	return a->file->inode == b->file->inode && strcmp(a->file->path, b->file->path) == 0 &&
	       a->start - a->offset == b->start - b->offset;
}
