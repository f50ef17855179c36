/* Under sudo, the user who typed the command: they run what is recorded, and own what is written.
 */
#pragma once
#include <stdbool.h>
#include <sys/types.h>

struct invoker {
	uid_t uid;
	gid_t gid;
};

/* False unless we are root on another user's behalf. */
bool invoker_find(struct invoker *ret);

/* Takes on the user's ids, groups and home, for good. 0 or -errno. */
int invoker_become(const struct invoker *invoker);
