/*
 * A small HTTP server. Its library is not opened until someone connects. Each connection has a
 * thread, so a route may be slow, and several may run at once.
 */
#pragma once
#include "base/cleanup.h"
#include "status/access.h"
#include "status/address.h"
#include "status/request.h"

struct route {
	const char *path;
	void (*serve)(void *context, const struct request *request, struct reply *reply);
};

struct route_group {
	const struct route *routes; /* Ends with a row of zeros. */
	void *context;
	/* Such routes are behind the access rules, and only a few are served at a time. */
	bool holds_profiles;
};

struct listener;

/*
 * @groups end with a row of zeros. They and @access are borrowed. On failure it has logged the
 * cause and the remedy.
 */
int listener_start(const union address *address, const struct route_group *groups,
		   const struct access_options *access, struct listener **ret);
void listener_free(struct listener *listener);
DEFINE_DROP(listener)

/* With the port that the kernel chose, if 0 was asked for. */
const union address *listener_address(const struct listener *listener);
