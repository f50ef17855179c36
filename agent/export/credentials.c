#include <ctype.h>
#include <fcntl.h>
#include <string.h>

#include "base/base64.h"
#include "base/file.h"
#include "base/text.h"
#include "export/endpoint.h"

#define MAX_SECRET_FILE (64 * KIB)
#define BOM "\xef\xbb\xbf"
#define BLANKS " \t\r\n"

struct reading {
	const struct endpoint *endpoint;
	struct credentials *out;
	struct buffer *problem;
};

static void secret_drop(struct buffer *secret)
{
	if (secret->data)
		explicit_bzero(secret->data, secret->cap);
	buffer_drop(secret);
}

void credentials_drop(struct credentials *credentials)
{
	secret_drop(&credentials->headers);
	secret_drop(&credentials->secrets);
}

static void add_header(struct credentials *credentials, const char *start, const char *rest)
{
	buffer_format(&credentials->headers, "%s%s%c", start, rest, '\0');
}

static void add_secret(struct credentials *credentials, const char *secret)
{
	buffer_append(&credentials->secrets, secret, strlen(secret) + 1);
}

static char *trim(char *text, const char *blanks)
{
	text += strspn(text, blanks);
	for (size_t len = strlen(text); len && strchr(blanks, text[len - 1]); len--)
		text[len - 1] = '\0';
	return text;
}

static int refuse(const struct reading *reading, const char *flag, const char *why)
{
	buffer_format(reading->problem, "--%s-%s: %s", reading->endpoint->backend->name, flag, why);
	return -EINVAL;
}

static int read_text_file(const struct reading *reading, const char *flag, const char *path,
			  struct buffer *out)
{
	buffer_truncate(out, 0);
	/* A pipe with no writer must not hang the sender. */
	CLEANUP(fd_drop) int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK);
	int err = fd < 0 ? -errno : file_read_fd(fd, MAX_SECRET_FILE, out);
	if (!err && lseek(fd, 0, SEEK_CUR) < 0)
		return refuse(reading, flag,
			      "that is a pipe, and is read for every push; give a file");
	if (err) {
		/* The path stays unsaid: it may be the secret itself, given by mistake. */
		refuse(reading, flag, "cannot read the file: ");
		buffer_format(reading->problem, "%s; check the path and its permissions",
			      strerror(-err));
		return err;
	}
	if (strlen(out->data) != out->len)
		return refuse(reading, flag, "the file is not plain text; save it as UTF-8");
	if (text_starts_with(out->data, BOM))
		memset(out->data, '\n', strlen(BOM));
	return 0;
}

static const char *from_environment(const struct endpoint *endpoint, const char *what)
{
	char name[64];
	(void)snprintf(name, sizeof(name), "WICK_%s_%s", endpoint->backend->name, what);
	for (char *at = name; *at; at++)
		*at = (char)toupper((unsigned char)*at);
	const char *value = getenv(name);
	return value && *value ? value : NULL;
}

/* From the file of @flag or else from a variable. Leaves @out empty if there is neither. */
static int read_secret(const struct reading *reading, const char *flag, const char *path,
		       const char *variable, struct buffer *out)
{
	if (path)
		return read_text_file(reading, flag, path, out);
	const char *value = from_environment(reading->endpoint, variable);
	if (value)
		buffer_append_text(out, value);
	return 0;
}

static int add_token(const struct reading *reading)
{
	const struct endpoint *endpoint = reading->endpoint;
	CLEANUP(secret_drop) struct buffer text = { 0 };
	int err = read_secret(reading, "token-file", endpoint->token_file, "token", &text);
	if (err || !text.data)
		return err;
	const char *token = trim(text.data, BLANKS);
	if (endpoint->user)
		return refuse(reading, "user", "a token is set too; give a user or a token");
	if (!*token || endpoint_value_problem(token))
		return refuse(reading, "token-file",
			      "the token must be one line of printable ASCII");
	add_header(reading->out, "Authorization: Bearer ", token);
	add_secret(reading->out, token);
	return 0;
}

static int add_password(const struct reading *reading)
{
	const struct endpoint *endpoint = reading->endpoint;
	CLEANUP(secret_drop) struct buffer text = { 0 };
	int err = read_secret(reading, "password-file", endpoint->password_file, "password", &text);
	if (err || (!text.data && !endpoint->user))
		return err;
	if (!endpoint->user)
		return refuse(reading, "user", "a password is set but no user; give one");
	const char *password = text.data ? trim(text.data, "\r\n") : "";
	if (!*password)
		return refuse(reading, "password-file",
			      "the user has no password; put it in this file");
	CLEANUP(secret_drop) struct buffer pair = { 0 };
	CLEANUP(secret_drop) struct buffer encoded = { 0 };
	buffer_format(&pair, "%s:%s", endpoint->user, password);
	base64_encode(pair.data, pair.len, &encoded);
	add_header(reading->out, "Authorization: Basic ", encoded.data);
	add_secret(reading->out, encoded.data);
	add_secret(reading->out, password);
	return 0;
}

static int add_header_file(const struct reading *reading)
{
	if (!reading->endpoint->header_file)
		return 0;
	CLEANUP(secret_drop) struct buffer text = { 0 };
	int err = read_text_file(reading, "header-file", reading->endpoint->header_file, &text);
	if (err)
		return err;
	for (char *rest = text.data, *line; (line = strsep(&rest, "\n"));) {
		line = trim(line, BLANKS);
		if (!*line || *line == '#')
			continue;
		const char *problem = endpoint_header_problem(line);
		if (problem)
			return refuse(reading, "header-file", problem);
		add_header(reading->out, line, "");
		/* The last word, so that "Bearer abc" is also hidden where only "abc" is quoted. */
		char *value = strchr(line, ':') + 1, *space = strrchr(value, ' ');
		add_secret(reading->out, value + strspn(value, " "));
		add_secret(reading->out, space ? space + 1 : value);
	}
	return 0;
}

int credentials_read(const struct endpoint *endpoint, struct credentials *out,
		     struct buffer *problem)
{
	if (endpoint->tenant)
		add_header(out, "X-Scope-OrgID: ", endpoint->tenant);
	VEC_EACH(header, &endpoint->headers)
		add_header(out, *header, "");
	struct reading reading = { endpoint, out, problem };
	int err = add_token(&reading);
	if (!err)
		err = add_password(&reading);
	return err ? err : add_header_file(&reading);
}

void credentials_hide(const struct credentials *credentials, char *text)
{
	const struct buffer *secrets = &credentials->secrets;
	/* One secret may be a part of another, so all are looked for in the text as it came. */
	CLEANUP(secret_drop) struct buffer whole = { 0 };
	buffer_append_text(&whole, text);
	for (size_t at = 0, len; at < secrets->len; at += len + 1) {
		const char *secret = secrets->data + at;
		len = strlen(secret);
		for (const char *found = whole.data; (found = strstr(found, secret)); found += len)
			memset(text + (found - whole.data), '*', len);
	}
}
