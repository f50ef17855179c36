#include "labels/kubernetes/splitter.h"

#include <errno.h>
#include <string.h>

/* Whether @byte is part of the syntax, and not of a string. */
static bool is_syntax(struct splitter *splitter, char byte)
{
	if (splitter->escaped)
		splitter->escaped = false;
	else if (byte == '"')
		splitter->in_string = !splitter->in_string;
	else if (splitter->in_string)
		splitter->escaped = byte == '\\';
	else
		return true;
	return false;
}

static void keep_part(struct splitter *splitter, const char *bytes, size_t len)
{
	splitter->oversized |= splitter->piece.len + len > MAX_PIECE_SIZE;
	if (!splitter->oversized)
		buffer_append(&splitter->piece, bytes, len);
}

static int end_piece(struct splitter *splitter)
{
	const char *text = splitter->oversized ? NULL : splitter->piece.data;
	int err = splitter->take(splitter->context, text, splitter->piece.len);
	buffer_drop(&splitter->piece);
	splitter->in_piece = splitter->oversized = false;
	return err;
}

int splitter_feed(struct splitter *splitter, const char *bytes, size_t len)
{
	size_t start = 0;
	for (size_t at = 0; at < len; at++) {
		char syntax = is_syntax(splitter, bytes[at]) ? bytes[at] : '"';
		bool opens = syntax == '{' || syntax == '[',
		     closes = syntax == '}' || syntax == ']';
		bool among_pieces = splitter->depth == splitter->piece_depth &&
				    (splitter->in_array || !splitter->depth);
		if (closes && !splitter->depth)
			return -EBADMSG;
		if (opens && splitter->depth + 1 == splitter->piece_depth)
			splitter->in_array = syntax == '[';
		splitter->depth += opens - closes;

		if (among_pieces && opens) {
			splitter->in_piece = true;
			start = at;
		} else if (splitter->in_piece && splitter->depth == splitter->piece_depth) {
			keep_part(splitter, bytes + start, at + 1 - start);
			int err = end_piece(splitter);
			if (err)
				return err;
		} else if (!splitter->in_piece && !(among_pieces && strchr(", \t\r\n", syntax))) {
			if (!splitter->piece_depth || splitter->envelope.len == MAX_ENVELOPE_SIZE)
				return -EBADMSG;
			buffer_append(&splitter->envelope, bytes + at, 1);
		}
	}
	if (splitter->in_piece)
		keep_part(splitter, bytes + start, len - start);
	return 0;
}

void splitter_drop(struct splitter *splitter)
{
	buffer_drop(&splitter->envelope);
	buffer_drop(&splitter->piece);
}
