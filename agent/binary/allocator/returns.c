#include "binary/allocator/returns.h"

#include "base/text.h"
#include "binary/unwind/instruction.h"

#define LONGEST_INSTRUCTION 15

static struct instruction decode_at(const struct return_search *search, uint64_t address)
{
	return decode(image_at(search->image, address),
		      search->image->header.e_machine == EM_AARCH64);
}

/* The bounds of the function around @address, if the file gives them. */
static bool find_function(const struct return_search *search, uint64_t address, uint64_t *ret_start,
			  uint64_t *ret_end)
{
	uint32_t offset;
	if (!image_code_offset(search->image, address, 1, &offset))
		return false;
	const struct function_extent *function = unwind_table_function_at(search->table, offset);
	if (!function)
		return false;
	*ret_start = address - (offset - function->offset);
	*ret_end = *ret_start + function->size;
	return true;
}

static bool was_seen(const struct return_search *search, uint64_t address)
{
	uint32_t id;
	return intern_find(&search->seen, &address, sizeof(address), &id);
}

static void reach(struct return_search *search, uint64_t address)
{
	uint32_t nr_seen = intern_count(&search->seen), offset;
	if (nr_seen == MAX_TRACED_INSTRUCTIONS ||
	    !image_code_offset(search->image, address, 1, &offset))
		search->is_doubtful = true;
	else if (intern_add(&search->seen, &address, sizeof(address)) == nr_seen)
		vec_push(&search->pending, address);
}

/* A table jump may lead anywhere in its function, which compilers fill with nothing but code. */
static void reach_whole_function(struct return_search *search, uint64_t jump)
{
	uint64_t address, end;
	if (!find_function(search, jump, &address, &end))
		return;
	for (; address < end && !search->is_doubtful; address += decode_at(search, address).size)
		reach(search, address);
	search->is_doubtful |= address != end;
}

/* Probes on their returns would slow every other call of them. */
static bool returns_first_argument(const char *name)
{
	static const char *const names[] = { "memset", "memcpy", "memmove" };
	name += strspn(name, "_");
	return text_starts_with_any(name, names, ARRAY_LEN(names));
}

/* A library may call its own functions through the PLT. */
static void reach_behind_stub(struct return_search *search, const char *stub)
{
	size_t len = strlen(stub) - strlen("@plt");
	VEC_EACH(symbol, &search->aliases->symbols) {
		if (strncmp(symbol->name, stub, len) == 0 && !symbol->name[len]) {
			reach(search, symbol->address);
			return;
		}
	}
}

static void follow_jump(struct return_search *search, uint64_t address,
			const struct instruction *jump)
{
	uint64_t target = address + jump->distance;
	const struct symbol *symbol = symbol_set_find(search->places, target);
	if (symbol && returns_first_argument(symbol->name)) {
		if (jump->flow == FLOW_JUMP)
			vec_push(&search->hand_overs, address);
	} else if (symbol && text_ends_with(symbol->name, "@plt")) {
		if (!was_seen(search, target))
			reach_behind_stub(search, symbol->name);
		reach(search, target);
	} else {
		reach(search, target);
	}
}

static void follow(struct return_search *search, uint64_t address, size_t *sweeps_left)
{
	struct instruction instruction = decode_at(search, address);
	uint64_t next = address + instruction.size, start, end;
	search->is_doubtful |= instruction.flow == FLOW_INVALID;
	if (instruction.flow == FLOW_RETURN)
		vec_push(&search->returns, address);
	if (instruction.has_target && instruction.flow != FLOW_CALL)
		follow_jump(search, address, &instruction);
	if (instruction.flow == FLOW_JUMP && !instruction.has_target && !instruction.is_linkage &&
	    *sweeps_left) {
		--*sweeps_left;
		reach_whole_function(search, address);
	}
	/* A call that ends a function does not return. */
	if (falls_through(&instruction) &&
	    !(find_function(search, address, &start, &end) && next >= end))
		reach(search, next);
}

void return_search_from(struct return_search *search, uint64_t entry)
{
	size_t sweeps_left = 16;
	reach(search, entry);
	while (search->pending.len && !search->is_doubtful)
		follow(search, search->pending.items[--search->pending.len], &sweeps_left);
}

static bool is_inside_another(const struct return_search *search, uint64_t address)
{
	for (uint64_t back = 1; back < LONGEST_INSTRUCTION; back++)
		if (was_seen(search, address - back) &&
		    decode_at(search, address - back).size > back)
			return true;
	return false;
}

bool return_search_check(const struct return_search *search)
{
	bool is_sound = !search->is_doubtful;
	VEC_EACH(address, &search->returns)
		is_sound &= !is_inside_another(search, *address);
	VEC_EACH(address, &search->hand_overs)
		is_sound &= !is_inside_another(search, *address);
	return is_sound;
}

void return_search_drop(struct return_search *search)
{
	intern_drop(&search->seen);
	vec_free(&search->pending);
	vec_free(&search->returns);
	vec_free(&search->hand_overs);
}
