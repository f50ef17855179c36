#pragma once
#include <netinet/in.h>
#include <stdbool.h>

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
bool address_is_loopback(const union address *address);
