#include <string.h>
#include <sys/stat.h>

#include "cli/flags.h"
#include "labels/workload.h"

static int set_host_root(const struct flag *flag, const char *text, void *field)
{
	struct stat info;
	int err = stat(text, &info) ? errno : S_ISDIR(info.st_mode) ? 0 : ENOTDIR;
	if (err)
		return flag_refuse(flag, "%s: %s; give the folder where the host's / is mounted",
				   text, strerror(err));
	return flag_set_text(flag, text, field);
}

#define FIELD(name) offsetof(struct workload_options, name)

const struct flag workload_flags[] = {
	{ "host-root", 0, "DIR",
	  "look under this folder for the files of container runtimes (default /proc/1/root)",
	  set_host_root, FIELD(host_root) },
	{ 0 },
};
