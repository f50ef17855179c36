#include "export/endpoint.h"

#include <ctype.h>
#include <fcntl.h>
#include <string.h>

#include "base/log.h"
#include "base/text.h"

#define DIGITS "0123456789"
#define LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"

const char *const protocol_names[] = { "http", "grpc", "grpc-web", NULL };

static bool is_https(const char *url)
{
	return strncasecmp(url, "https://", 8) == 0;
}

bool endpoint_is_tls(const struct endpoint *endpoint)
{
	return is_https(endpoint->url);
}

static const char *authority_problem(const char *host)
{
	const char *end = host + strspn(host, LETTERS DIGITS "-._");
	if (*host == '[') {
		end = host + 1 + strspn(host + 1, LETTERS DIGITS ":.%");
		if (*end++ != ']')
			return "the URL's IPv6 address has no closing bracket; write it like [::1]";
	}
	if (end == host || !strchr(":/", *end))
		return "the URL has no valid host; give a name or an address after the //";
	if (*end != ':')
		return NULL;
	char *after;
	unsigned long port = strtoul(end + 1, &after, 10);
	if (!isdigit((unsigned char)end[1]) || !strchr("/", *after) || !port || port > UINT16_MAX)
		return "the URL has no valid port; give a number from 1 to 65535 after the colon";
	return NULL;
}

const char *endpoint_url_problem(const char *url)
{
	if (strchr(url, '@'))
		return "the URL holds credentials, which `ps` would show";
	if (!is_https(url) && strncasecmp(url, "http://", 7) != 0)
		return "the URL must start with http:// or https://";
	if (strpbrk(url, "?#"))
		return "the URL has a query or a fragment; give it without, and any token in a file";
	for (const char *at = url; *at; at++)
		if (!isgraph((unsigned char)*at))
			return "the URL holds a space or a special character; percent-encode it";
	return authority_problem(strstr(url, "//") + 2);
}

const char *endpoint_value_problem(const char *value)
{
	for (; *value; value++)
		if (*value != ' ' && !isgraph((unsigned char)*value))
			return "the value holds a character that no header can carry; use printable ASCII";
	return NULL;
}

const char *endpoint_header_problem(const char *header)
{
	static const char *const ours[] = { "content-", "transfer-encoding:", "connection:", "te:",
					    "expect:",	"grpc-encoding:" };
	size_t name_len = strspn(header, LETTERS DIGITS "!#$%&'*+-.^_`|~");
	if (!name_len || header[name_len] != ':')
		return "that is not a header; write it like \"X-Team: payments\"";
	const char *value = header + name_len + 1;
	if (!value[strspn(value, " ")])
		return "the header has no value; give one after the colon";
	for (size_t i = 0; i < ARRAY_LEN(ours); i++)
		if (strncasecmp(header, ours[i], strlen(ours[i])) == 0)
			return "wick sets that header itself; leave it out";
	return endpoint_value_problem(value);
}

static int check_tls_file(const struct endpoint *endpoint, const char *flag, const char *path)
{
	if (!path)
		return 0;
	const char *name = endpoint->backend->name;
	if (!endpoint_is_tls(endpoint))
		return log_failure(-EINVAL,
				   "--%s-%s needs TLS; give --%s a URL that starts with https://",
				   name, flag, name);
	if (faccessat(AT_FDCWD, path, R_OK, AT_EACCESS))
		return log_failure(
			-errno, "--%s-%s: cannot read %s: %m; check the path and its permissions",
			name, flag, path);
	return 0;
}

int endpoint_check(const struct endpoint *endpoint)
{
	const char *name = endpoint->backend->name;
	if (endpoint->key_file && !endpoint->cert_file)
		return log_failure(-EINVAL,
				   "--%s-key-file needs its certificate; add --%s-cert-file", name,
				   name);
	if (check_tls_file(endpoint, "ca-file", endpoint->ca_file) ||
	    check_tls_file(endpoint, "cert-file", endpoint->cert_file) ||
	    check_tls_file(endpoint, "key-file", endpoint->key_file))
		return -EINVAL;
	CLEANUP(credentials_drop) struct credentials credentials = { 0 };
	CLEANUP(buffer_drop) struct buffer problem = { 0 };
	int err = credentials_read(endpoint, &credentials, &problem);
	return err ? log_failure(err, "%s", problem.data) : 0;
}

char *endpoint_request_url(const struct endpoint *endpoint)
{
	const char *path = endpoint->backend->paths[endpoint->protocol];
	if (text_ends_with(endpoint->url, path))
		return must_strdup(endpoint->url);
	size_t len = strlen(endpoint->url);
	while (endpoint->url[len - 1] == '/')
		len--;
	return must_format("%.*s%s", (int)len, endpoint->url, path);
}
