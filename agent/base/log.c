#include "base/log.h"

#include <errno.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "base/text.h"

#define ERASE_LINE "\r\033[K"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static enum log_level most_detailed = LOG_LEVEL_INFO;
static char progress[160];

void log_set_level(enum log_level level)
{
	most_detailed = level;
}

bool log_enabled(enum log_level level)
{
	return level <= most_detailed;
}

void log_write(enum log_level level, const char *format, ...)
{
	static const char *const prefixes[] = { "error: ", "warning: ", "", "debug: " };
	if (!log_enabled(level))
		return;
	int saved = errno;
	char message[1024], printable[2048];
	va_list args;
	va_start(args, format);
	(void)vsnprintf(message, sizeof(message), format, args);
	va_end(args);
	text_printable(printable, sizeof(printable), message);

	pthread_mutex_lock(&lock);
	(void)fprintf(stderr, "%swick: %s%s\n%s", *progress ? ERASE_LINE : "", prefixes[level],
		      printable, progress);
	pthread_mutex_unlock(&lock);
	errno = saved;
}

void log_set_progress(const char *text)
{
	pthread_mutex_lock(&lock);
	if (text || *progress) {
		text_printable(progress, sizeof(progress), text ? text : "");
		(void)fprintf(stderr, ERASE_LINE "%s", progress);
	}
	pthread_mutex_unlock(&lock);
}
