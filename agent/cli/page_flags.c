#include <string.h>

#include "cli/flags.h"
#include "status/access.h"

#define AT(member) offsetof(struct access_options, member)
#define HOST_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789.-_"

static int set_reach(const struct flag *flag, const char *text, void *field)
{
	int choice =
		flag_choose(flag, text, (const char *const[]){ "local", "network", "off", NULL });
	if (choice >= 0)
		*(enum page_reach *)field = choice;
	return MIN(choice, 0);
}

static int add_host(const struct flag *flag, const char *text, void *field)
{
	if (!*text || text[strspn(text, HOST_CHARACTERS)])
		return flag_refuse(
			flag,
			"\"%s\" is not a host's name; give one like wick.example.org, with no port",
			text);
	vec_push((struct host_names *)field, text);
	return 0;
}

const struct flag page_flags[] = {
	{ "page", 0, "local|network|off",
	  "Serve profiles if --listen is a loopback address (local, the\ndefault), on any address but only with a token, or never.",
	  set_reach, AT(reach) },
	{ "page-token-file", 0, "FILE",
	  "Serve profiles only to those who give the token in this file.", flag_set_text,
	  AT(token_file) },
	{ "page-host", 0, "NAME",
	  "A name that the page is reached by, besides addresses and\nlocalhost; repeatable.",
	  add_host, AT(hosts) },
	{ 0 },
};
