#include "labels/kubernetes/options.h"

#include <ctype.h>
#include <string.h>
#include <sys/utsname.h>

#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/clock.h"
#include "base/log.h"
#include "base/text.h"

#define SERVICE_ACCOUNT "/var/run/secrets/kubernetes.io/serviceaccount/"
#define MAX_NODE_LEN 253
/* The server sends a bookmark every minute, unless no pod of the cluster has changed. */
#define DEFAULT_SILENCE_NS (150 * SECOND)

static const char *variable(const char *name)
{
	const char *value = getenv(name);
	return value && *value ? value : NULL;
}

static char *url_from_pod(void)
{
	const char *host = variable("KUBERNETES_SERVICE_HOST");
	if (!host)
		return NULL;
	const char *port = variable("KUBERNETES_SERVICE_PORT") ?: "443";
	return strchr(host, ':') ? must_format("https://[%s]:%s", host, port)
				 : must_format("https://%s:%s", host, port);
}

static char *choose_url(const struct cluster_options *options)
{
	if (options->use == CLUSTER_OFF)
		return NULL;
	if (options->url) {
		char *url = must_strdup(options->url);
		while (text_ends_with(url, "/"))
			url[strlen(url) - 1] = '\0';
		return url;
	}
	bool has_token = options->token_file || access(SERVICE_ACCOUNT "token", F_OK) == 0;
	bool wanted = options->use == CLUSTER_ON || (options->use == CLUSTER_AUTO && has_token);
	return wanted ? url_from_pod() : NULL;
}

static int choose_file(const char *flag, const char *given, const char *from_pod, char **ret)
{
	/* The path stays unsaid: it may be the token itself, given by mistake. */
	if (given && access(given, F_OK))
		return log_failure(-errno, "--%s: cannot find the file: %s; check the path", flag,
				   strerror(errno));
	if (given || access(from_pod, F_OK) == 0)
		*ret = must_strdup(given ?: from_pod);
	return 0;
}

static int choose_files(const struct cluster_options *options, struct cluster_access *out)
{
	if (strncasecmp(out->url, "https://", strlen("https://")) != 0)
		return options->token_file
			       ? log_failure(
					 -EINVAL,
					 "--kubernetes-token-file: the token would travel in the clear; give an https:// URL")
			       : 0;
	return choose_file("kubernetes-token-file", options->token_file, SERVICE_ACCOUNT "token",
			   &out->token_file)
		       ?: choose_file("kubernetes-ca-file", options->ca_file,
				      SERVICE_ACCOUNT "ca.crt", &out->ca_file);
}

static int choose_node(const struct cluster_options *options, char **ret)
{
	struct utsname host = { 0 };
	uname(&host);
	char *node = *ret = must_strdup(options->node ?: variable("NODE_NAME") ?: host.nodename);
	for (char *at = node; *at; at++)
		*at = (char)tolower((unsigned char)*at);
	/* No name would ask for the pods that are on no node, and an odd one could ask for more. */
	size_t len = strspn(node, "abcdefghijklmnopqrstuvwxyz0123456789.-");
	if (!len || node[len] || len > MAX_NODE_LEN)
		return log_failure(
			-EINVAL,
			"\"%s\" cannot be a node's name; give --kubernetes-node the name that `kubectl get nodes` shows",
			node);
	return 0;
}

int cluster_access_find(const struct cluster_options *options, struct cluster_access *ret)
{
	*ret = (struct cluster_access){ .url = choose_url(options),
					.silence_ns = options->silence_ns ?: DEFAULT_SILENCE_NS };
	if (ret->url)
		return choose_files(options, ret) ?: choose_node(options, &ret->node);
	if (options->use == CLUSTER_ON)
		return log_failure(-EINVAL,
				   "--kubernetes on: this is not a pod; give --kubernetes-url");
	if (options->use == CLUSTER_AUTO && variable("KUBERNETES_SERVICE_HOST"))
		log_warning(
			"this pod has no service account token, so pods' labels and owners stay unknown; mount one, or give --kubernetes off");
	return 0;
}

void cluster_access_drop(struct cluster_access *access)
{
	free(access->url);
	free(access->token_file);
	free(access->ca_file);
	free(access->node);
}
