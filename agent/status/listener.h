/* A small HTTP server on threads of its own. Its library is not opened until someone connects. */
#pragma once
#include <netinet/in.h>

#include "base/buffer.h"
#include "base/cleanup.h"

/* All zeros is no address. */
union address {
	struct sockaddr any;
	struct sockaddr_in v4;
	struct sockaddr_in6 v6;
};

struct address_text {
	char text[64];
};

/* "127.0.0.1:7171", "[::1]:7171", "localhost:7171", or ":7171" for every IPv4 address. */
int address_parse(const char *text, union address *ret);
struct address_text address_format(const union address *address);

struct reply {
	unsigned status;	  /* At first 200. */
	const char *content_type; /* At first plain text. */
	struct buffer body;
};

struct route {
	const char *path;
	void (*serve)(void *context, struct reply *reply);
};

struct listener;

/* @routes end with a row of zeros. On failure it has logged the cause and the remedy. */
int listener_start(const union address *address, const struct route *routes, void *context,
		   struct listener **ret);
void listener_free(struct listener *listener);
DEFINE_DROP(listener)

/* With the port that the kernel chose, if 0 was asked for. */
const union address *listener_address(const struct listener *listener);
