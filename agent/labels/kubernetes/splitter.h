/*
 * Cuts a stream of JSON into the objects at one depth, so that memory is needed for only one at a
 * time. It checks no more than that brackets pair up; a parser sees each piece.
 */
#pragma once
#include <stdbool.h>

#include "base/buffer.h"

/* The API server stores no object above 1.5 MiB, and JSON is wordier than what it stores. */
#define MAX_PIECE_SIZE (4 * MIB)
#define MAX_ENVELOPE_SIZE (64 * KIB)

/* The caller sets the first three, and zeroes the rest. */
struct splitter {
	/* 0 for objects that follow each other, 2 for those in an array in an object. */
	unsigned piece_depth;
	/* @text is NULL for a piece that is too large. Any result but 0 ends splitter_feed(). */
	int (*take)(void *context, const char *text, size_t len);
	void *context;

	struct buffer envelope; /* All but the pieces, and the commas between them. */
	struct buffer piece;
	unsigned depth;
	bool in_array, in_piece, in_string, escaped, oversized;
};

/* 0, -EBADMSG, or what take() returned. */
int splitter_feed(struct splitter *splitter, const char *bytes, size_t len);
void splitter_drop(struct splitter *splitter);
