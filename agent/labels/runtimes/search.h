/* One search of the host's files for a container, and what the readers of those files share. */
#pragma once
#include <dirent.h>

#include "base/buffer.h"
#include "labels/cgroup_path.h"
#include "labels/metadata.h"
#include "labels/names.h"

struct search {
	int root_fd;
	const struct cgroup_path *cgroup;
	char *home; /* Of the user whose slice the cgroup is in, or NULL. */
	struct label_list *labels;
	int obstacle; /* The last error that was more than an absent file. */
};

/* Both take a path on the host, and return NULL where they fail. */
PRINTF_LIKE(2) json_t *search_json(struct search *search, const char *format, ...);
DIR *search_folder(struct search *search, const char *path);

/* Each reader says whether it found the container. */
bool containerd_describe(struct search *search);
bool crio_describe(struct search *search);
bool docker_describe(struct search *search);
bool podman_describe(struct search *search);
bool kubelet_describe_container(struct search *search);
bool kubelet_describe_pod(struct search *search);

/* Offers what the kubelet, Compose and their like noted in labels or annotations. */
void notes_describe(struct label_list *labels, const json_t *notes);
/* Offers @name as the container's, unless it was made up for this one run. */
void notes_offer_name(struct label_list *labels, const char *name);
