/* Reads the settings again, away from the loop, and switches the running agent over to them. */
#pragma once
#include "budget/governor.h"
#include "cli/agent_settings.h"
#include "service/notifier.h"
#include "status/status.h"

/* The reloader borrows this and all that it points to. */
struct reload_subject {
	const struct assignments *arguments;
	const struct agent_settings *first;
	struct status *status;
	struct notifier *notifier;
	struct governor *governor;
	struct collector
		*collector; /* NULL while the agent starts or stops: nothing is reloaded. */
};

struct reloader;

/* On failure it has logged the cause and the remedy. */
int reloader_new(struct loop *loop, const struct reload_subject *subject, struct reloader **ret);
/* Only after the exporter, which borrows the settings that were reloaded. */
void reloader_free(struct reloader *reloader);
DEFINE_DROP(reloader)

/* Requests that come during a reload make one more. */
void reloader_request(struct reloader *reloader);
