#include <string.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "cli/flags.h"
#include "export/endpoint.h"
#include "labels/workload.h"

static int set_host_root(const struct flag *flag, const char *text, void *field)
{
	struct stat info;
	int err = stat(text, &info) ? errno : S_ISDIR(info.st_mode) ? 0 : ENOTDIR;
	if (err)
		return flag_refuse(flag, "%s: %s; give the folder where the host's / is mounted",
				   text, strerror(err));
	return flag_set_text(flag, text, field);
}

static int set_cluster_use(const struct flag *flag, const char *text, void *field)
{
	int choice = flag_choose(flag, text, (const char *const[]){ "auto", "on", "off", NULL });
	if (choice >= 0)
		*(enum cluster_use *)field = CLUSTER_AUTO + choice;
	return MIN(choice, 0);
}

static int set_url(const struct flag *flag, const char *text, void *field)
{
	const char *problem = endpoint_url_problem(text);
	return problem ? flag_refuse(flag, "%s", problem) : flag_set_text(flag, text, field);
}

#define FIELD(name) offsetof(struct workload_options, name)

const struct flag workload_flags[] = {
	{ "host-root", 0, "DIR",
	  "look under this folder for the files of container runtimes\n(default /proc/1/root)",
	  set_host_root, FIELD(host_root) },
	{ "kubernetes", 0, "auto|on|off",
	  "watch this node's pods; auto does so inside a pod\n(default auto for the agent)",
	  set_cluster_use, FIELD(cluster.use) },
	{ "kubernetes-url", 0, "URL", "watch them at this API server (default the pod's)", set_url,
	  FIELD(cluster.url) },
	{ "kubernetes-token-file", 0, "FILE", "its bearer token (default the service account's)",
	  flag_set_text, FIELD(cluster.token_file) },
	{ "kubernetes-ca-file", 0, "FILE",
	  "the certificates to trust for it (default the service account's)", flag_set_text,
	  FIELD(cluster.ca_file) },
	{ "kubernetes-node", 0, "NAME", "this node's name (default $NODE_NAME, or the host's name)",
	  flag_set_text, FIELD(cluster.node) },
	{ "kubernetes-timeout", 0, "DURATION",
	  "connect again after this much silence (default 2m30s)", flag_set_duration,
	  FIELD(cluster.silence_ns), SECOND, HOUR },
	{ 0 },
};
