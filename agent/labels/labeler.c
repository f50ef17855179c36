#include "labels/labeler.h"

#include <string.h>

#include "base/clock.h"
#include "base/hash.h"
#include "base/log.h"
#include "base/text.h"
#include "labels/label_set.h"
#include "labels/process_labels.h"
#include "labels/ruling.h"
#include "labels/series_cap.h"

/* A new pod's samples wait this long for the API, so that they do not start under another name. */
#define POD_WAIT (2 * SECOND)

/* All that a sample's labels depend on. */
struct question {
	struct process_id process;
	uint64_t cgroup_id, workload_version, policy_version;
	char process_name[THREAD_NAME_SIZE], thread_name[THREAD_NAME_SIZE];
	uint32_t cpu;
	uint16_t is_kernel, renamings;
};

struct dropped_process {
	struct process *process;
	struct question question;
};

struct labeler {
	struct cgroups *cgroups;
	struct kernel_filter filter;
	const struct type_choice *choice;
	bool takes_published_names;
	struct label_policy policy;
	uint64_t policy_version;
	struct series_cap cap;
	VEC(struct dropped_process) dropped;
};

void label_memo_drop(struct label_memo *memo)
{
	intern_drop(&memo->questions);
	vec_free(&memo->answers);
}

struct labeler *labeler_new(struct cgroups *cgroups, struct kernel_filter filter,
			    const struct type_choice *choice, bool takes_published_names)
{
	struct labeler *labeler = NEW(struct labeler);
	*labeler = (struct labeler){ cgroups, filter, choice, takes_published_names };
	return labeler;
}

void labeler_free(struct labeler *labeler)
{
	if (!labeler)
		return;
	VEC_EACH(dropped, &labeler->dropped)
		process_release(dropped->process);
	vec_free(&labeler->dropped);
	series_cap_drop(&labeler->cap);
	label_policy_drop(&labeler->policy);
	free(labeler);
}

void labeler_set_policy(struct labeler *labeler, struct label_policy *policy)
{
	label_policy_drop(&labeler->policy);
	labeler->policy = *policy;
	*policy = (struct label_policy){ 0 };
	labeler->policy_version++;
	if (labeler->policy.pods != PODS_ALL &&
	    !workloads_watch_pods(cgroups_workloads(labeler->cgroups)))
		log_warning(
			"--pods sees no pod's annotation without the Kubernetes API; give --kubernetes on in a pod, or --kubernetes-url");
	labeler->cap.limit =
		labeler->policy.max_series ? labeler->policy.max_series : DEFAULT_MAX_SERIES;
	cgroups_restore_all(labeler->cgroups);
	labeler_review(labeler);
}

static bool still_holds(const struct labeler *labeler, const struct dropped_process *dropped)
{
	const struct question *question = &dropped->question;
	const struct sampled_cgroup *cgroup =
		cgroups_find(labeler->cgroups, question->cgroup_id, 0);
	return cgroup && workload_version(cgroup->workload) == question->workload_version &&
	       labeler->policy_version == question->policy_version && !dropped->process->ended_ns &&
	       (uint16_t)dropped->process->published.renamings == question->renamings;
}

void labeler_review(struct labeler *labeler)
{
	for (size_t i = labeler->dropped.len; i--;) {
		struct dropped_process *dropped = &labeler->dropped.items[i];
		if (still_holds(labeler, dropped))
			continue;
		kernel_filter_restore(&labeler->filter, &dropped->question.process);
		process_release(dropped->process);
		*dropped = labeler->dropped.items[--labeler->dropped.len];
	}
}

/* Whether a label that starts with @prefix could decide if a sample is kept. May err towards yes.
 */
static bool filter_reads(const struct label_policy *policy, const char *prefix)
{
	const char *name;
	for (size_t i = 0; (name = selector_label(policy->match, i)); i++)
		if (relabel_value_depends_on(policy->rules, name, prefix))
			return true;
	return relabel_drop_depends_on(policy->rules, prefix);
}

bool labeler_keeps_all(const struct labeler *labeler)
{
	return labeler->policy.pods == PODS_ALL && !filter_reads(&labeler->policy, "");
}

