#pragma once
#include <stdbool.h>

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
};
