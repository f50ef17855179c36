/* The loaded modules, from /proc and /sys. */
#pragma once
#include <stdint.h>

#include "base/vec.h"

struct module {
	uint64_t start, size;
	char name[64];
};

struct module_list {
	VEC(struct module) modules;
};

/* Adds the lines of /proc/modules whose addresses are not hidden. Cuts @text up. */
void modules_parse(char *text, struct module_list *list);
void modules_read(struct module_list *list);

/* Sizes count data too, which may lie elsewhere, so the nearest start wins. NULL if none. */
const struct module *modules_find(const struct module_list *list, uint64_t address);

/* A descriptor of the list as INPUT_MODULES, with the kernel's own build id; or -1. */
int modules_describe(const struct module_list *list);
