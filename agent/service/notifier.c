#include "service/notifier.h"

#include <inttypes.h>
#include <stdarg.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/log.h"
#include "base/units.h"

#define FEEDS_PER_TIMEOUT 4
#define NS_PER_US 1000

struct notifier {
	struct loop *loop;
	int fd;
	struct sockaddr_un address;
	socklen_t address_len;
	struct watch feed;
	uint64_t feed_interval_ns;
};

static void tell(const struct notifier *notifier, const char *message)
{
	if (notifier &&
	    sendto(notifier->fd, message, strlen(message), MSG_NOSIGNAL,
		   (const struct sockaddr *)&notifier->address, notifier->address_len) < 0)
		log_warning("cannot reach the service manager: %m; check NOTIFY_SOCKET");
}

static void feed_watchdog(void *context)
{
	struct notifier *notifier = context;
	tell(notifier, "WATCHDOG=1");
	loop_set_timer(notifier->loop, &notifier->feed,
		       clock_now_ns() + notifier->feed_interval_ns);
}

static uint64_t variable_or(const char *name, uint64_t fallback)
{
	const char *text = getenv(name);
	uint64_t value = 0;
	return text && !parse_count(text, &value) ? value : fallback;
}

static void start_feeding(struct notifier *notifier)
{
	uint64_t timeout_us = variable_or("WATCHDOG_USEC", 0), self = getpid();
	if (!timeout_us || variable_or("WATCHDOG_PID", self) != self)
		return;
	uint64_t timeout_ns = MIN(timeout_us, HOUR / NS_PER_US) * NS_PER_US;
	notifier->feed_interval_ns = MAX(timeout_ns / FEEDS_PER_TIMEOUT, MILLISECOND);
	loop_set_timer(notifier->loop, &notifier->feed, clock_now_ns());
}

struct notifier *notifier_new(struct loop *loop)
{
	const char *path = getenv("NOTIFY_SOCKET");
	if (!path || !*path)
		return NULL;
	struct sockaddr_un address = { AF_UNIX };
	size_t len = strlen(path);
	if (!strchr("/@", *path) || len >= sizeof(address.sun_path)) {
		log_warning("NOTIFY_SOCKET is not the path of a socket; unset it");
		return NULL;
	}
	memcpy(address.sun_path, path, len);
	if (*path == '@')
		address.sun_path[0] = '\0';
	struct notifier *notifier = NEW(struct notifier);
	*notifier = (struct notifier){
		.loop = loop,
		.fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0),
		.address = address,
		.address_len = offsetof(struct sockaddr_un, sun_path) + len,
		.feed = { feed_watchdog, notifier },
	};
	/* A busy manager gets a moment, since READY=1 is sent only once. */
	const struct timeval patience = { .tv_sec = 1 };
	setsockopt(notifier->fd, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof(patience));
	start_feeding(notifier);
	return notifier;
}

void notifier_free(struct notifier *notifier)
{
	if (!notifier)
		return;
	loop_cancel_timer(notifier->loop, &notifier->feed);
	fd_drop(&notifier->fd);
	free(notifier);
}

void notifier_ready(struct notifier *notifier)
{
	tell(notifier, "READY=1");
}

void notifier_reloading(struct notifier *notifier)
{
	char message[64];
	(void)snprintf(message, sizeof(message), "RELOADING=1\nMONOTONIC_USEC=%" PRIu64,
		       clock_now_ns() / NS_PER_US);
	tell(notifier, message);
}

void notifier_stopping(struct notifier *notifier)
{
	tell(notifier, "STOPPING=1");
}

void notifier_status(struct notifier *notifier, const char *format, ...)
{
	char message[256] = "STATUS=";
	size_t len = strlen(message);
	va_list args;
	va_start(args, format);
	(void)vsnprintf(message + len, sizeof(message) - len, format, args);
	va_end(args);
	message[strcspn(message, "\n")] = '\0';
	tell(notifier, message);
}
