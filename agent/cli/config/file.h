/* The configuration file. */
#pragma once
#include "cli/config/assignments.h"
#include "cli/config/document.h"
#include "labels/relabel.h"

/* The flag that names the file, and so the only one that is no key in it. */
#define CONFIG_FLAG "config"
#define RULES_KEY "relabel_configs"

/* Appends to @out and *@rules. On failure both have logged where and why. */
int config_file_read(const char *path, bool again, const struct keys *keys, struct assignments *out,
		     struct relabel_rules **rules);
int config_file_interpret(const struct document *document, const struct keys *keys,
			  struct assignments *out, struct relabel_rules **rules);

/* Appends the rules of @list, the value of RULES_KEY. */
int config_rules_read(const struct document *document, const struct node *list,
		      struct relabel_rules **rules);
