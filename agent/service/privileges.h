/* What the agent gives up. docs/security.md says why the rest stays. */
#pragma once
#include "collect/event_opener.h"

/*
 * Becomes @user, a name or a number, unless that is NULL, and keeps only the capabilities that
 * profiling uses. Those belong to threads, so none may have been started. *@ret_opener stays NULL
 * where this process can open perf events itself. On failure it has logged the cause and the
 * remedy.
 */
int privileges_reduce(const char *user, bool needs_uprobes, struct event_opener **ret_opener);

/* From now on no thread or child can load a BPF program or take control of a process. */
void privileges_seal(void);
