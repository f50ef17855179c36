/* containerd keeps a bundle for each running container, in a folder for each of its namespaces. */
#include "base/cleanup.h"
#include "labels/runtimes/search.h"

#define MAX_NAMESPACES 64

static const char *const state_folders[] = {
	"/run/containerd",
	"/run/k3s/containerd", /* RKE2's too. */
	"/run/k0s/containerd",
	"/var/snap/microk8s/common/run/containerd",
};

static bool describe_bundle(struct search *search, const char *tasks, const char *namespace)
{
	const char *id = search->cgroup->container_id;
	CLEANUP(json_drop)
	json_t *config = search_json(search, "%s/%s/%s/config.json", tasks, namespace, id);
	const json_t *notes = json_object_get(config, "annotations");
	notes_describe(search->labels, notes);
	metadata_offer_image(search->labels, metadata_text(notes, "io.kubernetes.cri.image-name"));
	notes_offer_name(search->labels, metadata_text(notes, "nerdctl/name"));
	/* Docker's bundles name nothing, and other readers may know more. */
	return *label_list_get(search->labels, LABEL_CONTAINER) ||
	       *label_list_get(search->labels, META_CONTAINER_NAME) ||
	       *label_list_get(search->labels, META_CONTAINER_SANDBOX);
}

static bool search_namespaces(struct search *search, const char *state_folder)
{
	CLEANUP(memory_drop)
	char *tasks = must_format("%s/io.containerd.runtime.v2.task", state_folder);
	CLEANUP(dir_drop) DIR *folder = search_folder(search, tasks);
	const struct dirent *entry;
	for (size_t i = 0; folder && i < MAX_NAMESPACES && (entry = readdir(folder)); i++)
		if (*entry->d_name != '.' && describe_bundle(search, tasks, entry->d_name))
			return true;
	return false;
}

bool containerd_describe(struct search *search)
{
	for (size_t i = 0; i < ARRAY_LEN(state_folders); i++)
		if (search_namespaces(search, state_folders[i]))
			return true;
	return false;
}
