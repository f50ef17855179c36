/* The samples of one interval. Frames are kept as places in files, and named together at the end.
 */
#pragma once
#include "collect/account.h"
#include "collect/options.h"
#include "labels/labeler.h"
#include "process/region.h"
#include "profile/types.h"
#include "runtime/vm.h"

struct row {
	uint32_t stack, label_set;
	uint64_t tag;
	uint32_t type;	 /* That was counted, */
	uint32_t wanted; /* and the set of those that its target gets. */
};

struct row_sum {
	int64_t count, values[MAX_SAMPLE_TYPES];
	/* Its sample in the finished profile of its type, unless it was left out. */
	struct sample place;
	bool is_placed;
};

/* A site once it has been named. */
#define SITE_LEFT_OUT UINT32_MAX

struct named_site {
	uint32_t location; /* Or SITE_LEFT_OUT. */
	bool is_frame, has_name;
	bool is_kept;
};

/* A runtime's site whose name has been asked for. */
struct awaited_name {
	struct vm *vm;
	uint32_t site;
	uint32_t nr_batches; /* The vm's, at the last look. */
};

struct window {
	struct window *next;
	struct window_report report;
	const struct sampling_options *options;
	uint64_t start_ns, end_ns; /* The second is 0 while it is open. */
	size_t nr_pending;	   /* Its samples that wait in the resolver. */
	bool some_names_requested, names_requested;

	struct label_memo labels;
	uint32_t last_module; /* The next frame is usually in it too. */
	struct intern modules, runtime_frames, sites, stacks, rows;
	VEC(struct row_sum) sums;
	VEC(struct named_site) named; /* By site; all zeros for one that has yet to be. */
	VEC(struct awaited_name) awaited;
};

struct window *window_new(uint64_t start_ns, const struct sampling_options *options);
/* Before its first sample. */
void window_lower_rate(struct window *window, unsigned rate_shift);
void window_free(struct window *window);

/* Each returns the id of a site. */
uint32_t window_user_site(struct window *window, const struct region *region, uint64_t address);
/* The same, but left out of its stack unless its name shows it to be more than @runtime's plumbing.
 */
uint32_t window_plumbing_site(struct window *window, const struct region *region, uint64_t address,
			      const struct runtime *runtime);
uint32_t window_runtime_site(struct window *window, struct vm *vm, struct frame frame);
/* For an anonymous @region, which is what the site shows if the perf map has no name for it. */
uint32_t window_perf_map_site(struct window *window, const struct region *region, struct vm *vm,
			      struct frame frame);
uint32_t window_kernel_site(struct window *window, struct binary *kernel, uint64_t address);
uint32_t window_cut_site(struct window *window, enum stack_end reason);

/* False once it holds as much as a window may. */
bool window_has_room(const struct window *window);
/* @sites run from the leaf; the label set is in the window's profile. */
void window_add(struct window *window, const uint32_t *sites, size_t nr_sites,
		struct label_answer labels, const struct count_key *key,
		const struct count_value *value);

static inline struct account *window_account(struct window *window, const struct count_key *key)
{
	return &window->report.types[key->profile_type].account;
}

/* Copies the runtimes' names that have come, since their cache may hold fewer than a window. */
void window_keep_names(struct window *window);
void window_request_names(struct window *window, struct library *library);
bool window_names_pending(const struct window *window);
/* Completes the report's profiles with the names that are known now. */
void window_finish(struct window *window);
