/* CRI-O and Podman share one layout, with a folder of containers for each storage driver. */
#include "base/cleanup.h"
#include "labels/runtimes/search.h"

#define SYSTEM_STORAGE "/var/lib/containers/storage"

static const char *const drivers[] = { "overlay", "btrfs", "zfs", "vfs" };

static bool describe_crio_bundle(struct search *search, const char *storage, const char *driver)
{
	CLEANUP(json_drop)
	json_t *config = search_json(search, "%s/%s-containers/%s/userdata/config.json", storage,
				     driver, search->cgroup->container_id);
	const json_t *notes = json_object_get(config, "annotations");
	/* Podman's bundles lie in the same place, and name nothing. */
	if (!*metadata_text(notes, "io.kubernetes.pod.name"))
		return false;
	notes_describe(search->labels, notes);
	if (!*label_list_get(search->labels, META_CONTAINER_SANDBOX)) {
		metadata_offer_image(search->labels,
				     metadata_text(notes, "io.kubernetes.cri-o.ImageName"));
		metadata_offer_image(search->labels,
				     metadata_text(notes, "io.kubernetes.cri-o.Image"));
	}
	return true;
}

bool crio_describe(struct search *search)
{
	for (size_t i = 0; i < ARRAY_LEN(drivers); i++)
		if (describe_crio_bundle(search, "/run/containers/storage", drivers[i]) ||
		    describe_crio_bundle(search, SYSTEM_STORAGE, drivers[i]))
			return true;
	return false;
}

static void describe_podman_entry(struct label_list *labels, const json_t *entry)
{
	const char *text = metadata_text(entry, "metadata");
	CLEANUP(json_drop) json_t *metadata = NULL;
	if (!metadata_parse(text, strlen(text), &metadata))
		metadata_offer_image(labels, metadata_text(metadata, "image-name"));
	/* The name in the metadata does not follow `podman rename`. */
	const json_t *name = json_array_get(json_object_get(entry, "names"), 0);
	notes_offer_name(labels, json_string_value(name) ?: "");
}

static bool search_podman_list(struct search *search, const char *storage, const char *driver,
			       const char *file)
{
	CLEANUP(json_drop)
	json_t *list = search_json(search, "%s/%s-containers/%s", storage, driver, file);
	for (size_t i = 0; i < json_array_size(list); i++) {
		const json_t *entry = json_array_get(list, i);
		if (strcmp(metadata_text(entry, "id"), search->cgroup->container_id) == 0) {
			describe_podman_entry(search->labels, entry);
			return true;
		}
	}
	return false;
}

static bool search_podman_storage(struct search *search, const char *storage)
{
	for (size_t i = 0; i < ARRAY_LEN(drivers); i++)
		if (search_podman_list(search, storage, drivers[i], "containers.json") ||
		    search_podman_list(search, storage, drivers[i], "volatile-containers.json"))
			return true;
	return false;
}

bool podman_describe(struct search *search)
{
	/* CRI-O's containers are on the same list, under names that are not for people. */
	if (*search->cgroup->pod_uid)
		return false;
	if (search->home) {
		CLEANUP(memory_drop)
		char *storage = must_format("%s/.local/share/containers/storage", search->home);
		if (search_podman_storage(search, storage))
			return true;
	}
	return search_podman_storage(search, SYSTEM_STORAGE) ||
	       search_podman_storage(search, "/run/containers/storage");
}
