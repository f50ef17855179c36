/* What sampling needs of the host. Each check logs the cause and the remedy when it fails. */
#pragma once
#include <stdbool.h>
#include <stdint.h>

int host_check_proc(void);
int host_check_privilege(void);
int host_check_btf(void);
int host_check_lockdown(void);
int host_check_frequency(uint64_t frequency);

/* These log the likeliest cause of @err, and return it. */
int host_explain_load_failure(int err);
int host_explain_event_failure(int err);

bool host_has_capability(int capability);
/* The number in a file under /proc/sys, such as "kernel/pid_max"; else @fallback. */
long host_sysctl(const char *name, long fallback);
