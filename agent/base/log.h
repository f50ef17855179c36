/*
 * One line per message on standard error, from any thread. Control characters are escaped. A place
 * in the code that keeps logging warnings or errors is held to a few lines a minute.
 */
#pragma once
#include <stdbool.h>
#include <stdint.h>

#include "base/macros.h"

enum log_level {
	LOG_LEVEL_ERROR,
	LOG_LEVEL_WARNING,
	LOG_LEVEL_INFO,
	LOG_LEVEL_DEBUG,
};

enum log_format {
	LOG_FORMAT_TEXT,
	LOG_FORMAT_JSON,
};

/* Each list is in the order of its enum, and ends with NULL. */
extern const char *const log_level_names[];
extern const char *const log_format_names[];

void log_set_level(enum log_level level);
void log_set_format(enum log_format format);
/* From now on, lines that nobody reads are dropped and counted, so that they hold up no thread. */
void log_drop_when_stalled(void);
bool log_enabled(enum log_level level);
/* @format is a literal: its address tells one place in the code from another. */
PRINTF_LIKE(2) void log_write(enum log_level level, const char *format, ...);

/* Messages that the rate limit has held back so far. */
uint64_t log_suppressed(void);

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
