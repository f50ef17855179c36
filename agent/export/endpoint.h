/* Where a backend is and how to prove who we are. */
#pragma once
#include "export/backend.h"

/* NULL or zero wherever nothing was chosen. */
struct endpoint {
	const struct backend *backend;
	const char *url;
	enum protocol protocol;
	const char *tenant;
	const char *user, *password_file, *token_file;
	VEC(char *) headers; /* "Name: value"; owned, unlike the other strings. */
	const char *header_file;
	const char *ca_file, *cert_file, *key_file;
	bool has_ids; /* Or the backend's own choice holds. */
	enum sent_ids ids;
	uint64_t max_part_bytes;
};

/* In the order of the enum; ends with NULL. */
extern const char *const protocol_names[];

/* These three give NULL for good text, or the cause and the remedy. None quotes the text. */
const char *endpoint_url_problem(const char *url);
const char *endpoint_header_problem(const char *header);
const char *endpoint_value_problem(const char *value);

/* Whether the settings agree with each other and their files can be read. If not, it logs why. */
int endpoint_check(const struct endpoint *endpoint);

bool endpoint_is_tls(const struct endpoint *endpoint);
/* The URL that requests go to. The caller frees it. */
char *endpoint_request_url(const struct endpoint *endpoint);

/* The headers of one request. Both buffers hold strings, each ended by a NUL. */
struct credentials {
	struct buffer headers;
	struct buffer secrets; /* What no message may show. */
};

/* Reads the files afresh, so that secrets may rotate. On failure it appends to @problem. */
int credentials_read(const struct endpoint *endpoint, struct credentials *out,
		     struct buffer *problem);
/* Overwrites every secret in @text with stars. */
void credentials_hide(const struct credentials *credentials, char *text);
void credentials_drop(struct credentials *credentials);
