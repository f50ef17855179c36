#include "labels/kubernetes/owner.h"

#include "base/cleanup.h"
#include "base/text.h"
#include "labels/metadata.h"
#include "labels/names.h"

/* A CronJob ends its Jobs' names with the minutes since 1970. A date like 20261225 is less. */
#define MINUTES_DIGITS 8
#define EARLIEST_MINUTES "25000000"

/* Controllers that are themselves made for one release, and end their names with a pod label. */
static const struct {
	const char *kind, *label, *workload_kind;
} releases[] = {
	{ "ReplicaSet", "pod-template-hash", "Deployment" },
	{ "ReplicaSet", "rollouts-pod-template-hash", "Rollout" },
};

static const json_t *find_controller(const json_t *metadata)
{
	const json_t *owners = json_object_get(metadata, "ownerReferences");
	for (size_t i = 0; i < json_array_size(owners); i++) {
		const json_t *owner = json_array_get(owners, i);
		if (json_is_true(json_object_get(owner, "controller")))
			return owner;
	}
	return NULL;
}

/* Offers @name without "-@suffix" as the workload, if it ends so. */
static bool offer_stem(struct label_list *labels, const char *name, const char *suffix,
		       const char *kind)
{
	size_t len = strlen(name), cut = strlen(suffix) + 1;
	if (!*suffix || len <= cut || name[len - cut] != '-' || !text_ends_with(name, suffix))
		return false;
	CLEANUP(memory_drop) char *stem = must_format("%.*s", (int)(len - cut), name);
	metadata_offer(labels, LABEL_WORKLOAD, stem);
	metadata_offer(labels, LABEL_WORKLOAD_KIND, kind);
	return true;
}

static bool offer_cron_job(struct label_list *labels, const char *job)
{
	const char *dash = strrchr(job, '-'), *minutes = dash ? dash + 1 : "";
	return strlen(minutes) == MINUTES_DIGITS &&
	       strspn(minutes, "0123456789") == MINUTES_DIGITS &&
	       strcmp(minutes, EARLIEST_MINUTES) >= 0 &&
	       offer_stem(labels, job, minutes, "CronJob");
}

static bool offer_controllers_owner(struct label_list *labels, const json_t *metadata,
				    const char *kind, const char *name)
{
	const json_t *pod_labels = json_object_get(metadata, "labels");
	for (size_t i = 0; i < ARRAY_LEN(releases); i++)
		if (strcmp(kind, releases[i].kind) == 0 &&
		    offer_stem(labels, name, metadata_text(pod_labels, releases[i].label),
			       releases[i].workload_kind))
			return true;
	if (strcmp(kind, "ReplicationController") == 0) {
		const json_t *annotations = json_object_get(metadata, "annotations");
		const char *version =
			metadata_text(annotations, "openshift.io/deployment-config.latest-version");
		return offer_stem(labels, name, version, "DeploymentConfig");
	}
	if (strcmp(kind, "Node") == 0)
		return offer_stem(labels, metadata_text(metadata, "name"), name, "StaticPod");
	return strcmp(kind, "Job") == 0 && offer_cron_job(labels, name);
}

void owner_describe(struct label_list *labels, const json_t *metadata)
{
	const json_t *controller = find_controller(metadata);
	const char *kind = metadata_text(controller, "kind");
	const char *name = metadata_text(controller, "name");
	metadata_offer(labels, META_POD("controller_kind"), kind);
	metadata_offer(labels, META_POD("controller_name"), name);
	if (offer_controllers_owner(labels, metadata, kind, name))
		return;
	metadata_offer(labels, LABEL_WORKLOAD, name);
	metadata_offer(labels, LABEL_WORKLOAD_KIND, kind);
}
