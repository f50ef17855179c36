#include "labels/cgroup_path.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/macros.h"
#include "base/text.h"

#define HEX_DIGITS "0123456789abcdef"
#define UUID_LEN 36

#define COPY(field, text) ((void)snprintf(field, sizeof(field), "%s", text))

bool cgroup_path_is_container_id(const char *text, size_t len)
{
	return len == CONTAINER_ID_LEN && strspn(text, HEX_DIGITS) >= len;
}

/* ID, RUNTIME-ID, RUNTIME-ID.scope or SLICE:RUNTIME:ID. */
static const char *find_container_id(const char *name)
{
	size_t len = strlen(name) - (text_ends_with(name, ".scope") ? strlen(".scope") : 0);
	if (len < CONTAINER_ID_LEN)
		return NULL;
	const char *id = name + len - CONTAINER_ID_LEN;
	bool stands_alone = id == name || strchr("-:_", id[-1]);
	return stands_alone && cgroup_path_is_container_id(id, CONTAINER_ID_LEN) ? id : NULL;
}

/* podUID, or kubepods-QOS-podUID.slice with underscores for the UID's dashes. */
static bool read_pod_uid(const char *name, struct cgroup_path *out)
{
	const char *uid = text_starts_with(name, "pod") ? name : NULL;
	if (!uid && strstr(name, "kubepods") && (uid = strstr(name, "-pod")))
		uid++;
	if (!uid)
		return false;
	uid += strlen("pod");
	size_t len = strspn(uid, HEX_DIGITS "-_");
	if ((len != UUID_LEN && len != STATIC_POD_UID_LEN) ||
	    (uid[len] && !text_starts_with(uid + len, ".slice")))
		return false;
	*out = (struct cgroup_path){ .user = out->user };
	memcpy(out->pod_uid, uid, len);
	for (char *at = out->pod_uid; (at = strchr(at, '_'));)
		*at = '-';
	return true;
}

static void read_container(const char *name, const char *id, struct cgroup_path *out)
{
	/* conmon watches over a container, and is no part of it or of its pod. */
	if (strstr(name, "-conmon-")) {
		*out = (struct cgroup_path){ .user = out->user };
		return;
	}
	/* A unit further out is this container's own only if Podman runs it for that unit. */
	if (!text_starts_with(name, "libpod-payload-"))
		*out->unit = '\0';
	*out->container_name = '\0';
	memcpy(out->container_id, id, CONTAINER_ID_LEN);
}

static const char *find_lxc_name(const char *name, const char *parent)
{
	if (text_starts_with(name, "lxc.payload."))
		return name + strlen("lxc.payload.");
	return strcmp(parent, "lxc") == 0 || strcmp(parent, "lxc.payload") == 0 ? name : NULL;
}

static void read_name(const char *name, const char *parent, struct cgroup_path *out)
{
	bool is_pod = read_pod_uid(name, out);
	const char *id = find_container_id(name), *lxc_name = find_lxc_name(name, parent);
	if (id) {
		read_container(name, id, out);
	} else if (is_pod) {
		return;
	} else if (lxc_name) {
		*out = (struct cgroup_path){ .user = out->user };
		COPY(out->container_name, lxc_name);
	} else if (text_ends_with(name, ".service") || text_ends_with(name, ".scope")) {
		/* systemd puts an underscore before a name that could be a controller's file. */
		COPY(out->unit, name + (*name == '_'));
	} else if (text_starts_with(name, "user-") && !*out->container_id) {
		char *end;
		unsigned long user = strtoul(name + strlen("user-"), &end, 10);
		if (strcmp(end, ".slice") == 0 && user <= UINT_MAX)
			out->user = user;
	}
}

void cgroup_path_parse(const char *path, struct cgroup_path *ret)
{
	*ret = (struct cgroup_path){ 0 };
	char name[NAME_MAX + 1] = "", parent[NAME_MAX + 1];
	for (size_t len; *(path += strspn(path, "/")); path += len) {
		len = strcspn(path, "/");
		COPY(parent, name);
		(void)snprintf(name, sizeof(name), "%.*s", (int)MIN(len, NAME_MAX), path);
		read_name(name, parent, ret);
	}
}
