/* Gives each sample its labels, or drops it; and has the kernel drop those like it from then on. */
#pragma once
#include "labels/cgroups.h"
#include "labels/policy.h"
#include "labels/type_choice.h"
#include "process/process.h"
#include "profile/profile.h"

enum labeling {
	LABELED,
	LABELS_COMING,
	LABELS_DROPPED,
	LABELS_WITHHELD, /* A filter needs labels that have not come. */
};

struct label_request {
	struct process *process;
	const struct count_key *key;
	uint64_t time_ns;
	bool is_last_chance; /* The answer must not be LABELS_COMING. */
};

struct label_answer {
	uint32_t label_set;
	uint32_t types; /* The profiles that the target gets, as a set of TYPE_BIT(). */
};

/* What was decided for one profile, so that each thread is judged once. All zeros is empty. */
struct label_memo {
	struct intern questions;
	VEC(struct label_answer) answers;
};

void label_memo_drop(struct label_memo *memo);

struct labeler;

/* Borrows @choice. */
struct labeler *labeler_new(struct cgroups *cgroups, struct kernel_filter filter,
			    const struct type_choice *choice, bool takes_published_names);
void labeler_free(struct labeler *labeler);

/* Takes @policy over, and leaves it empty. */
void labeler_set_policy(struct labeler *labeler, struct label_policy *policy);

bool labeler_keeps_all(const struct labeler *labeler);
/* False for a cgroup that the filter drops, or may yet drop, whatever its processes publish. */
bool labeler_may_look_into(const struct labeler *labeler, uint64_t cgroup_id);

/* Nothing is added to @profile unless the answer is LABELED. */
enum labeling labeler_label(struct labeler *labeler, const struct label_request *request,
			    struct label_memo *memo, struct profile *profile,
			    struct label_answer *ret);

/* Lets the kernel sample again each dropped process that has ended or may have other labels now. */
void labeler_review(struct labeler *labeler);
