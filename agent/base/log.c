#include "base/log.h"

#include <errno.h>
#include <inttypes.h>
#include <poll.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/text.h"

#define ERASE_LINE "\r\033[K"
#define MAX_PRINTABLE 2048

/* A source may write BURST lines at once, and after that one line per PACE. */
#define BURST 10
#define PACE (30 * SECOND)
#define MAX_SOURCES 128
#define READER_PATIENCE_MS 500

struct source {
	const char *format;
	uint64_t rested_ns; /* When it will have its whole burst again. */
	uint64_t held_back; /* Since its last line. */
};

const char *const log_level_names[] = { "error", "warning", "info", "debug", NULL };
const char *const log_format_names[] = { "text", "json", NULL };

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static _Atomic enum log_level most_detailed = LOG_LEVEL_INFO;
static _Atomic enum log_format line_format;
static char progress[160];
static struct source sources[MAX_SOURCES];
static _Atomic uint64_t suppressed;
static _Atomic bool may_drop;
static bool reader_stalled;

void log_set_level(enum log_level level)
{
	most_detailed = level;
}

void log_set_format(enum log_format format)
{
	line_format = format;
}

void log_drop_when_stalled(void)
{
	may_drop = true;
}

bool log_enabled(enum log_level level)
{
	return level <= most_detailed;
}

uint64_t log_suppressed(void)
{
	return suppressed;
}

/* A new source takes the place of the one that has been quiet for longest. */
static struct source *find_source(const char *format)
{
	struct source *quietest = sources;
	for (struct source *source = sources; source < sources + MAX_SOURCES; source++) {
		if (source->format == format)
			return source;
		if (source->rested_ns < quietest->rested_ns)
			quietest = source;
	}
	*quietest = (struct source){ .format = format };
	return quietest;
}

static bool admit(const char *format, uint64_t *ret_held_back)
{
	struct source *source = find_source(format);
	uint64_t now = clock_now_ns();
	if (source->rested_ns > now + (BURST - 1) * PACE) {
		source->held_back++;
		suppressed++;
		return false;
	}
	source->rested_ns = MAX(source->rested_ns, now) + PACE;
	*ret_held_back = source->held_back;
	source->held_back = 0;
	return true;
}

/* Waits only once for a reader that has stopped reading. */
static bool has_room(void)
{
	struct pollfd out = { STDERR_FILENO, POLLOUT };
	reader_stalled = may_drop && !poll(&out, 1, reader_stalled ? 0 : READER_PATIENCE_MS);
	suppressed += reader_stalled;
	return !reader_stalled;
}

static void write_text(enum log_level level, const char *printable, uint64_t held_back)
{
	static const char *const prefixes[] = { "error: ", "warning: ", "", "debug: " };
	char note[64] = "";
	if (held_back)
		(void)snprintf(note, sizeof(note), " (and %" PRIu64 " more like it)", held_back);
	(void)fprintf(stderr, "%swick: %s%s%s\n%s", *progress ? ERASE_LINE : "", prefixes[level],
		      printable, note, progress);
}

static void write_json(enum log_level level, const char *printable, uint64_t held_back)
{
	/* Printable text has no control characters, which leaves two to escape. */
	char quoted[2 * MAX_PRINTABLE], *end = quoted;
	for (; *printable; printable++) {
		if (*printable == '"' || *printable == '\\')
			*end++ = '\\';
		*end++ = *printable;
	}
	*end = '\0';

	uint64_t now = clock_wall_ns();
	time_t seconds = (time_t)(now / SECOND);
	char date[32], note[64] = "";
	(void)strftime(date, sizeof(date), "%FT%T", gmtime_r(&seconds, &(struct tm){ 0 }));
	if (held_back)
		(void)snprintf(note, sizeof(note), ",\"suppressed\":%" PRIu64, held_back);
	(void)fprintf(stderr, "{\"time\":\"%s.%03uZ\",\"level\":\"%s\",\"message\":\"%s\"%s}\n",
		      date, (unsigned)(now % SECOND / MILLISECOND), log_level_names[level], quoted,
		      note);
}

void log_write(enum log_level level, const char *format, ...)
{
	if (!log_enabled(level))
		return;
	int saved = errno;
	char message[MAX_PRINTABLE / 2], printable[MAX_PRINTABLE];
	va_list args;
	va_start(args, format);
	(void)vsnprintf(message, sizeof(message), format, args);
	va_end(args);
	text_printable(printable, sizeof(printable), message);

	pthread_mutex_lock(&lock);
	uint64_t held_back = 0;
	bool limited = level <= LOG_LEVEL_WARNING && !log_enabled(LOG_LEVEL_DEBUG);
	if (has_room() && (!limited || admit(format, &held_back)))
		(line_format == LOG_FORMAT_JSON ? write_json : write_text)(level, printable,
									   held_back);
	pthread_mutex_unlock(&lock);
	errno = saved;
}

void log_set_progress(const char *text)
{
	pthread_mutex_lock(&lock);
	if (line_format == LOG_FORMAT_TEXT && (text || *progress)) {
		text_printable(progress, sizeof(progress), text ? text : "");
		(void)fprintf(stderr, ERASE_LINE "%s", progress);
	}
	pthread_mutex_unlock(&lock);
}
