/* A YAML file as a tree, with aliases and merge keys resolved. */
#pragma once
#include <stdbool.h>

#include "base/vec.h"

#define DOCUMENT_MAX_BYTES (256 * KIB)

enum node_kind {
	NODE_NULL, /* Nothing, ~ or null, unquoted. */
	NODE_TEXT, /* Any other scalar: the key decides whether it is a number or a boolean. */
	NODE_LIST,
	NODE_MAP,
};

struct entry {
	const struct node *key; /* NULL in a list. */
	const struct node *value;
};

struct node {
	enum node_kind kind;
	unsigned line;
	char *text; /* Of a scalar, as written. */
	bool is_plain;
	VEC(struct entry) entries;
	size_t weight; /* Roughly its size with every alias written out. */
};

struct document {
	const char *path;	 /* Borrowed; for messages. */
	const struct node *root; /* NULL if the file holds nothing. */
	VEC(struct node *) nodes;
	VEC(unsigned) odd_lines; /* Those with a no-break space, which looks like a space. */
};

/* Fills a document of which only the path is set. On failure it has logged where and why. */
int document_parse(struct document *document, const void *bytes, size_t len);
void document_drop(struct document *document);

/* Logs "PATH:LINE: PROBLEM" and returns -EINVAL. */
PRINTF_LIKE(3)
int document_refuse(const struct document *document, unsigned line, const char *format, ...);

/* Refuses @node, the value of @key, unless it is of @kind. */
int document_expect(const struct document *document, const char *key, const struct node *node,
		    enum node_kind kind);
