/* Whether and how to reach the Kubernetes API. */
#pragma once
#include <stdint.h>

enum cluster_use {
	CLUSTER_IF_TOLD, /* Only with a URL. */
	CLUSTER_AUTO,	 /* Also when running in a pod that has a service account. */
	CLUSTER_ON,
	CLUSTER_OFF,
};

/* What is NULL is taken from the pod that wick runs in. */
struct cluster_options {
	enum cluster_use use; /* `wick agent` starts from CLUSTER_AUTO. */
	const char *url, *token_file, *ca_file, *node;
	uint64_t silence_ns; /* Zero for the default. */
};

/* The options with every gap filled. It owns its strings. */
struct cluster_access {
	char *url;		    /* With no slash at its end; NULL to contact nothing. */
	char *token_file, *ca_file; /* Either may be NULL. */
	char *node;
	uint64_t silence_ns;
};

/* On failure it has logged the cause and the remedy. Either way *@ret is to be dropped. */
int cluster_access_find(const struct cluster_options *options, struct cluster_access *ret);
void cluster_access_drop(struct cluster_access *access);
