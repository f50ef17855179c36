#include "runtime/pieces.h"

#include "check.h"

#define NR_CODES 20
#define LARGEST_PIECE 1000

struct piece {
	struct piece_record record;
	char bytes[LARGEST_PIECE + 8];
};

static struct piece make_piece(uint64_t code, uint32_t tag, uint32_t size, int filling)
{
	struct piece piece = { { .code = code, .detail = 7, .tag = tag, .size = size } };
	memset(piece.bytes, filling, size);
	return piece;
}

static void add(struct piece_store *store, uint64_t scope, struct piece piece)
{
	piece_store_add(store, scope, &piece.record);
}

TEST(each_code_has_its_pieces_since_its_last_start_however_they_were_mixed)
{
	struct piece_store store = { 0 };
	struct buffer wanted[NR_CODES] = { 0 };
	uint64_t seed = 1;
	for (int i = 0; i < 5000; i++) {
		uint64_t code = check_random(&seed) % NR_CODES;
		uint32_t tag = check_random(&seed) % 4, size = check_random(&seed) % LARGEST_PIECE;
		struct piece piece = make_piece(code, tag, size, i);
		add(&store, 1, piece);
		if (tag == 0)
			wanted[code].len = 0;
		if (tag == 0 || wanted[code].len)
			buffer_append(&wanted[code], &piece,
				      (sizeof(piece.record) + size + 7) / 8 * 8);
		for (code = 0; code < NR_CODES; code++) {
			struct cursor found = piece_store_find(&store, 1, code, 7);
			assert_int_equal(found.len, wanted[code].len);
			assert_true(!found.len ||
				    !memcmp(found.data, wanted[code].data, found.len));
		}
	}
	assert_int_equal(piece_store_find(&store, 2, 0, 7).len, 0);
	assert_int_equal(piece_store_find(&store, 1, 0, 8).len, 0);
	for (size_t code = 0; code < NR_CODES; code++)
		buffer_drop(&wanted[code]);
	piece_store_drop(&store);
}

TEST(pieces_that_never_end_take_bounded_room)
{
	struct piece_store store = { 0 };
	for (uint32_t tag = 0; tag < 10000; tag++)
		for (uint64_t code = 0; code < 2; code++)
			add(&store, 1, make_piece(code, tag, LARGEST_PIECE, 'x'));
	assert_in_range(piece_store_find(&store, 1, 0, 7).len, MAX_PIECES_OF_CODE,
			MAX_PIECES_OF_CODE + sizeof(struct piece));
	assert_in_range(piece_store_memory(&store), 0, 2 * 4 * MAX_PIECES_OF_CODE);
	piece_store_drop(&store);
}

TEST(code_that_is_sent_again_takes_no_more_room)
{
	struct piece_store store = { 0 };
	size_t first_size = 0;
	for (int round = 0; round < 100; round++) {
		for (uint32_t i = 0; i < 3 * NR_CODES; i++)
			add(&store, 1, make_piece(i / 3, i % 3, 100, round));
		first_size = first_size ?: store.bytes.len;
	}
	assert_int_equal(store.bytes.len, first_size);
	piece_store_drop(&store);
}