/* Whether a label that the filter reads could still come, from the runtime's files or the API. */
static bool filter_must_wait(const struct label_policy *policy, const struct workload *workload)
{
	static const char *const names[] = { LABEL_SERVICE,	  LABEL_WORKLOAD,
					     LABEL_WORKLOAD_KIND, LABEL_POD,
					     LABEL_NAMESPACE,	  LABEL_CONTAINER,
					     LABEL_IMAGE,	  LABEL_IMAGE_TAG,
					     META_CONTAINER_NAME, META_CONTAINER_IMAGE };
	bool awaits_files = workload_awaits_files(workload);
	if (!awaits_files && workload_state(workload) == WORKLOAD_KNOWN)
		return false;
	bool must_wait = policy->pods != PODS_ALL ||
			 filter_reads(policy, awaits_files ? "__meta_" : POD_META_PREFIX);
	for (size_t i = 0; !must_wait && i < ARRAY_LEN(names); i++)
		must_wait = (awaits_files || workload_label_needs_pod(workload, names[i])) &&
			    filter_reads(policy, names[i]);
	return must_wait;
}

/* LABELED if enough is known of the workload to go on. */
static enum labeling check_workload(const struct labeler *labeler,
				    const struct sampled_cgroup *cgroup, bool is_last_chance)
{
	const struct label_policy *policy = &labeler->policy;
	if (cgroup && workload_state(cgroup->workload) != WORKLOAD_KNOWN && !is_last_chance &&
	    clock_now_ns() - cgroup->opened_ns < POD_WAIT)
		return LABELS_COMING;
	if (cgroup ? !filter_must_wait(policy, cgroup->workload) : labeler_keeps_all(labeler))
		return LABELED;
	log_warning("samples are withheld, because a filter needs labels that %s",
		    !cgroup || workload_awaits_files(cgroup->workload)
			    ? "could not be read yet"
			    : "the Kubernetes API has not given yet");
	return LABELS_WITHHELD;
}

static bool pod_is_wanted(enum pod_choice choice, const struct label_list *labels)
{
	const char *wish = label_list_get(labels, LABEL_POD_WISH);
	if (choice == PODS_OPT_IN)
		return strcasecmp(wish, "true") == 0;
	return choice == PODS_ALL || strcasecmp(wish, "false") != 0;
}

static bool is_internal(const char *name)
{
	return text_starts_with(name, "__");
}

/* What shares wick's own cgroup was started beside it, by hand, and is better known by its name. */
static bool names_its_service(const struct sampled_cgroup *cgroup)
{
	return !cgroup->is_ours &&
	       *label_list_get(workload_labels(cgroup->workload), LABEL_SERVICE);
}

/* What a process calls itself gives way only to a name that was chosen for wick. */
static bool may_name_itself(const struct labeler *labeler, const struct sampled_cgroup *cgroup)
{
	if (!labeler->takes_published_names || !cgroup)
		return labeler->takes_published_names;
	const struct label_list *labels = workload_labels(cgroup->workload);
	return !*label_list_get(labels, LABEL_POD_SERVICE) &&
	       !*label_list_get(labels, LABEL_DOCKER_SERVICE);
}

/* NULL for none, or for one of wick's own. */
static const char *published_name(const struct labeler *labeler, const struct process *process,
				  const struct sampled_cgroup *cgroup)
{
	const char *name = process->published.service;
	bool is_taken = name && may_name_itself(labeler, cgroup) &&
			strcmp(name, KERNEL_SERVICE) != 0 && strcmp(name, OVERFLOW_SERVICE) != 0;
	return is_taken ? name : NULL;
}

/* One container or unit must not use up the series of all the others. */
static void cap_published_names(struct sampled_cgroup *cgroup, struct label_list *labels)
{
	const char *name = label_list_get(labels, LABEL_SERVICE);
	uint64_t hash = hash_bytes(name, strlen(name)) | 1;
	for (size_t i = 0; i < ARRAY_LEN(cgroup->published_names); i++) {
		if (!cgroup->published_names[i] || cgroup->published_names[i] == hash) {
			cgroup->published_names[i] = hash;
			return;
		}
	}
	log_warning("the processes of %s publish over %d names, so further ones are filed under "
		    "\"" OVERFLOW_SERVICE "\"; give them a lasting service.name",
		    label_list_get(workload_labels(cgroup->workload), LABEL_SERVICE),
		    MAX_PUBLISHED_NAMES);
	label_list_set(labels, LABEL_SERVICE, OVERFLOW_SERVICE);
}

