#include "labels/describe.h"

#include "base/cleanup.h"
#include "base/text.h"
#include "labels/metadata.h"
#include "labels/names.h"
#include "labels/unit.h"
#include "profile/profile.h"

void describe_cgroup(struct label_list *labels, const char *path, const struct cgroup_path *cgroup)
{
	CLEANUP(buffer_drop) struct buffer text = { 0 };
	text_append_valid(&text, path, strlen(path));
	label_list_set(labels, META_CGROUP_PATH, text.data);
	metadata_offer(labels, META_CONTAINER_ID, cgroup->container_id);
	metadata_offer(labels, LABEL_CONTAINER, cgroup->container_name);
	metadata_offer(labels, META_POD("uid"), cgroup->pod_uid);
	metadata_offer(labels, META_SYSTEMD_UNIT, cgroup->unit);
	buffer_truncate(&text, 0);
	unit_lasting_name(cgroup->unit, &text);
	metadata_offer(labels, LABEL_UNIT, text.data);
}

static void offer_copy(struct label_list *labels, const char *name, const char *source)
{
	metadata_offer(labels, name, label_list_get(labels, source));
}

static void choose_service_name(struct label_list *labels)
{
	static const char *const sources[] = {
		LABEL_POD_SERVICE, LABEL_DOCKER_SERVICE, META_POD("label_app_kubernetes_io_name"),
		LABEL_WORKLOAD,	   LABEL_CONTAINER,
	};
	for (size_t i = 0; i < ARRAY_LEN(sources); i++)
		offer_copy(labels, LABEL_SERVICE, sources[i]);
	CLEANUP(buffer_drop) struct buffer name = { 0 };
	unit_service_name(label_list_get(labels, META_SYSTEMD_UNIT), &name);
	metadata_offer(labels, LABEL_SERVICE, name.data ?: "");
	metadata_offer(labels, LABEL_SERVICE, text_base_name(label_list_get(labels, LABEL_IMAGE)));
}

void describe_conclude(struct label_list *labels)
{
	offer_copy(labels, META_CONTAINER_NAME, LABEL_CONTAINER);
	/* Rules written for Prometheus then work without the API too. */
	if (*label_list_get(labels, LABEL_POD)) {
		offer_copy(labels, POD_META_PREFIX "namespace", LABEL_NAMESPACE);
		offer_copy(labels, META_POD("name"), LABEL_POD);
		offer_copy(labels, META_POD("container_name"), LABEL_CONTAINER);
		offer_copy(labels, META_POD("container_image"), META_CONTAINER_IMAGE);
	}
	choose_service_name(labels);
}

bool describe_may_come_from_pod(const struct label_list *labels, const char *name)
{
	static const char *const told[] = {
		LABEL_POD,	     LABEL_NAMESPACE,	  LABEL_WORKLOAD,
		LABEL_WORKLOAD_KIND, LABEL_CONTAINER,	  LABEL_IMAGE,
		LABEL_IMAGE_TAG,     META_CONTAINER_NAME, META_CONTAINER_IMAGE,
	};
	if (strcmp(name, LABEL_SERVICE) == 0)
		return true;
	bool is_told = text_starts_with(name, POD_META_PREFIX);
	for (size_t i = 0; i < ARRAY_LEN(told); i++)
		is_told |= strcmp(name, told[i]) == 0;
	return is_told && !*label_list_get(labels, name);
}
