#include "status/address.h"

#include <arpa/inet.h>
#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "base/text.h"
#include "base/units.h"

int address_parse(const char *text, union address *ret)
{
	const char *colon = strrchr(text, ':');
	char host[INET6_ADDRSTRLEN + 2];
	uint64_t port;
	if (!colon || (size_t)(colon - text) >= sizeof(host) || parse_count(colon + 1, &port) ||
	    port > UINT16_MAX)
		return -EINVAL;
	int len = snprintf(host, sizeof(host), "%.*s", (int)(colon - text), text);

	union address address = { 0 };
	if (*host == '[' && text_ends_with(host, "]")) {
		host[len - 1] = '\0';
		address.v6 = (struct sockaddr_in6){ AF_INET6, htons(port) };
		if (inet_pton(AF_INET6, host + 1, &address.v6.sin6_addr) != 1)
			return -EINVAL;
	} else {
		address.v4 = (struct sockaddr_in){ AF_INET, htons(port) };
		const char *number = strcmp(host, "localhost") ? host : "127.0.0.1";
		if (len && inet_pton(AF_INET, number, &address.v4.sin_addr) != 1)
			return -EINVAL;
	}
	*ret = address;
	return 0;
}

struct address_text address_format(const union address *address)
{
	char host[INET6_ADDRSTRLEN] = "";
	struct address_text out;
	if (address->any.sa_family == AF_INET6) {
		inet_ntop(AF_INET6, &address->v6.sin6_addr, host, sizeof(host));
		(void)snprintf(out.text, sizeof(out.text), "[%s]:%u", host,
			       ntohs(address->v6.sin6_port));
	} else {
		inet_ntop(AF_INET, &address->v4.sin_addr, host, sizeof(host));
		(void)snprintf(out.text, sizeof(out.text), "%s:%u", host,
			       ntohs(address->v4.sin_port));
	}
	return out;
}

bool address_is_loopback(const union address *address)
{
	if (address->any.sa_family == AF_INET6)
		return IN6_IS_ADDR_LOOPBACK(&address->v6.sin6_addr);
	return ntohl(address->v4.sin_addr.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
}