static void take_workload_labels(const struct labeler *labeler, const struct sampled_cgroup *cgroup,
				 struct label_list *labels)
{
	bool keeps_internal = labeler->policy.rules || labeler->policy.match;
	VEC_EACH(rule, labeler->choice)
		keeps_internal |= rule->targets != NULL;
	VEC_EACH(label, workload_labels(cgroup->workload))
		if (keeps_internal || !is_internal(label->name))
			label_list_set(labels, label->name, label->value);
	if (!names_its_service(cgroup))
		label_list_set(labels, LABEL_SERVICE, "");
}

/* Whether the filter drops every process of @cgroup, whatever it is called or publishes. */
static bool rules_out(const struct labeler *labeler, const struct sampled_cgroup *cgroup)
{
	const struct label_policy *policy = &labeler->policy;
	if (!pod_is_wanted(policy->pods, workload_labels(cgroup->workload)))
		return true;
	if (filter_reads(policy, LABEL_COMM) || filter_reads(policy, LABEL_PID) ||
	    filter_reads(policy, LABEL_THREAD) || filter_reads(policy, LABEL_CPU))
		return false;
	CLEANUP(label_list_drop) struct label_list labels = { 0 };
	take_workload_labels(labeler, cgroup, &labels);
	CLEANUP(ruling_drop) struct ruling given = ruling_on(policy, &labels, NULL);
	if (given.is_chosen || !filter_reads(policy, LABEL_SERVICE))
		return !given.is_chosen;
	return names_its_service(cgroup) && (given.is_barred || !may_name_itself(labeler, cgroup));
}

bool labeler_may_look_into(const struct labeler *labeler, uint64_t cgroup_id)
{
	const struct label_policy *policy = &labeler->policy;
	if (policy->pods == PODS_ALL && !policy->rules && !policy->match)
		return true;
	struct sampled_cgroup *cgroup = cgroups_find(labeler->cgroups, cgroup_id, 0);
	if (!cgroup)
		return labeler_keeps_all(labeler);
	if (filter_must_wait(policy, cgroup->workload))
		return false;
	uint64_t version = workload_version(cgroup->workload);
	if (cgroup->judged_policy != labeler->policy_version || cgroup->judged_workload != version)
		cgroup->is_ruled_out = rules_out(labeler, cgroup);
	cgroup->judged_policy = labeler->policy_version;
	cgroup->judged_workload = version;
	return !cgroup->is_ruled_out;
}

static void drop_process(struct labeler *labeler, const struct label_request *request,
			 const struct question *question, uint32_t kept_types)
{
	struct process *process = request->process;
	size_t place = 0;
	while (place < labeler->dropped.len &&
	       memcmp(&labeler->dropped.items[place].question.process, &question->process,
		      sizeof(question->process)) != 0)
		place++;
	if (process->ended_ns || process->exited_ns || place == MAX_DROPPED_PROCESSES)
		return;
	if (place == labeler->dropped.len)
		vec_push(&labeler->dropped, { process_share(process) });
	labeler->dropped.items[place].question = *question;
	kernel_filter_drop(&labeler->filter, request->key, kept_types);
}

/* Drops, in the kernel, as much as is sure to get the same answer. */
static void drop_alike(struct labeler *labeler, struct sampled_cgroup *cgroup,
		       const struct label_request *request, const struct question *question,
		       const struct ruling *given)
{
	const struct label_policy *policy = &labeler->policy;
	if (filter_reads(policy, LABEL_THREAD) ||
	    (question->cpu && filter_reads(policy, LABEL_CPU)))
		return;
	bool goes_by_program = question->is_kernel || !names_its_service(cgroup) ||
			       (may_name_itself(labeler, cgroup) && !given->is_barred);
	if (filter_reads(policy, LABEL_COMM) || filter_reads(policy, LABEL_PID) ||
	    (goes_by_program && filter_reads(policy, LABEL_SERVICE)))
		drop_process(labeler, request, question, 0);
	else
		cgroups_drop(labeler->cgroups, cgroup);
}

