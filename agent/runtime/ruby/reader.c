#include "runtime/ruby/reader.h"

#include <string.h>

#include "bpf/records.h"

typedef struct ruby_reader *walk_slot;
#define WALK_FUNCTION static
#define WALK_INLINE static inline

static struct walk *walk_of(walk_slot slot)
{
	return &slot->walk;
}

static bool walk_copy(struct walk *walk, void *to, __u64 size, __u64 address)
{
	return memory_read(CONTAINER_OF(walk, struct ruby_reader, walk)->memory, address, to, size);
}

static __u64 walk_seed(const struct walk *walk)
{
	return CONTAINER_OF(walk, struct ruby_reader, walk)->seed;
}

static int walk_send(walk_slot slot, __u32 tag, __u64 address, __u64 size)
{
	uint64_t bytes[MAX_PIECE_SIZE / 8];
	if (size > sizeof(bytes))
		return false;
	memset(bytes, 0, roundup(size, 8));
	if (size && !memory_read(slot->memory, address, bytes, size))
		return false;
	struct piece_record piece = { .address = address, .tag = tag, .size = size };
	buffer_append(slot->pieces, &piece, sizeof(piece));
	buffer_append(slot->pieces, bytes, roundup(size, 8));
	return true;
}

#include "bpf/runtimes/ruby_code.h"

void ruby_reader_init(struct ruby_reader *reader, const struct attachment *attachment,
		      struct target_memory *memory)
{
	*reader = (struct ruby_reader){ { .runtime = attachment->info }, memory, attachment->seed };
}

static bool string_is(struct ruby_reader *reader, uint64_t string, const char *text)
{
	const struct ruby_cursor *cursor = &reader->walk.cursor.ruby;
	char found[32];
	size_t len = strlen(text);
	return len <= sizeof(found) && ruby_find_text(reader, string) && cursor->text_size == len &&
	       memory_read(reader->memory, cursor->text, found, len) && !memcmp(found, text, len);
}

bool ruby_id_is(struct ruby_reader *reader, uint64_t serial, const char *name)
{
	return string_is(reader, ruby_id_string(reader, &reader->walk, serial), name);
}

bool ruby_class_is(struct ruby_reader *reader, uint64_t class, const char *name)
{
	return string_is(reader, ruby_property(reader, &reader->walk, class, RUBY_CLASS_NAME),
			 name);
}

uint64_t ruby_attached_object(struct ruby_reader *reader, uint64_t singleton)
{
	return ruby_property(reader, &reader->walk, singleton, RUBY_CLASS_ATTACHED);
}

bool ruby_still_has(struct ruby_reader *reader, struct frame frame, uint64_t entry)
{
	struct ruby_cursor *cursor = &reader->walk.cursor.ruby;
	uint64_t address = frame.code & RUBY_ADDRESS_MASK;
	*cursor = (struct ruby_cursor){ .kind = frame.kind - FRAME_RUNTIME };
	bool is_scope = cursor->kind >= RUBY_SCOPE;
	if ((entry || !is_scope) && ruby_read_entry(reader, is_scope ? entry : address) < 0)
		return false;
	cursor->iseq = is_scope ? address : cursor->function;
	struct frame now = ruby_identify(reader, &reader->walk);
	return frame.detail && now.detail == frame.detail &&
	       now.code == (cursor->entry ? frame.code : address);
}

void ruby_gather_pieces(struct ruby_reader *reader, struct buffer *out)
{
	reader->pieces = out;
	ruby_send_code(reader);
	reader->pieces = NULL;
}
