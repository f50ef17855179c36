#include "binary/demangle/suffix.h"

#include <string.h>

#include "base/macros.h"

size_t length_without_clone_suffix(const char *name)
{
	static const char *const words[] = { "cold",	  "part",	"isra",
					     "constprop", "llvm",	"lto_priv",
					     "__uniq",	  "localalias", "specialized" };
	for (const char *dot = name; *dot && (dot = strchr(dot + 1, '.'));) {
		size_t len = strcspn(dot + 1, ".");
		for (size_t i = 0; i < ARRAY_LEN(words); i++)
			if (len == strlen(words[i]) && memcmp(dot + 1, words[i], len) == 0)
				return dot - name;
	}
	return strlen(name);
}