static bool tells_threads_apart(const struct labeler *labeler, const struct selector *selector)
{
	const char *name;
	for (size_t i = 0; (name = selector_label(selector, i)); i++)
		if (relabel_value_depends_on(labeler->policy.rules, name, LABEL_THREAD) ||
		    relabel_value_depends_on(labeler->policy.rules, name, LABEL_CPU))
			return true;
	return false;
}

/* Has the kernel stop counting the types that no thread of the process can want. */
static void drop_other_types(struct labeler *labeler, const struct label_request *request,
			     const struct question *question, uint32_t types)
{
	uint32_t all = 0;
	VEC_EACH(rule, labeler->choice) {
		all |= TYPE_BIT(rule->type);
		types |= tells_threads_apart(labeler, rule->targets) ? TYPE_BIT(rule->type) : 0;
	}
	if (counted_types(all) & ~counted_types(types))
		drop_process(labeler, request, question, counted_types(types));
}

static struct label_answer answer(struct labeler *labeler, const struct label_request *request,
				  const struct question *question, struct sampled_cgroup *cgroup,
				  struct profile *profile)
{
	const struct label_policy *policy = &labeler->policy;
	if (cgroup && !pod_is_wanted(policy->pods, workload_labels(cgroup->workload))) {
		cgroups_drop(labeler->cgroups, cgroup);
		return (struct label_answer){ 0 };
	}
	CLEANUP(label_list_drop) struct label_list target = { 0 };
	if (cgroup)
		take_workload_labels(labeler, cgroup, &target);
	process_labels_set(&target, request->process, request->key);
	const char *name = published_name(labeler, request->process, cgroup);
	CLEANUP(ruling_drop) struct ruling given = ruling_on(policy, &target, NULL);
	CLEANUP(ruling_drop)
	struct ruling renamed = name ? ruling_on(policy, &target, name) : (struct ruling){ 0 };
	struct ruling *published = name ? &renamed : &given;
	struct ruling *chosen = ruling_choose(&given, published);
	if (!chosen) {
		if (cgroup)
			drop_alike(labeler, cgroup, request, question, &given);
		return (struct label_answer){ 0 };
	}
	uint32_t types = ruling_types(labeler->choice, &given, published);
	if (cgroup)
		drop_other_types(labeler, request, question, types);
	if (!types)
		return (struct label_answer){ 0 };
	struct label_list *labels = &chosen->labels;
	for (size_t i = labels->len; i--;)
		if (is_internal(labels->items[i].name))
			label_list_set(labels, labels->items[i].name, "");
	if (chosen == &renamed && cgroup && names_its_service(cgroup))
		cap_published_names(cgroup, labels);
	series_cap_apply(&labeler->cap, labels, clock_now_ns());
	return (struct label_answer){ label_list_to_set(labels, profile), types };
}

enum labeling labeler_label(struct labeler *labeler, const struct label_request *request,
			    struct label_memo *memo, struct profile *profile,
			    struct label_answer *ret)
{
	const struct count_key *key = request->key;
	struct sampled_cgroup *cgroup =
		cgroups_find(labeler->cgroups, key->cgroup_id, request->time_ns);
	enum labeling readiness = check_workload(labeler, cgroup, request->is_last_chance);
	if (readiness != LABELED)
		return readiness;

	struct question question = {
		.process = key->process,
		.cgroup_id = key->cgroup_id,
		.workload_version = cgroup ? workload_version(cgroup->workload) : 0,
		.policy_version = labeler->policy_version,
		.cpu = key->cpu,
		.renamings = request->process->published.renamings,
		.is_kernel = key->user_stack == STACK_ID_KERNEL_THREAD,
	};
	memcpy(question.process_name, key->process_name, THREAD_NAME_SIZE);
	memcpy(question.thread_name, key->thread_name, THREAD_NAME_SIZE);
	uint32_t id = intern_add(&memo->questions, &question, sizeof(question));
	if (id == memo->answers.len)
		vec_push(&memo->answers, answer(labeler, request, &question, cgroup, profile));
	*ret = memo->answers.items[id];
	return counted_types(ret->types) & TYPE_BIT(key->profile_type) ? LABELED : LABELS_DROPPED;
}
