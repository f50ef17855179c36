/*
 * The kubelet names its logs after pods and containers, whatever the runtime, and keeps them after
 * a container has exited. No name of a pod, a namespace or a container has an underscore.
 */
#include "base/cleanup.h"
#include "base/text.h"
#include "labels/runtimes/search.h"

#define MAX_ENTRIES 65536

/* Finds the entry that ends in @suffix, and offers the parts before that under @names. */
static bool describe_entry(struct search *search, const char *path, const char *suffix,
			   const char *const *names)
{
	CLEANUP(dir_drop) DIR *folder = search_folder(search, path);
	const struct dirent *entry;
	for (size_t i = 0; folder && i < MAX_ENTRIES && (entry = readdir(folder)); i++) {
		if (!text_ends_with(entry->d_name, suffix))
			continue;
		CLEANUP(memory_drop) char *parts = must_strdup(entry->d_name);
		parts[strlen(parts) - strlen(suffix)] = '\0';
		for (char *rest = parts; rest && *names; names++)
			metadata_offer(search->labels, *names, strsep(&rest, "_"));
		return true;
	}
	return false;
}

bool kubelet_describe_container(struct search *search)
{
	CLEANUP(memory_drop) char *suffix = must_format("-%s.log", search->cgroup->container_id);
	return describe_entry(
		search, "/var/log/containers", suffix,
		(const char *const[]){ LABEL_POD, LABEL_NAMESPACE, LABEL_CONTAINER, NULL });
}

bool kubelet_describe_pod(struct search *search)
{
	CLEANUP(memory_drop) char *suffix = must_format("_%s", search->cgroup->pod_uid);
	return describe_entry(search, "/var/log/pods", suffix,
			      (const char *const[]){ LABEL_NAMESPACE, LABEL_POD, NULL });
}
