/*
 * An executable or a library as its loader has left it in a process. Reading it there needs no
 * file and no index, and shows what the loader decided. For worker threads.
 */
#pragma once
#include <elf.h>

#include "runtime/memory.h"

struct loaded_object {
	struct target_memory *memory;
	uint64_t bias;
	bool is_executable;
	Elf64_Phdr tls; /* Its size is zero if there is none. */
	uint64_t symbols, strings, gnu_hash, hash;
	struct relocation_table {
		uint64_t address, size;
	} relocations[2];
};

/* @address is where the file's first byte is mapped. False unless it is a dynamic ELF object. */
bool loaded_object_open(struct target_memory *memory, uint64_t address, struct loaded_object *ret);

/* False unless it defines @name among its dynamic symbols. */
bool loaded_object_find(const struct loaded_object *object, const char *name, Elf64_Sym *ret);
bool loaded_object_symbol_is(const struct loaded_object *object, uint32_t index, const char *name);

/* Until @visit returns false. Relative relocations, which are most, may be passed over. */
void loaded_object_each_relocation(const struct loaded_object *object,
				   bool (*visit)(void *context, const Elf64_Rela *relocation),
				   void *context);
