#include "base/curl.h"

#include <errno.h>

#include "base/log.h"

int curl_open(const char *purpose, struct curl *ret)
{
	static const char *const symbols[] = { CURL_FUNCTIONS(DYNAMIC_SYMBOL) };
	const struct dynamic_library libcurl = {
		.files = (const char *const[]){ "libcurl.so.4", "libcurl-gnutls.so.4", NULL },
		.package = "libcurl4",
		.purpose = purpose,
		.symbols = symbols,
		.nr_symbols = ARRAY_LEN(symbols),
	};
	int err = dynamic_open(&libcurl, ret);
	if (!err && ret->global_init(CURL_GLOBAL_DEFAULT))
		return log_failure(-ELIBBAD,
				   "libcurl cannot start; check this host's TLS settings");
	return err;
}
