#include "status/access.h"

#include <arpa/inet.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#include "base/base64.h"
#include "base/cleanup.h"
#include "base/file.h"
#include "base/log.h"
#include "base/text.h"

#define MIN_TOKEN 16
#define MAX_TOKEN_FILE (4 * KIB)
#define MAX_HOST 256
#define BOM "\xef\xbb\xbf"
#define BLANKS " \t\r\n"

/* Read for every request, so that a token can be replaced. Returns the problem, or NULL. */
static const char *read_token(const char *path, struct buffer *token)
{
	CLEANUP(buffer_drop) struct buffer text = { 0 };
	CLEANUP(fd_drop) int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK);
	struct stat info;
	if (fd < 0 || fstat(fd, &info))
		return strerror(errno);
	if (!S_ISREG(info.st_mode))
		return "it is not a plain file";
	int err = file_read_fd(fd, MAX_TOKEN_FILE, &text);
	if (err)
		return strerror(-err);

	const char *start = text.data + (text_starts_with(text.data, BOM) ? strlen(BOM) : 0);
	start += strspn(start, BLANKS);
	const char *end = start;
	while (*end > ' ' && *end <= '~')
		end++;
	if (end + strspn(end, BLANKS) != text.data + text.len)
		return "the token must be one word of printable ASCII";
	if (end - start < MIN_TOKEN)
		return "the token must have 16 characters or more";
	buffer_append(token, start, end - start);
	return NULL;
}

int access_check_options(const struct access_options *options)
{
	if (options->reach == PAGE_NETWORK && !options->token_file)
		return log_failure(
			-EINVAL,
			"--page network needs a token; make one with `openssl rand -hex 24 >FILE`, and give --page-token-file FILE");
	if (options->reach == PAGE_OFF || !options->token_file)
		return 0;
	CLEANUP(buffer_drop) struct buffer token = { 0 };
	const char *problem = read_token(options->token_file, &token);
	/* The path stays unsaid: it may be the token itself, given by mistake. */
	return problem ? log_failure(
				 -EINVAL,
				 "--page-token-file: %s; give a file that holds the token, which the agent's user can read",
				 problem)
		       : 0;
}

/* The peer's address would not do: a proxy on this host makes every visitor look local. */
const char *access_why_closed(const struct access_options *options, const union address *address)
{
	if (options->reach == PAGE_OFF)
		return "profiles are not served, since --page is off";
	if (options->reach == PAGE_LOCAL && !address_is_loopback(address))
		return "profiles are not served, since --listen is open to a network; to serve them, give --page network and --page-token-file";
	return NULL;
}

static bool is_listed(const struct host_names *hosts, const char *name)
{
	VEC_EACH(host, hosts)
		if (strcasecmp(*host, name) == 0)
			return true;
	return false;
}

/*
 * A site can point its own name at this host (DNS rebinding), but cannot make a browser send an
 * address or localhost for it. The port is free, for tunnels.
 */
static bool is_known_host(const struct access_options *options, const char *header)
{
	char name[MAX_HOST];
	if (!header || strlen(header) >= sizeof(name))
		return false;
	(void)snprintf(name, sizeof(name), "%s", header);
	char *port = strrchr(name, ':');
	if (port && !port[1 + strspn(port + 1, "0123456789")])
		*port = '\0';

	struct in6_addr number;
	if (*name == '[' && text_ends_with(name, "]")) {
		name[strlen(name) - 1] = '\0';
		return inet_pton(AF_INET6, name + 1, &number) == 1;
	}
	return inet_pton(AF_INET, name, &number) == 1 || strcasecmp(name, "localhost") == 0 ||
	       is_listed(&options->hosts, name);
}

bool access_is_from_another_site(const struct request *request)
{
	const char *site = request_header(request, "Sec-Fetch-Site");
	return site && strcmp(site, "same-origin") != 0 && strcmp(site, "none") != 0;
}

/* Another site cannot read an answer, but could time it or keep the agent busy. It may link here.
 */
static bool is_asked_by_another_site(const struct request *request)
{
	const char *target = request_header(request, "Sec-Fetch-Dest");
	return access_is_from_another_site(request) && !(target && strcmp(target, "document") == 0);
}

/* "Bearer TOKEN", or the password of "Basic", which a browser asks its user for. */
static void offered_token(const struct request *request, struct buffer *out)
{
	const char *header = request_header(request, "Authorization");
	const char *value = header ? header + strcspn(header, " ") : "";
	value += strspn(value, " ");
	if (header && strncasecmp(header, "Bearer ", strlen("Bearer ")) == 0) {
		buffer_append_text(out, value);
	} else if (header && strncasecmp(header, "Basic ", strlen("Basic ")) == 0) {
		CLEANUP(buffer_drop) struct buffer pair = { 0 };
		base64_decode(value, &pair);
		const char *colon = pair.len ? strchr(pair.data, ':') : NULL;
		buffer_append_text(out, colon ? colon + 1 : "");
	}
}

/* The time taken does not tell how much of @offered was right. */
static bool is_same_token(const struct buffer *token, const struct buffer *offered)
{
	volatile unsigned char difference = token->len != offered->len;
	for (size_t i = 0; i < offered->len; i++)
		difference |= offered->data[i] ^ token->data[i % token->len];
	return !difference;
}

static int check_token(const char *path, const struct request *request, struct reply *reply)
{
	CLEANUP(buffer_drop) struct buffer token = { 0 };
	CLEANUP(buffer_drop) struct buffer offered = { 0 };
	const char *problem = read_token(path, &token);
	if (problem || !token.len) {
		log_warning("--page-token-file: %s; no profiles are served until that is mended",
			    problem);
		return reply_refuse(reply, REPLY_UNAVAILABLE,
				    "the agent cannot read its token; see its log");
	}
	offered_token(request, &offered);
	if (!is_same_token(&token, &offered))
		return reply_refuse(
			reply, REPLY_UNAUTHORIZED,
			"give the token from the agent's --page-token-file: as the password of any user, or in the header Authorization: Bearer TOKEN");
	return 0;
}

int access_admit(const struct access_options *options, const union address *address,
		 const struct request *request, struct reply *reply)
{
	const char *closed = access_why_closed(options, address);
	if (closed)
		return reply_refuse(reply, REPLY_FORBIDDEN, "%s", closed);
	if (!is_known_host(options, request_header(request, "Host")))
		return reply_refuse(
			reply, REPLY_FORBIDDEN,
			"the Host header has a name that this agent does not know; use its address or localhost, or add the name to --page-host");
	if (is_asked_by_another_site(request))
		return reply_refuse(reply, REPLY_FORBIDDEN, "other sites may not ask for profiles");
	return options->token_file ? check_token(options->token_file, request, reply) : 0;
}
