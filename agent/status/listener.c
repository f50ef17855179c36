#include "status/listener.h"

#include <microhttpd.h>
#include <poll.h>
#include <string.h>
#include <sys/eventfd.h>

#include "base/alloc.h"
#include "base/dynamic.h"
#include "base/log.h"
#include "base/thread.h"

#define MAX_CONNECTIONS 64U
#define MAX_CONNECTIONS_PER_PEER 16U
#define IDLE_SECONDS 10U

#define MHD_FUNCTIONS(F)                     \
	F(MHD_, start_daemon)                \
	F(MHD_, stop_daemon)                 \
	F(MHD_, create_response_from_buffer) \
	F(MHD_, add_response_header)         \
	F(MHD_, queue_response)              \
	F(MHD_, destroy_response)

struct mhd {
	MHD_FUNCTIONS(DYNAMIC_POINTER)
};

static const char *const symbols[] = { MHD_FUNCTIONS(DYNAMIC_SYMBOL) };
static const struct dynamic_library libmicrohttpd = {
	.files = (const char *const[]){ "libmicrohttpd.so.12", NULL },
	.package = "libmicrohttpd12",
	.purpose = "serve --listen",
	.symbols = symbols,
	.nr_symbols = ARRAY_LEN(symbols),
};

struct listener {
	const struct route *routes;
	void *context;
	union address address;
	int socket_fd, stop_fd;
	pthread_t doorman;
	bool has_doorman;
	struct mhd mhd;
	struct MHD_Daemon *daemon;
};

static void route_request(const struct listener *listener, const char *method, const char *path,
			  struct reply *reply)
{
	if (strcmp(method, "GET") != 0 && strcmp(method, "HEAD") != 0) {
		reply->status = MHD_HTTP_METHOD_NOT_ALLOWED;
		buffer_append_text(&reply->body, "Use GET.\n");
		return;
	}
	for (const struct route *route = listener->routes; route->path; route++) {
		if (strcmp(route->path, path) == 0) {
			route->serve(listener->context, reply);
			return;
		}
	}
	reply->status = strcmp(path, "/") ? MHD_HTTP_NOT_FOUND : MHD_HTTP_OK;
	buffer_append_text(&reply->body, "wick serves:\n");
	for (const struct route *route = listener->routes; route->path; route++)
		buffer_format(&reply->body, "%s\n", route->path);
}

static enum MHD_Result answer(void *context, struct MHD_Connection *connection, const char *path,
			      const char *method, const char *version, const char *upload,
			      size_t *upload_len, void **request_state)
{
	/* The first call comes with the headers. An answer that early would close the connection.
	 */
	if (!*request_state && strcmp(method, "GET") == 0) {
		*request_state = context;
		return MHD_YES;
	}
	const struct listener *listener = context;
	const struct mhd *mhd = &listener->mhd;
	struct reply reply = { MHD_HTTP_OK, "text/plain; charset=utf-8" };
	route_request(listener, method, path, &reply);
	struct MHD_Response *response = mhd->create_response_from_buffer(
		reply.body.len, reply.body.data, MHD_RESPMEM_MUST_COPY);
	buffer_drop(&reply.body);
	if (!response)
		return MHD_NO;
	mhd->add_response_header(response, "Content-Type", reply.content_type);
	mhd->add_response_header(response, "X-Content-Type-Options", "nosniff");
	mhd->add_response_header(response, "Cache-Control", "no-store");
	mhd->add_response_header(response, "Allow", "GET, HEAD");
	enum MHD_Result result = mhd->queue_response(connection, reply.status, response);
	mhd->destroy_response(response);
	return result;
}

static void start_daemon(struct listener *listener)
{
	if (dynamic_open(&libmicrohttpd, &listener->mhd)) {
		fd_drop(&listener->socket_fd);
		return;
	}
	listener->daemon = listener->mhd.start_daemon(
		MHD_USE_POLL_INTERNAL_THREAD | MHD_USE_ITC, 0, NULL, NULL, answer, listener,
		MHD_OPTION_LISTEN_SOCKET, fd_move(&listener->socket_fd),
		MHD_OPTION_CONNECTION_LIMIT, MAX_CONNECTIONS, MHD_OPTION_PER_IP_CONNECTION_LIMIT,
		MAX_CONNECTIONS_PER_PEER, MHD_OPTION_CONNECTION_TIMEOUT, IDLE_SECONDS,
		MHD_OPTION_END);
	if (!listener->daemon)
		log_error("cannot serve --listen: %m; raise the limits on tasks and files");
}

static void *await_first_visitor(void *context)
{
	struct listener *listener = context;
	struct pollfd fds[] = { { listener->socket_fd, POLLIN }, { listener->stop_fd, POLLIN } };
	while (poll(fds, ARRAY_LEN(fds), -1) < 0 && errno == EINTR)
		continue;
	if (!fds[1].revents)
		start_daemon(listener);
	return NULL;
}

static int open_socket(struct listener *listener)
{
	union address *address = &listener->address;
	int fd = socket(address->any.sa_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	listener->socket_fd = fd;
	socklen_t len = sizeof(*address);
	if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){ 1 }, sizeof(int)) ||
	    bind(fd, &address->any, len) || listen(fd, MAX_CONNECTIONS) ||
	    getsockname(fd, &address->any, &len))
		return -errno;
	listener->stop_fd = eventfd(0, EFD_CLOEXEC);
	return listener->stop_fd < 0 ? -errno : 0;
}

int listener_start(const union address *address, const struct route *routes, void *context,
		   struct listener **ret)
{
	CLEANUP(listener_drop) struct listener *listener = NEW(struct listener);
	*listener = (struct listener){ routes, context, *address, -1, -1 };
	int err = open_socket(listener);
	if (!err)
		err = thread_start("listener", await_first_visitor, listener, &listener->doorman);
	if (err)
		return log_failure(err,
				   "cannot listen on %s: %s; give --listen another address, or off",
				   address_format(address).text, strerror(-err));
	listener->has_doorman = true;
	*ret = MOVE(listener);
	return 0;
}

void listener_free(struct listener *listener)
{
	if (!listener)
		return;
	if (listener->has_doorman) {
		eventfd_write(listener->stop_fd, 1);
		pthread_join(listener->doorman, NULL);
	}
	if (listener->daemon)
		listener->mhd.stop_daemon(listener->daemon);
	fd_drop(&listener->socket_fd);
	fd_drop(&listener->stop_fd);
	free(listener);
}

const union address *listener_address(const struct listener *listener)
{
	return &listener->address;
}
