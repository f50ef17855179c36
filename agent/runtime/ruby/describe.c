/* Names a frame as Ruby 3.4 does in a backtrace: "block in Shop::Cart#total". */
#include <string.h>

#include "base/hashmap.h"
#include "base/text.h"
#include "bpf/records.h"
#include "runtime/ruby/ruby.h"

#define MAX_KNOWN_SCOPES 16384

/* From a scope to its method's entry, which its frame has no room for. */
void *ruby_new_state(void)
{
	struct hashmap *entries = NEW(struct hashmap);
	*entries = HASHMAP_OF(uint64_t);
	return entries;
}

void ruby_free_state(void *state)
{
	hashmap_drop(state);
	free(state);
}

static uint64_t key_of(struct frame scope)
{
	return (scope.code & ~RUBY_ADDRESS_MASK) | scope.detail;
}

static void note_entry(struct hashmap *entries, struct frame scope, uint64_t entry)
{
	if (entries->len == MAX_KNOWN_SCOPES)
		hashmap_drop(entries);
	if (entry)
		hashmap_put(entries, &(uint64_t){ key_of(scope) }, (void *)entry);
}

static uint64_t entry_of_scope(struct hashmap *entries, const struct target_memory *pieces,
			       struct frame frame)
{
	if (frame.kind < FRAME_RUNTIME + RUBY_SCOPE)
		return 0;
	struct cursor sent = memory_piece(pieces, RUBY_PIECE_ENTRY);
	if (sent.data)
		note_entry(entries, frame, ((const struct piece_record *)sent.data - 1)->address);
	return (uintptr_t)hashmap_get(entries, &(uint64_t){ key_of(frame) });
}

static void append_piece(struct buffer *out, struct cursor text)
{
	buffer_append(out, "", 0);
	if (text.len)
		text_append_valid(out, (const char *)text.data, text.len);
}

static void append_class(struct buffer *out, struct cursor name, const char *separator)
{
	/* A name such as #<Module:0x7f...>::Inner would differ from process to process. */
	if (name.len && name.data[0] != '#') {
		append_piece(out, name);
		buffer_append_text(out, separator);
	}
}

static void append_name(struct buffer *out, const struct target_memory *pieces)
{
	struct cursor label = memory_piece(pieces, RUBY_PIECE_LABEL);
	struct cursor name = memory_piece(pieces, RUBY_PIECE_NAME);
	if (label.len > name.len && !memcmp(label.data + label.len - name.len, name.data, name.len))
		append_piece(out, cursor_over(label.data, label.len - name.len));
	append_class(out, memory_piece(pieces, RUBY_PIECE_CLASS), "#");
	append_class(out, memory_piece(pieces, RUBY_PIECE_SINGLETON), ".");
	append_piece(out, name);
}

static bool is_complete(const struct target_memory *pieces)
{
	return memory_piece(pieces, RUBY_PIECE_NAME).data != NULL;
}

/* The process runs on meanwhile, so the code is checked both before and after. */
static bool read_pieces(struct ruby_reader *process, struct frame frame, uint64_t entry,
			struct buffer *out)
{
	if (!ruby_still_has(process, frame, entry))
		return false;
	ruby_gather_pieces(process, out);
	return ruby_still_has(process, frame, entry);
}

bool ruby_describe(const struct attachment *attachment, struct target_memory *memory,
		   struct frame frame, struct buffer *out)
{
	if (frame.kind == FRAME_RUNTIME + RUBY_ENTRY_OF_SCOPE) {
		note_entry(attachment->state, frame, frame.code & RUBY_ADDRESS_MASK);
		return true;
	}
	const struct ruby_offsets *at = &attachment->info.ruby.at;
	struct target_memory pieces = { .pieces = memory->pieces }, live = { .pid = memory->pid };
	struct ruby_reader process;
	ruby_reader_init(&process, attachment, &live);
	uint64_t entry = entry_of_scope(attachment->state, &pieces, frame);

	CLEANUP(buffer_drop) struct buffer read = { 0 };
	if (!is_complete(&pieces)) {
		/* Compaction may have moved the entry. Then a block is named without its class. */
		if (entry && !ruby_still_has(&process, frame, entry))
			entry = 0;
		if (!read_pieces(&process, frame, entry, &read))
			return false;
		pieces.pieces = cursor_over(read.data, read.len);
		if (!is_complete(&pieces))
			return false;
	}

	uint32_t line = 0, first_line = 0;
	struct cursor body = memory_piece(&pieces, RUBY_PIECE_BODY);
	if (body.len == sizeof(struct ruby_body)) {
		const struct ruby_body *code = (const struct ruby_body *)body.data;
		first_line = ruby_first_line(at, code);
		line = ruby_line_at(&pieces, at, code, frame.extra);
		/* The table was too long to send. */
		if (pieces.err) {
			line = ruby_line_at(&live, at, code, frame.extra);
			if (!ruby_still_has(&process, frame, entry))
				line = 0;
		}
	}
	CLEANUP(buffer_drop) struct buffer name = { 0 };
	CLEANUP(buffer_drop) struct buffer file = { 0 };
	append_name(&name, &pieces);
	append_piece(&file, memory_piece(&pieces, RUBY_PIECE_PATH));
	names_append(out, name.data, file.data, line, first_line);
	return true;
}
