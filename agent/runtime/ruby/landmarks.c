/*
 * Finds what no header says, because it is hidden or moves between patch releases. Each landmark is
 * the place through which something that every Ruby has comes out right, so they also show that
 * the build is laid out as its version should be.
 */
#include <errno.h>

#include "runtime/ruby/ruby.h"

/* Programs seldom name this class, which would move its variable out of the library. */
#define KNOWN_CLASS "UnboundMethod"
#define MAX_DATA (4 * MIB)
#define MAX_CANDIDATES 4096
#define MAX_EARLY_IDS 1024
#define MAX_CLASS_SIZE 256
#define MAX_VM_SIZE 2048

static struct ruby_layout *layout_of(struct ruby_reader *reader)
{
	return &reader->walk.runtime.ruby;
}

/* The table starts with a count of IDs, and has their names two words on. */
static bool find_symbols(struct ruby_reader *reader, const struct attach_request *request)
{
	CLEANUP(buffer_drop) struct buffer data = { 0 };
	uint64_t start = attach_address(request, "data");
	size_t size = MIN(attach_clue(request, "data_size"), MAX_DATA), tried = 0;
	uint64_t *words = (uint64_t *)buffer_reserve(&data, size);
	memory_read(reader->memory, start, words, size);
	for (size_t i = 2; i < size / 8 && tried < MAX_CANDIDATES; i++) {
		if (words[i - 2] <= layout_of(reader)->at.last_operator ||
		    words[i - 2] > UINT32_MAX || !words[i - 1] || !words[i])
			continue;
		tried++;
		layout_of(reader)->symbols = start + 8 * i;
		if (ruby_id_is(reader, '+', "+"))
			return true;
	}
	return false;
}

static bool find_id(struct ruby_reader *reader, enum ruby_property property, const char *name)
{
	__u16 *serial = &layout_of(reader)->properties[property];
	for (*serial = layout_of(reader)->at.last_operator; *serial < MAX_EARLY_IDS; ++*serial)
		if (ruby_id_is(reader, *serial, name))
			return true;
	return false;
}

/* The VM points to its shapes and, right after, to the first of them. */
static bool find_shapes(struct ruby_reader *reader, uint64_t vm, uint64_t class)
{
	uint64_t words[MAX_VM_SIZE / 8];
	memory_read(reader->memory, vm, words, sizeof(words));
	for (size_t i = 1; i < ARRAY_LEN(words); i++) {
		layout_of(reader)->shapes = words[i];
		if (words[i] && words[i] == words[i - 1] &&
		    ruby_class_is(reader, class, KNOWN_CLASS))
			return true;
	}
	return false;
}

static void find_offsets(struct ruby_reader *reader, uint64_t class, uint64_t singleton)
{
	__u16 *name = &layout_of(reader)->properties[RUBY_CLASS_NAME];
	__u16 *attached = &layout_of(reader)->properties[RUBY_CLASS_ATTACHED];
	*name = *attached = sizeof(struct ruby_object);
	while (*name < MAX_CLASS_SIZE && !ruby_class_is(reader, class, KNOWN_CLASS))
		*name += 8;
	while (*attached < *name && ruby_attached_object(reader, singleton) != class)
		*attached += 8;
}

static bool find_classes(struct ruby_reader *reader, const struct attach_request *request,
			 uint64_t class)
{
	const struct ruby_offsets *at = &layout_of(reader)->at;
	uint64_t singleton =
		memory_u64(reader->memory, class + offsetof(struct ruby_object, class));
	if (!at->class_table && !at->class_values)
		find_offsets(reader, class, singleton);
	else if (!find_id(reader, RUBY_CLASS_NAME, "__classpath__") ||
		 !find_id(reader, RUBY_CLASS_ATTACHED, "__attached__"))
		return false;
	if (at->class_values &&
	    !find_shapes(reader, memory_u64(reader->memory, attach_address(request, "vm")), class))
		return false;
	return ruby_class_is(reader, class, KNOWN_CLASS) &&
	       ruby_attached_object(reader, singleton) == class;
}

int ruby_find_landmarks(struct ruby_reader *reader, struct attach_request *request,
			const char *version)
{
	uint64_t class = memory_u64(reader->memory, attach_address(request, "known_class"));
	if (!class)
		return -EAGAIN;
	/* A second time, since the table of symbols may have grown under the first. */
	for (int i = 0; i < 2; i++)
		if (find_symbols(reader, request) && find_classes(reader, request, class))
			return 0;
	return attach_refuse(request, "a build of Ruby %s whose objects are not laid out as usual",
			     version);
}
