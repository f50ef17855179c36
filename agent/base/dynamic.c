#include "base/dynamic.h"

#include <dlfcn.h>
#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "base/log.h"

static int find_symbols(const struct dynamic_library *library, void *handle, char *functions)
{
	for (size_t i = 0; i < library->nr_symbols; i++) {
		void *address = dlsym(handle, library->symbols[i]);
		if (!address)
			return log_failure(-ELIBBAD,
					   "cannot %s: %s has no %s; upgrade the package %s",
					   library->purpose, library->files[0], library->symbols[i],
					   library->package);
		memcpy(functions + i * sizeof(address), (void *)&address, sizeof(address));
	}
	return 0;
}

int dynamic_open(const struct dynamic_library *library, void *functions)
{
	char cause[256] = "";
	for (const char *const *file = library->files; *file; file++) {
		void *handle = dlopen(*file, RTLD_LAZY | RTLD_LOCAL);
		if (handle)
			return find_symbols(library, handle, functions);
		if (!*cause)
			(void)snprintf(cause, sizeof(cause), "%s", dlerror());
	}
	return log_failure(-ELIBACC, "cannot %s: %s; install the package %s", library->purpose,
			   cause, library->package);
}
