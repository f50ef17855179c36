/* Tells systemd how the agent is doing, by the protocol of sd_notify(3). */
#pragma once
#include "base/loop.h"
#include "base/macros.h"

struct notifier;

/*
 * Feeds the watchdog from @loop, so a stuck loop gets the agent restarted. NULL, which the other
 * functions take, where no service manager listens.
 */
struct notifier *notifier_new(struct loop *loop);
void notifier_free(struct notifier *notifier);
DEFINE_DROP(notifier)

/* After the start, and after each reload whether it worked or not. */
void notifier_ready(struct notifier *notifier);
void notifier_reloading(struct notifier *notifier);
void notifier_stopping(struct notifier *notifier);
/* The line that `systemctl status` shows. */
PRINTF_LIKE(2) void notifier_status(struct notifier *notifier, const char *format, ...);
