/* The search for a thread-local variable, in a process whose one library is the input. */
#include "bpf/records.h"
#include "context/tls_place.h"
#include "fuzz.h"

FUZZ(data, size)
{
	CLEANUP(buffer_drop) struct buffer pieces = { 0 };
	struct piece_record piece = { .size = size / 8 * 8 };
	buffer_append(&pieces, &piece, sizeof(piece));
	buffer_append(&pieces, data, piece.size);
	struct target_memory memory = { 0, cursor_over(pieces.data, pieces.len) };
	struct tls_place place = { 0 };
	int err = tls_place_find(&memory, (const uint64_t[]){ 0, 0 }, 2, &place);
	require(!err == (place.kind != TLS_NONE));
	return 0;
}
