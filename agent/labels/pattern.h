/*
 * Regular expressions as Prometheus reads them: RE2's syntax, anchored at both ends, and a dot
 * matches a newline. Immutable, so threads may share one.
 */
#pragma once
#include <stdbool.h>

#include "base/buffer.h"
#include "base/cleanup.h"

enum pattern_verdict {
	PATTERN_NO,
	PATTERN_YES,
	/* The work allowed ran out, and a warning was logged. No filter may let the target pass. */
	PATTERN_UNDECIDED,
};

struct pattern;

/* 0, or -EINVAL with the cause and the remedy appended to @problem. */
int pattern_compile(const char *text, struct pattern **ret, struct buffer *problem);
void pattern_free(struct pattern *pattern);
DEFINE_DROP(pattern)

enum pattern_verdict pattern_match(const struct pattern *pattern, const char *subject);

/* On a match, appends @template to @out with $1, ${1}, $name and $$ filled in as Go does. */
enum pattern_verdict pattern_expand(const struct pattern *pattern, const char *subject,
				    const char *template, struct buffer *out);

/* Whether some text that starts with @prefix matches. May err towards yes. */
bool pattern_may_start_with(const struct pattern *pattern, const char *prefix);

/* The most that a subject or an expansion may hold: twice the annotations of a pod. */
#define PATTERN_MAX_TEXT (512 * KIB)
