#include "status/listener.h"

#include <microhttpd.h>
#include <poll.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/eventfd.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/dynamic.h"
#include "base/give_back.h"
#include "base/log.h"
#include "base/thread.h"

#define MAX_CONNECTIONS 64U
#define MAX_CONNECTIONS_PER_PEER 16U
/* Below the limit for a peer, so that slow requests leave room for /metrics. */
#define MAX_PROFILE_REQUESTS 8U
#define IDLE_SECONDS 10U

#define MHD_FUNCTIONS(F)                     \
	F(MHD_, start_daemon)                \
	F(MHD_, stop_daemon)                 \
	F(MHD_, create_response_from_buffer) \
	F(MHD_, add_response_header)         \
	F(MHD_, lookup_connection_value)     \
	F(MHD_, get_connection_info)         \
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
	const struct route_group *groups;
	const struct access_options *access;
	union address address;
	int socket_fd, stop_fd;
	pthread_t doorman;
	bool has_doorman;
	struct mhd mhd;
	struct MHD_Daemon *daemon;
	atomic_uint profile_requests;
};

/* Lives until its answer has been sent. */
struct request {
	struct listener *listener;
	struct MHD_Connection *connection;
	bool is_for_profiles;
};

static const char *look_up(const struct request *request, enum MHD_ValueKind kind, const char *name)
{
	const char *value =
		request->listener->mhd.lookup_connection_value(request->connection, kind, name);
	return value && *value ? value : NULL;
}

const char *request_parameter(const struct request *request, const char *name)
{
	return look_up(request, MHD_GET_ARGUMENT_KIND, name);
}

const char *request_header(const struct request *request, const char *name)
{
	return look_up(request, MHD_HEADER_KIND, name);
}

bool request_wait(const struct request *request, int fd, uint64_t until_ns)
{
	const union MHD_ConnectionInfo *info = request->listener->mhd.get_connection_info(
		request->connection, MHD_CONNECTION_INFO_CONNECTION_FD);
	struct pollfd fds[] = { { request->listener->stop_fd, POLLIN },
				{ info->connect_fd, POLLRDHUP },
				{ fd, POLLIN } };
	while (poll(fds, ARRAY_LEN(fds), clock_ms_until(until_ns)) <= 0 &&
	       clock_now_ns() < until_ns)
		continue;
	return !fds[0].revents && !fds[1].revents;
}

static int admit(struct request *request, struct reply *reply)
{
	struct listener *listener = request->listener;
	if (access_admit(listener->access, &listener->address, request, reply))
		return -EINVAL;
	request->is_for_profiles = true;
	if (atomic_fetch_add(&listener->profile_requests, 1) >= MAX_PROFILE_REQUESTS)
		return reply_refuse(
			reply, REPLY_UNAVAILABLE,
			"%u requests for profiles are being served; try again in a moment",
			MAX_PROFILE_REQUESTS);
	return 0;
}

static void list_routes(const struct listener *listener, const char *closed, struct buffer *out)
{
	buffer_append_text(out, "wick serves:\n");
	for (const struct route_group *group = listener->groups; group->routes; group++)
		for (const struct route *route = group->routes; route->path; route++)
			if (!group->holds_profiles || !closed)
				buffer_format(out, "%s\n", route->path);
	if (closed)
		buffer_format(out, "\n%s\n", closed);
}

static void route_request(struct request *request, const char *method, const char *path,
			  struct reply *reply)
{
	const struct listener *listener = request->listener;
	if (strcmp(method, "GET") != 0 && strcmp(method, "HEAD") != 0) {
		reply_refuse(reply, REPLY_WRONG_METHOD, "Use GET.");
		return;
	}
	const char *closed = access_why_closed(listener->access, &listener->address);
	bool is_root = strcmp(path, "/") == 0;
	for (const struct route_group *group = listener->groups; group->routes; group++) {
		for (const struct route *route = group->routes; route->path; route++) {
			if (strcmp(route->path, path) != 0 || (is_root && closed))
				continue;
			if (!group->holds_profiles || !admit(request, reply))
				route->serve(group->context, request, reply);
			return;
		}
	}
	reply->status = is_root ? REPLY_OK : REPLY_NOT_FOUND;
	list_routes(listener, closed, &reply->body);
}

static void add_headers(const struct mhd *mhd, struct MHD_Response *response,
			const struct reply *reply)
{
	mhd->add_response_header(response, "Content-Type",
				 reply->content_type ? reply->content_type
						     : "text/plain; charset=utf-8");
	mhd->add_response_header(response, "X-Content-Type-Options", "nosniff");
	mhd->add_response_header(response, "Cache-Control", "no-store");
	mhd->add_response_header(response, "Allow", "GET, HEAD");
	mhd->add_response_header(response, "Content-Security-Policy", "frame-ancestors 'none'");
	mhd->add_response_header(response, "Cross-Origin-Resource-Policy", "same-origin");
	if (reply->status == REPLY_UNAUTHORIZED)
		mhd->add_response_header(response, "WWW-Authenticate", "Basic realm=\"wick\"");
	if (*reply->file_name) {
		CLEANUP(memory_drop)
		char *value = must_format("attachment; filename=\"%s\"", reply->file_name);
		mhd->add_response_header(response, "Content-Disposition", value);
	}
}

static enum MHD_Result answer(void *context, struct MHD_Connection *connection, const char *path,
			      const char *method, const char *version, const char *upload,
			      size_t *upload_len, void **request_state)
{
	struct listener *listener = context;
	if (!*request_state) {
		*request_state = must_copy(&(struct request){ listener, connection },
					   sizeof(struct request));
		/* This call comes with the headers. An answer so early would close the connection.
		 */
		if (strcmp(method, "GET") == 0)
			return MHD_YES;
	}
	const struct mhd *mhd = &listener->mhd;
	struct reply reply = { REPLY_OK };
	route_request(*request_state, method, path, &reply);
	struct MHD_Response *response = mhd->create_response_from_buffer(
		reply.body.len, reply.body.data, MHD_RESPMEM_MUST_FREE);
	if (!response) {
		buffer_drop(&reply.body);
		return MHD_NO;
	}
	add_headers(mhd, response, &reply);
	enum MHD_Result result = mhd->queue_response(connection, reply.status, response);
	mhd->destroy_response(response);
	return result;
}

static void end_request(void *context, struct MHD_Connection *connection, void **request_state,
			enum MHD_RequestTerminationCode how)
{
	CLEANUP(memory_drop) struct request *request = MOVE(*request_state);
	if (request && request->is_for_profiles) {
		atomic_fetch_sub(&request->listener->profile_requests, 1);
		give_back_free_pages();
	}
}

static void start_daemon(struct listener *listener)
{
	if (dynamic_open(&libmicrohttpd, &listener->mhd)) {
		fd_drop(&listener->socket_fd);
		return;
	}
	listener->daemon = listener->mhd.start_daemon(
		MHD_USE_POLL_INTERNAL_THREAD | MHD_USE_THREAD_PER_CONNECTION | MHD_USE_ITC, 0, NULL,
		NULL, answer, listener, MHD_OPTION_NOTIFY_COMPLETED, end_request, NULL,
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

int listener_start(const union address *address, const struct route_group *groups,
		   const struct access_options *access, struct listener **ret)
{
	CLEANUP(listener_drop) struct listener *listener = NEW(struct listener);
	*listener = (struct listener){ groups, access, *address, -1, -1 };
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
