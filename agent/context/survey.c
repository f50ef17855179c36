#include "context/survey.h"

#include "base/cleanup.h"
#include "base/hash.h"
#include "context/tls_place.h"
#include "process/procfs.h"

#define MAX_OBJECTS 2048
#define MAX_CONTEXT_MAPPINGS 4
#define MAX_SEGMENT_ALIGNMENT (2 * MIB)

struct listing {
	struct mapping_facts file_start; /* The last mapping of a file's first byte. */
	VEC(uint64_t) objects;
	uint64_t last_object_inode, hash; /* Of where each object's segments start. */
	uint64_t contexts[MAX_CONTEXT_MAPPINGS];
	size_t nr_contexts;
};

/* Only files with code are touched: reading a database or a device could cost its owner. */
static void note_mapping(void *context, const struct mapping_facts *facts, bool is_code)
{
	struct listing *listing = context;
	if (process_context_is_named(facts->path) && listing->nr_contexts < MAX_CONTEXT_MAPPINGS)
		listing->contexts[listing->nr_contexts++] = facts->start;
	struct mapping_facts *start = &listing->file_start;
	/* lld pads nothing, so several segments of a small file may begin in its first page. */
	bool is_later_segment = facts->inode == start->inode &&
				facts->start - start->start <= MAX_SEGMENT_ALIGNMENT;
	if (!facts->offset && facts->inode && !is_later_segment)
		*start = *facts;
	if (is_code && start->inode && start->inode == facts->inode &&
	    listing->objects.len < MAX_OBJECTS) {
		vec_push(&listing->objects, start->start);
		listing->last_object_inode = start->inode;
		start->inode = 0;
	}
	/* A loader maps code before data, and an object with no data yet seems to define nothing.
	 */
	if (facts->inode && facts->inode == listing->last_object_inode)
		listing->hash = hash_bytes((uint64_t[]){ listing->hash, facts->start },
					   2 * sizeof(uint64_t));
}

void survey_run(struct survey *survey)
{
	struct listing listing = { 0 };
	struct target_memory memory = { survey->pid };
	survey->err = procfs_each_mapping(survey->pid, note_mapping, &listing);
	for (size_t i = 0; i < listing.nr_contexts && !survey->has_context; i++) {
		int err = process_context_read(&memory, listing.contexts[i], &survey->context);
		survey->has_context = !err;
		survey->is_unsettled |= err == -EAGAIN;
	}
	bool has_moved = survey->tls.witness_address &&
			 memory_u64(&memory, survey->tls.witness_address) != survey->tls.witness;
	if (survey->context.has_other_schema) {
		survey->tls = (struct tls_place){ 0 };
		survey->objects_hash = 0;
	} else if (listing.objects.len && (listing.hash != survey->objects_hash || has_moved)) {
		survey->tls = (struct tls_place){ 0 };
		int err = tls_place_find(&memory, listing.objects.items, listing.objects.len,
					 &survey->tls);
		survey->is_unsettled |= err == -EAGAIN;
		survey->objects_hash = err == -EAGAIN || memory.err ? 0 : listing.hash;
	}
	if (memory.err == -EPERM)
		survey->err = -EPERM;
	vec_free(&listing.objects);
}
