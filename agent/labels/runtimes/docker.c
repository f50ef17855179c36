/* Docker keeps a file for each container, until the container is removed. */
#include "base/cleanup.h"
#include "labels/runtimes/search.h"

static bool describe_from(struct search *search, const char *base, const char *data_root)
{
	const char *id = search->cgroup->container_id;
	CLEANUP(json_drop)
	json_t *container =
		search_json(search, "%s%s/containers/%s/config.v2.json", base, data_root, id);
	if (!container)
		return false;
	const json_t *config = json_object_get(container, "Config");
	json_t *notes = json_object_get(config, "Labels");
	const char *name = metadata_text(container, "Name");
	struct label_list *labels = search->labels;
	notes_describe(labels, notes);
	if (!*label_list_get(labels, META_CONTAINER_SANDBOX)) {
		metadata_offer_image(labels, metadata_text(config, "Image"));
		notes_offer_name(labels, name + (*name == '/'));
	}
	metadata_offer(labels, META_DOCKER("id"), id);
	metadata_offer(labels, META_DOCKER("name"), name);
	metadata_offer_map(labels, META_DOCKER("label"), notes);
	return true;
}

static bool describe_from_configured(struct search *search, const char *base, const char *folder)
{
	CLEANUP(json_drop) json_t *settings = search_json(search, "%s%s/daemon.json", base, folder);
	const char *data_root = metadata_text(settings, "data-root");
	return *data_root && describe_from(search, "", data_root);
}

bool docker_describe(struct search *search)
{
	const char *home = search->home;
	if (home && (describe_from(search, home, "/.local/share/docker") ||
		     describe_from_configured(search, home, "/.config/docker")))
		return true;
	return describe_from(search, "", "/var/lib/docker") ||
	       describe_from(search, "", "/var/snap/docker/common/var-lib-docker") ||
	       describe_from_configured(search, "", "/etc/docker");
}
