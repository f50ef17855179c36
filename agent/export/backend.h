/* What sets one kind of server apart. A new kind is one file and one row in `backends`. */
#pragma once
#include "export/split.h"

enum protocol {
	PROTOCOL_HTTP,
	PROTOCOL_GRPC,
	PROTOCOL_GRPC_WEB,
	NR_PROTOCOLS,
};

/* A sample type that is sent when a window has it, and the name that the server's UI expects. */
struct sent_type {
	const char *type, *name;
	/* Optional: what the sample type is called there, and the period's type and unit. */
	const char *sent_as, *period_type, *period_unit;
	bool is_instant; /* It is sent without a duration. */
};

/* What went into a request. */
struct decoded {
	struct profile *profile;
	struct label_rules labels;
	char *type_name;
};

/* Takes a label of a request's series: __name__ is the type's name, and other reserved ones go. */
void decoded_add_label(struct decoded *decoded, const char *name, const char *value);
bool decoded_set_pprof(struct decoded *decoded, const void *gzipped, size_t len);

struct backend {
	const char *name;    /* In flags, variables, metrics and the spool's path. */
	const char *title;   /* In --help. */
	const char *example; /* A URL. */

	const char *paths[NR_PROTOCOLS]; /* NULL where a protocol is not served. */
	enum protocol default_protocol;
	const char *content_type; /* Over plain HTTP. */
	bool gzipped;		  /* The message as a whole is to be compressed. */

	/* Beside those that all backends share, or in their place. Ends with a row of zeros. */
	const struct sent_type *own_types;
	struct part_limits limits;
	uint64_t max_age_ns;

	/* Appends the request message for @part. */
	void (*encode)(const struct part *part, const char *type_name, struct buffer *out);
	/* Undoes encode(). False for any other message, which may leave @out half filled. */
	bool (*decode)(const void *message, size_t len, struct decoded *out);
	/* Optional: whether the message in a successful reply refuses the profile, and why. */
	bool (*refuses)(const void *message, size_t len, struct buffer *reason);
};

/* How @backend wants this sample type; NULL if it is not sent there. */
const struct sent_type *backend_sent_type(const struct backend *backend, const char *type);

extern const struct backend pyroscope_backend, parca_backend, otlp_backend;

static const struct backend *const backends[] = {
	&pyroscope_backend,
	&parca_backend,
	&otlp_backend,
};
#define NR_BACKENDS ARRAY_LEN(backends)
