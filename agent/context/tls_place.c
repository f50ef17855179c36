#include "context/tls_place.h"

#include <errno.h>

#include "base/cleanup.h"
#include "base/vec.h"
#include "bpf/unwind/arch.h"
#include "context/loaded_object.h"

#define VARIABLE "otel_thread_ctx_v1"
#define ONLY_IN_GLIBC "gnu_get_libc_version"
#define ARM64_THREAD_HEADER 16
#define MAX_MODULE 65536
#define MAX_NAMES_READ 4096

#define INITIAL_EXEC (ARCH_ARM64 ? R_AARCH64_TLS_TPREL : R_X86_64_TPOFF64)
#define GENERAL_DYNAMIC (ARCH_ARM64 ? R_AARCH64_TLS_DTPMOD : R_X86_64_DTPMOD64)
#define DESCRIPTOR (ARCH_ARM64 ? R_AARCH64_TLSDESC : R_X86_64_TLSDESC)

struct search {
	const struct loaded_object *owner, *user;
	uint64_t offset; /* In its owner's block. */
	enum tls_kind dynamic_kind;
	unsigned names_read;
	struct tls_place found;
};

/* The ABI puts an executable's block next to the thread pointer: above on arm64, else below. */
static int64_t executable_block(const Elf64_Phdr *tls)
{
	uint64_t mask = MAX(tls->p_align, 1) - 1;
	if (ARCH_ARM64)
		return (int64_t)(ARM64_THREAD_HEADER +
				 ((tls->p_vaddr - ARM64_THREAD_HEADER) & mask));
	return (int64_t)-(tls->p_memsz + (-(tls->p_vaddr + tls->p_memsz) & mask));
}

/* A descriptor for static storage has a function that only returns the descriptor's argument. */
static bool returns_its_argument(struct target_memory *memory, uint64_t function)
{
	const char *body = ARCH_ARM64 ? "\x00\x04\x40\xf9\xc0\x03\x5f\xd6" : "\x48\x8b\x40\x08\xc3";
	uint8_t code[16];
	memory_read(memory, function, code, sizeof(code));
	return memmem(code, sizeof(code), body, ARCH_ARM64 ? 8 : 5);
}

/* @shift is what the code adds to the address that the relocation gives. */
static struct tls_place follow_descriptor(const struct search *search, uint64_t address,
					  uint64_t shift)
{
	struct target_memory *memory = search->user->memory;
	uint64_t argument = memory_u64(memory, address + 8);
	struct tls_place place = { .witness_address = address + 8, .witness = argument };
	if (returns_its_argument(memory, memory_u64(memory, address))) {
		place.kind = TLS_STATIC;
		place.offset = (int64_t)(argument + shift);
	} else if (memory_u64(memory, argument + 8) + shift == search->offset) {
		place.kind = search->dynamic_kind;
		place.module = memory_u64(memory, argument);
		place.offset = (int64_t)search->offset;
		place.generation = place.kind == TLS_GLIBC ? memory_u64(memory, argument + 16) : 0;
	}
	return place;
}

static struct tls_place follow(const struct search *search, const Elf64_Rela *relocation)
{
	uint64_t address = search->user->bias + relocation->r_offset;
	/* One that names no symbol leads to some place in the object's own block. */
	uint64_t shift =
		(ELF64_R_SYM(relocation->r_info) ? 0 : search->offset) - relocation->r_addend;
	if (ELF64_R_TYPE(relocation->r_info) == DESCRIPTOR)
		return follow_descriptor(search, address, shift);
	uint64_t word = memory_u64(search->user->memory, address);
	if (ELF64_R_TYPE(relocation->r_info) == INITIAL_EXEC)
		return (struct tls_place){
			(int64_t)(word + shift), 0, 0, address, word, TLS_STATIC
		};
	return (struct tls_place){ (int64_t)search->offset, word, 0, address, word,
				   search->dynamic_kind };
}

static bool try_relocation(void *context, const Elf64_Rela *relocation)
{
	struct search *search = context;
	uint32_t type = ELF64_R_TYPE(relocation->r_info), symbol = ELF64_R_SYM(relocation->r_info);
	if (type != INITIAL_EXEC && type != GENERAL_DYNAMIC && type != DESCRIPTOR)
		return true;
	if (++search->names_read > MAX_NAMES_READ)
		return false;
	if (symbol ? !loaded_object_symbol_is(search->user, symbol, VARIABLE)
		   : search->user != search->owner)
		return true;
	struct tls_place place = follow(search, relocation);
	bool is_ready = place.kind == TLS_STATIC || (place.module && place.module < MAX_MODULE);
	if (place.witness && is_ready)
		search->found = place;
	/* A static place is the better one: a thread's vector may never learn of such a block. */
	return search->found.kind != TLS_STATIC;
}

int tls_place_find(struct target_memory *memory, const uint64_t *objects, size_t count,
		   struct tls_place *ret)
{
	CLEANUP(memory_drop) struct loaded_object *opened = must_calloc(count + 1, sizeof(*opened));
	struct loaded_object *end = opened;
	struct search search = { .dynamic_kind = TLS_MUSL };
	Elf64_Sym symbol;
	for (size_t i = 0; i < count; i++) {
		if (!loaded_object_open(memory, objects[i], end))
			continue;
		/* Of several definitions the loader takes the executable's. */
		if (end->tls.p_memsz && (!search.owner || end->is_executable) &&
		    loaded_object_find(end, VARIABLE, &symbol) &&
		    ELF64_ST_TYPE(symbol.st_info) == STT_TLS) {
			search.owner = end;
			search.offset = symbol.st_value;
		}
		end++;
	}
	if (!search.owner)
		return -ENOENT;
	if (search.owner->is_executable) {
		uint64_t offset = executable_block(&search.owner->tls) + search.offset;
		*ret = (struct tls_place){ (int64_t)offset, .kind = TLS_STATIC };
		return 0;
	}
	for (const struct loaded_object *object = opened; object < end; object++)
		if (object->tls.p_memsz && loaded_object_find(object, ONLY_IN_GLIBC, &symbol))
			search.dynamic_kind = TLS_GLIBC;
	search.user = search.owner;
	loaded_object_each_relocation(search.owner, try_relocation, &search);
	/* A library may define the variable and leave its use to others. */
	for (search.user = opened; search.user < end && !search.found.kind; search.user++)
		loaded_object_each_relocation(search.user, try_relocation, &search);
	*ret = search.found;
	return search.found.kind ? 0 : -EAGAIN;
}
