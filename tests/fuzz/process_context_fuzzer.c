/* OpenTelemetry's process context: its header, and its payload. */
#include "bpf/records.h"
#include "context/process_context.h"
#include "fuzz.h"

FUZZ(data, size)
{
	CLEANUP(buffer_drop) struct buffer pieces = { 0 };
	struct piece_record piece = { .size = size / 8 * 8 };
	buffer_append(&pieces, &piece, sizeof(piece));
	buffer_append(&pieces, data, piece.size);
	CLEANUP(process_context_drop) struct process_context context = { 0 };
	struct target_memory memory = { 0, cursor_over(pieces.data, pieces.len) };
	if (process_context_read(&memory, 0, &context))
		process_context_parse(data, size, &context);
	require(!context.service || *context.service);
	require(!context.keys.len || !context.keys.data[context.keys.len - 1]);
	return 0;
}
