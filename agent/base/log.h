/* One line per message on standard error, from any thread. Control characters are escaped. */
#pragma once
#include <stdbool.h>

#include "base/macros.h"

enum log_level {
	LOG_LEVEL_ERROR,
	LOG_LEVEL_WARNING,
	LOG_LEVEL_INFO,
	LOG_LEVEL_DEBUG,
};

void log_set_level(enum log_level level);
bool log_enabled(enum log_level level);
PRINTF_LIKE(2) void log_write(enum log_level level, const char *format, ...);

/* Keeps @text on a terminal's last line, below the log. NULL removes it. */
void log_set_progress(const char *text);

#define log_error(...) log_write(LOG_LEVEL_ERROR, __VA_ARGS__)
#define log_warning(...) log_write(LOG_LEVEL_WARNING, __VA_ARGS__)
#define log_info(...) log_write(LOG_LEVEL_INFO, __VA_ARGS__)
#define log_debug(...) log_write(LOG_LEVEL_DEBUG, __VA_ARGS__)

/* Logs an error and yields @err, for `return log_failure(-ENOENT, "...")`. */
#define log_failure(err, ...)           \
	({                              \
		int failure_ = (err);   \
		log_error(__VA_ARGS__); \
		failure_;               \
	})
