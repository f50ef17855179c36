#include "cli/invoker.h"

#include <errno.h>
#include <grp.h>
#include <pwd.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/units.h"

static bool read_id(const char *variable, uint64_t *ret)
{
	const char *text = getenv(variable);
	return text && !parse_count(text, ret) && *ret < UINT32_MAX;
}

bool invoker_find(struct invoker *ret)
{
	uint64_t uid, gid;
	if (geteuid() != 0 || !read_id("SUDO_UID", &uid) || !read_id("SUDO_GID", &gid) || uid == 0)
		return false;
	*ret = (struct invoker){ uid, gid };
	return true;
}

int invoker_become(const struct invoker *invoker)
{
	const struct passwd *user = getpwuid(invoker->uid);
	if (user) {
		setenv("HOME", user->pw_dir, true);
		setenv("USER", user->pw_name, true);
		setenv("LOGNAME", user->pw_name, true);
	}
	if ((user ? initgroups(user->pw_name, invoker->gid) : setgroups(0, NULL)) ||
	    setresgid(invoker->gid, invoker->gid, invoker->gid) ||
	    setresuid(invoker->uid, invoker->uid, invoker->uid))
		return -errno;
	return 0;
}
