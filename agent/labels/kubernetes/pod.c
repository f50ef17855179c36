#include "labels/kubernetes/pod.h"

#include "base/text.h"
#include "labels/kubernetes/owner.h"
#include "labels/metadata.h"
#include "labels/names.h"

#define MAX_CONTAINERS 256
#define ALLOCATION_OVERHEAD 24

static const json_t *find_by(const json_t *array, const char *key, const char *value)
{
	for (size_t i = 0; i < json_array_size(array); i++)
		if (strcmp(metadata_text(json_array_get(array, i), key), value) == 0)
			return json_array_get(array, i);
	return NULL;
}

/* @reference reads "containerd://ID". */
static void add_container(struct pod *pod, const char *reference, const json_t *spec, bool is_init)
{
	const char *id = text_base_name(reference);
	if (!cgroup_path_is_container_id(id, strlen(id)) || pod->containers.len == MAX_CONTAINERS)
		return;
	struct label_list labels = { 0 };
	metadata_offer(&labels, META_CONTAINER_ID, id);
	metadata_offer(&labels, META_POD("container_id"), reference);
	metadata_offer(&labels, META_POD("container_init"), is_init ? "true" : "false");
	metadata_offer(&labels, LABEL_CONTAINER, metadata_text(spec, "name"));
	/* The status may give any other name of the same image. */
	metadata_offer_image(&labels, metadata_text(spec, "image"));
	vec_push(&pod->containers, labels);
}

static void add_containers(struct pod *pod, const json_t *specs, const json_t *statuses,
			   bool is_init)
{
	for (size_t i = 0; i < MIN(json_array_size(statuses), MAX_CONTAINERS); i++) {
		const json_t *status = json_array_get(statuses, i);
		const json_t *spec = find_by(specs, "name", metadata_text(status, "name"));
		const json_t *last =
			json_object_get(json_object_get(status, "lastState"), "terminated");
		add_container(pod, metadata_text(status, "containerID"), spec, is_init);
		add_container(pod, metadata_text(last, "containerID"), spec, is_init);
	}
}

static void describe_status(struct pod *pod, const json_t *status)
{
	const char *phase = metadata_text(status, "phase");
	pod->finished = strcmp(phase, "Succeeded") == 0 || strcmp(phase, "Failed") == 0;
	metadata_offer(&pod->labels, META_POD("phase"), phase);
	metadata_offer(&pod->labels, META_POD("ip"), metadata_text(status, "podIP"));
	metadata_offer(&pod->labels, META_POD("host_ip"), metadata_text(status, "hostIP"));
	const json_t *condition = find_by(json_object_get(status, "conditions"), "type", "Ready");
	const char *ready = metadata_text(condition, "status");
	metadata_offer(&pod->labels, META_POD("ready"),
		       strcmp(ready, "True") == 0    ? "true"
		       : strcmp(ready, "False") == 0 ? "false"
						     : "unknown");
}

/* The API has only a mirror of a static pod, under another UID. */
static const char *uid_on_node(const json_t *metadata)
{
	const json_t *annotations = json_object_get(metadata, "annotations");
	const char *original = metadata_text(annotations, "kubernetes.io/config.mirror");
	return strlen(original) == STATIC_POD_UID_LEN ? original : metadata_text(metadata, "uid");
}

struct pod *pod_from_json(const json_t *object)
{
	const json_t *metadata = json_object_get(object, "metadata");
	const json_t *spec = json_object_get(object, "spec");
	const json_t *status = json_object_get(object, "status");
	const char *uid = uid_on_node(metadata);
	if (!*uid || strlen(uid) >= POD_UID_SIZE)
		return NULL;
	struct pod *pod = NEW(struct pod);
	memcpy(pod->uid.text, uid, strlen(uid));
	struct label_list *labels = &pod->labels;
	metadata_offer(labels, LABEL_POD, metadata_text(metadata, "name"));
	metadata_offer(labels, LABEL_NAMESPACE, metadata_text(metadata, "namespace"));
	metadata_offer(labels, META_POD("node_name"), metadata_text(spec, "nodeName"));
	metadata_offer_map(labels, META_POD("label"), json_object_get(metadata, "labels"));
	metadata_offer_map(labels, META_POD("annotation"),
			   json_object_get(metadata, "annotations"));
	owner_describe(labels, metadata);
	describe_status(pod, status);

	static const struct {
		const char *specs, *statuses;
		bool is_init;
	} kinds[] = {
		{ "containers", "containerStatuses" },
		{ "initContainers", "initContainerStatuses", true },
		{ "ephemeralContainers", "ephemeralContainerStatuses" },
	};
	for (size_t i = 0; i < ARRAY_LEN(kinds); i++)
		add_containers(pod, json_object_get(spec, kinds[i].specs),
			       json_object_get(status, kinds[i].statuses), kinds[i].is_init);
	return pod;
}

void pod_free(struct pod *pod)
{
	if (!pod)
		return;
	label_list_drop(&pod->labels);
	VEC_EACH(container, &pod->containers)
		label_list_drop(container);
	vec_free(&pod->containers);
	free(pod);
}

const struct label_list *pod_container(const struct pod *pod, const char *id)
{
	VEC_EACH(container, &pod->containers)
		if (strcmp(label_list_get(container, META_CONTAINER_ID), id) == 0)
			return container;
	return NULL;
}

static size_t labels_memory(const struct label_list *labels)
{
	size_t bytes = labels->cap * sizeof(*labels->items);
	VEC_EACH(pair, labels)
		bytes += strlen(pair->name) + strlen(pair->value) + 2 * (size_t)ALLOCATION_OVERHEAD;
	return bytes;
}

size_t pod_memory(const struct pod *pod)
{
	size_t bytes = sizeof(*pod) + labels_memory(&pod->labels);
	VEC_EACH(container, &pod->containers)
		bytes += sizeof(*container) + labels_memory(container);
	return bytes;
}
