/* Joins the file, the environment and the command line into the agent's settings. */
#pragma once
#include "cli/agent_settings.h"

/*
 * Both read files, so they may block. On failure they have logged where and why.
 *
 * @settings start as the defaults. Unless this is a reload, as @again says, the log's settings take
 * effect as soon as they are known.
 */
int agent_config_load(const struct assignments *arguments, bool again,
		      struct agent_settings *settings);
int agent_config_check_backends(const struct agent_settings *settings);
