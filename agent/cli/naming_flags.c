#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/text.h"
#include "binary/library.h"
#include "cli/flags.h"

const char *systemd_cache_dir(void)
{
	const char *path = getenv("CACHE_DIRECTORY");
	return path && *path == '/' && !strchr(path, ':') ? path : NULL;
}

static const char *default_cache_dir(void)
{
	static char path[PATH_MAX];
	if (systemd_cache_dir())
		return systemd_cache_dir();
	if (geteuid() == 0)
		return "/var/cache/wick";
	static const char *const places[][2] = { { "XDG_CACHE_HOME", "/wick" },
						 { "HOME", "/.cache/wick" } };
	for (size_t i = 0; i < ARRAY_LEN(places); i++) {
		const char *base = getenv(places[i][0]);
		if (base && *base == '/' &&
		    snprintf(path, sizeof(path), "%s%s", base, places[i][1]) < (int)sizeof(path))
			return path;
	}
	return NULL;
}

struct library_options library_default_options(void)
{
	return (struct library_options){
		.cache_dir = default_cache_dir(),
		.cache_bytes = DEFAULT_CACHE_BYTES,
		.debuginfod_urls = getenv("DEBUGINFOD_URLS"),
	};
}

static int set_cache_dir(const struct flag *flag, const char *text, void *field)
{
	if (!*text)
		return flag_refuse(flag, "give a folder, or off to keep indexes in memory");
	*(const char **)field = strcmp(text, "off") == 0 ? NULL : text;
	return 0;
}

static int set_demangling(const struct flag *flag, const char *text, void *field)
{
	int choice =
		flag_choose(flag, text, (const char *const[]){ "short", "full", "none", NULL });
	if (choice >= 0)
		*(enum demangling *)field = choice;
	return MIN(choice, 0);
}

static int set_debuginfod(const struct flag *flag, const char *text, void *field)
{
	if (strcmp(text, "off") == 0)
		text = "";
	for (const char *url = text; *(url += strspn(url, " ")); url += strcspn(url, " "))
		if (!text_starts_with(url, "http://") && !text_starts_with(url, "https://"))
			return flag_refuse(flag, "give URLs that start with http:// or https://, "
						 "separated by spaces, or off");
	*(const char **)field = text;
	return 0;
}

#define FIELD(name) offsetof(struct library_options, name)

const struct flag naming_flags[] = {
	{ "cache-dir", 0, "DIR|off",
	  "Keep the indexes of binaries here ($CACHE_DIRECTORY, else\n/var/cache/wick or ~/.cache/wick; agent: DATA_DIR/cache).",
	  set_cache_dir, FIELD(cache_dir) },
	{ "cache-size", 0, "SIZE", "The most that this folder may hold (512MiB).", flag_set_size,
	  FIELD(cache_bytes), MIB, 1024 * GIB },
	{ "demangle", 0, "short|full|none",
	  "C++ and Rust names without types (short), with them, or raw.", set_demangling,
	  FIELD(demangling) },
	{ "debuginfod", 0, "URLS|off",
	  "Fetch missing debug files from these servers ($DEBUGINFOD_URLS).", set_debuginfod,
	  FIELD(debuginfod_urls) },
	{ 0 },
};
