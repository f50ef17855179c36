/* What a cgroup's path says, under either driver and at any depth of nesting. */
#pragma once
#include <limits.h>
#include <stdbool.h>
#include <sys/types.h>

#define CONTAINER_ID_LEN 64
#define POD_UID_SIZE 40
#define STATIC_POD_UID_LEN 32

/* What the path does not say is empty. Where containers nest, this is the innermost. */
struct cgroup_path {
	char container_id[CONTAINER_ID_LEN + 1];
	char container_name[NAME_MAX + 1]; /* Only LXC puts it in the path. */
	char pod_uid[POD_UID_SIZE];	   /* With dashes, or a static pod's 32 digits. */
	char unit[NAME_MAX + 1];	   /* As systemctl shows it. */
	uid_t user;			   /* Whose slice it is in; 0 outside any. */
};

void cgroup_path_parse(const char *path, struct cgroup_path *ret);

bool cgroup_path_is_container_id(const char *text, size_t len);
