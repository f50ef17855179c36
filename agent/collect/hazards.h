/* Kernel bugs by which wick's programs could lock a host up. docs/security.md has the details. */
#pragma once
#include <stdbool.h>

enum hazard {
	HAZARD_USER_COPY,	/* Any read of a user stack from an interrupt. */
	HAZARD_SLEEPING_RING,	/* Any record that is sent from an interrupt. */
	HAZARD_MAP_LOCK_IN_NMI, /* A hardware event beside a tracepoint. */
};

struct btf;

struct kernel_identity {
	const char *release, *version; /* As uname() gives them. */
	const char *signature;	       /* /proc/version_signature, or empty. */
	const char *command_line;
	/* Called only where the version leaves a doubt. The result is freed; NULL is taken badly.
	 */
	struct btf *(*load_types)(void);
};

bool hazard_is_in(enum hazard hazard, const struct kernel_identity *kernel);

/* For the running kernel. Logs the reason and the override; with @is_allowed, as a warning. */
int hazard_check(enum hazard hazard, bool is_allowed);
