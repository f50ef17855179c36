#include "runtime/pieces.h"

#include "base/macros.h"

struct code_key {
	uint64_t scope, code, detail;
};

/* Moving doubles the room, so that two CPUs' pieces in turn are not copied over and over. */
static void make_room(struct buffer *bytes, struct piece_place *place, uint32_t len)
{
	if (len <= place->room)
		return;
	bool is_last = place->offset + place->room == bytes->len;
	size_t offset = is_last ? place->offset : bytes->len;
	uint32_t room = is_last ? len : MAX(len, 2 * place->room);
	buffer_reserve(bytes, offset + room - bytes->len);
	buffer_truncate(bytes, offset + room);
	if (!is_last)
		memcpy(bytes->data + offset, bytes->data + place->offset, place->len);
	*place = (struct piece_place){ offset, place->len, room };
}

void piece_store_add(struct piece_store *store, uint64_t scope, const struct piece_record *piece)
{
	struct code_key key = { scope, piece->code, piece->detail };
	uint32_t id;
	if (piece->tag == 0)
		id = intern_add(&store->codes, &key, sizeof(key));
	else if (!intern_find(&store->codes, &key, sizeof(key), &id))
		return;
	if (id == store->places.len)
		vec_push(&store->places, { store->bytes.len });
	struct piece_place *place = &store->places.items[id];
	if (piece->tag == 0)
		place->len = 0;
	if (place->len > MAX_PIECES_OF_CODE)
		return;
	uint32_t size = sizeof(*piece) + piece->size, padding = -size % 8;
	make_room(&store->bytes, place, place->len + size + padding);
	char *end = store->bytes.data + place->offset + place->len;
	memset(mempcpy(end, piece, size), 0, padding);
	place->len += size + padding;
}

struct cursor piece_store_find(const struct piece_store *store, uint64_t scope, uint64_t code,
			       uint32_t detail)
{
	struct code_key key = { scope, code, detail };
	uint32_t id;
	if (!intern_find(&store->codes, &key, sizeof(key), &id))
		return cursor_over(NULL, 0);
	const struct piece_place *place = &store->places.items[id];
	return cursor_over(store->bytes.data + place->offset, place->len);
}

size_t piece_store_memory(const struct piece_store *store)
{
	return intern_memory(&store->codes) + store->places.len * sizeof(struct piece_place) +
	       store->bytes.len;
}

void piece_store_drop(struct piece_store *store)
{
	intern_drop(&store->codes);
	vec_free(&store->places);
	buffer_drop(&store->bytes);
}
