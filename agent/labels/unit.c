#include "labels/unit.h"

#include <ctype.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"

#define DIGITS "0123456789"
#define HEX_DIGITS DIGITS "abcdef"
/* Shorter numbers are ports, versions and the numbers of workers. */
#define SHORTEST_SERIAL 6
#define SHORTEST_HASH 8

/* Units that hold whatever a person or a program happened to start. */
static const char *const anonymous_units[] = {
	"init.scope",	  "user@*.service", "session-*.scope",	   "run-*.scope",
	"run-[up][0-9]*", "run-[0-9]*",	    "app-*.scope",	   "app-*@*.service",
	"dbus-:*",	  "*-[0-9].scope",  "*-[0-9]*[0-9].scope", "machine-*\\\\x2d[0-9]*.scope",
};

/* Whether the first @len bytes hold a serial number, a time, a hash or a UUID. */
static bool looks_generated(const char *text, size_t len)
{
	for (size_t at = 0; at < len; at++) {
		size_t hex = MIN(strspn(text + at, HEX_DIGITS), len - at);
		if (MIN(strspn(text + at, DIGITS), hex) >= SHORTEST_SERIAL ||
		    (hex >= SHORTEST_HASH && strcspn(text + at, DIGITS) < hex))
			return true;
	}
	return false;
}

/* A socket with Accept=yes numbers its instances: 12-10.0.0.1:22-10.0.0.2:4000, or 3-PID-UID. */
static bool is_connection(const char *instance)
{
	const char *rest = instance + strspn(instance, DIGITS);
	return rest > instance && *rest == '-' &&
	       (isdigit((unsigned char)rest[1]) || strchr(rest, ':') ||
		text_starts_with(rest, "-unknown"));
}

static bool says_nothing(const char *unit)
{
	for (size_t i = 0; i < ARRAY_LEN(anonymous_units); i++)
		if (fnmatch(anonymous_units[i], unit, 0) == 0)
			return true;
	/* A template's name is written by hand, even with a cluster's id in it, as Ceph's are. */
	return !*unit || (!strchr(unit, '@') && looks_generated(unit, strlen(unit)));
}

void unit_lasting_name(const char *unit, struct buffer *out)
{
	if (says_nothing(unit))
		return;
	const char *at = strchr(unit, '@'), *type = strrchr(unit, '.');
	if (at && type > at && (is_connection(at + 1) || looks_generated(at, type - at)))
		buffer_format(out, "%.*s%s", (int)(at + 1 - unit), unit, type);
	else
		buffer_append_text(out, unit);
}

void unit_service_name(const char *unit, struct buffer *out)
{
	const char *end = strchr(unit, '@') ?: strrchr(unit, '.');
	if (!end || says_nothing(unit))
		return;
	for (const char *at = unit; at < end; at++) {
		char byte = *at;
		if (text_starts_with(at, "\\x") && strspn(at + 2, HEX_DIGITS) >= 2) {
			byte = (char)strtol((char[]){ at[2], at[3], 0 }, NULL, 16);
			at += 3;
		}
		buffer_append(out, &byte, 1);
	}
}
