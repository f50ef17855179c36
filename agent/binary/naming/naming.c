/* Decides when a binary's names are worth an errand. Most windows need none. */
#include "binary/naming/naming.h"

#include "base/log.h"
#include "binary/kernel/kernel.h"
#include "binary/naming/debuginfod.h"
#include "binary/naming/inquiry.h"

#define MAX_WANTED (1 << 18)
#define SEARCH_PERIOD (5 * MINUTE) /* A debug package may be installed at any time. */
#define FIRST_REST (10 * SECOND)

static struct findings findings_copy(const struct findings *findings)
{
	struct findings copy = *findings;
	cached_index_share(copy.debug);
	cached_index_share(copy.demangled);
	cached_index_share(copy.debug_demangled);
	copy.lines = line_parts_copy(&findings->lines);
	return copy;
}

void findings_drop(struct findings *findings)
{
	cached_index_release(findings->debug);
	cached_index_release(findings->demangled);
	cached_index_release(findings->debug_demangled);
	line_parts_drop(&findings->lines);
}

void naming_free(struct naming *naming)
{
	if (!naming)
		return;
	findings_drop(&naming->findings);
	vec_free(&naming->wanted.list);
	free(naming);
}

void naming_trim(struct naming *naming)
{
	if (!naming)
		return;
	index_trim(naming->findings.debug);
	index_trim(naming->findings.demangled);
	index_trim(naming->findings.debug_demangled);
	VEC_EACH(part, &naming->findings.lines.parts)
		index_trim(*part);
}

bool place_of(const struct index *index, uint64_t offset, uint32_t *ret)
{
	const struct index_segment *segment = index_segment_at(index, offset);
	uint64_t place = UINT64_MAX;
	if (segment)
		place = offset - segment->offset + segment->address - index->facts.code_base;
	*ret = place;
	return place < UINT32_MAX;
}

static void complain(struct binary *binary, const char *reason)
{
	if (!binary->naming->has_complained)
		log_warning("%s lacks some names or lines: %s", binary->origin.path, reason);
	binary->naming->has_complained = true;
}

static void start_inquiry(struct binary *binary);

static void give_up_inquiry(struct errand *errand)
{
	errand->binary->naming->is_stuck = true;
	complain(errand->binary, "its filesystem does not answer");
}

static void finish_inquiry(struct errand *errand)
{
	struct inquiry *inquiry = (struct inquiry *)errand;
	struct binary *binary = errand->binary;
	struct naming *naming = binary->naming;
	findings_drop(&naming->findings);
	naming->findings = inquiry->findings;
	inquiry->findings = (struct findings){ 0 };
	naming->is_busy = naming->is_stuck = false;

	naming->nr_failures = inquiry->has_failed ? naming->nr_failures + 1 : 0;
	if (inquiry->has_failed)
		naming->resting_until_ns =
			clock_now_ns() + (FIRST_REST << MIN(naming->nr_failures - 1, 6));
	if (inquiry->is_hopeless)
		naming->resting_until_ns = UINT64_MAX;
	if (inquiry->is_gone)
		log_debug("%s is gone, so its lines cannot be read", binary->origin.path);
	if (*errand->problem.text)
		complain(binary, errand->problem.text);
	if (*inquiry->missing.hex && !naming->is_downloading)
		naming->is_downloading = debuginfod_fetch(binary, &inquiry->missing);
	if (naming->is_due)
		start_inquiry(binary);
}

static void start_inquiry(struct binary *binary)
{
	static const struct errand_type type = { inquiry_run, give_up_inquiry, finish_inquiry,
						 inquiry_drop };
	struct naming *naming = binary->naming;
	naming->is_due = naming->is_busy || binary->state == BINARY_PENDING;
	if (naming->is_due)
		return;
	if (binary->state == BINARY_FAILED || naming->resting_until_ns > clock_now_ns()) {
		vec_free(&naming->wanted.list);
		return;
	}
	struct inquiry *inquiry = NEW(struct inquiry);
	inquiry->demangling = binary->library->demangling;
	inquiry->postpones_lines = binary->library->postpones_lines;
	inquiry->origin = binary->origin;
	inquiry->origin.path = must_strdup(binary->origin.path);
	inquiry->index = cached_index_share(binary->index);
	inquiry->wanted = naming->wanted;
	naming->wanted = (struct offsets){ 0 };
	inquiry->findings = findings_copy(&naming->findings);
	if (!naming->next_search_ns)
		inquiry->findings.files[INPUT_FILE] =
			(struct foreign_file){ -1, binary->stamp, binary->id };
	naming->is_busy = errand_start(&inquiry->errand, &type, binary, LANE_NAMES);
	if (naming->is_busy)
		naming->next_search_ns = clock_now_ns() + SEARCH_PERIOD;
}

static struct naming *naming_of(struct binary *binary)
{
	if (!binary->naming)
		binary->naming = NEW(struct naming);
	return binary->naming;
}

void naming_begin(struct binary *binary)
{
	/* A download takes a while, so it is started before any name is asked for. */
	if (binary->library->debuginfod || (binary->naming && binary->naming->is_due)) {
		naming_of(binary);
		start_inquiry(binary);
	}
}

void naming_search_again(struct binary *binary)
{
	binary->naming->resting_until_ns = 0;
	start_inquiry(binary);
}

static bool is_kernel(const struct binary *binary)
{
	return binary == kernel_binary(binary->library->kernel);
}

static bool has_all_sources(const struct findings *findings)
{
	return findings->has_lines && !findings->lacks_alt_file;
}

static bool is_worth_asking(struct binary *binary, uint64_t offset)
{
	const struct naming *naming = binary->naming;
	const struct findings *findings = &naming->findings;
	if (!naming->next_search_ns || naming->is_busy)
		return !naming->is_stuck;
	if (!has_all_sources(findings) && naming->next_search_ns < binary->library->fetched_ns)
		return true;
	uint32_t place;
	return findings->has_lines && !binary->library->postpones_lines &&
	       place_of(index_to_read(binary->index), offset, &place) &&
	       !line_parts_find(&findings->lines, place);
}

void binary_want_name(struct binary *binary, uint64_t offset)
{
	if (is_kernel(binary)) {
		kernel_want_name(binary->library->kernel, offset);
		return;
	}
	struct naming *naming = naming_of(binary);
	if (binary->state == BINARY_FAILED || naming->wanted.list.len >= MAX_WANTED ||
	    !is_worth_asking(binary, offset))
		return;
	vec_push(&naming->wanted.list, offset);
	if (!naming->is_queued)
		vec_push(&binary->library->wanting, binary_share(binary));
	naming->is_queued = true;
}

void library_fetch_names(struct library *library)
{
	library->fetched_ns = clock_now_ns();
	kernel_fetch_names(library->kernel);
	VEC_EACH(binary, &library->wanting) {
		(*binary)->naming->is_queued = false;
		start_inquiry(*binary);
		binary_release(*binary);
	}
	library->wanting.len = 0;
}

void library_postpone_lines(struct library *library, bool postpones)
{
	library->postpones_lines = postpones;
}

bool binary_names_pending(const struct binary *binary)
{
	if (is_kernel(binary))
		return kernel_names_pending(binary->library->kernel);
	const struct naming *naming = binary->naming;
	return binary->state == BINARY_PENDING || (naming && naming->is_busy && !naming->is_stuck);
}
