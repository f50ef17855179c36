#include "context/loaded_object.h"

#include "base/macros.h"

#define MAX_SEGMENTS 32
#define MAX_DYNAMIC_ENTRIES 256
#define MAX_CHAIN 256
#define MAX_RELOCATIONS (1 << 20)
#define RELOCATIONS_AT_ONCE 512
#define MAX_NAME 64

/* glibc adds the bias to these entries in place, and musl does not. */
static uint64_t pointer_from(const struct loaded_object *object, uint64_t value)
{
	return value && value < object->bias ? value + object->bias : value;
}

static bool read_dynamic(struct loaded_object *object, const Elf64_Phdr *segment)
{
	Elf64_Dyn entries[MAX_DYNAMIC_ENTRIES];
	size_t count = MIN(segment->p_memsz / sizeof(*entries), ARRAY_LEN(entries));
	if (!count || !memory_read(object->memory, object->bias + segment->p_vaddr, entries,
				   count * sizeof(*entries)))
		return false;
	uint64_t values[DT_NUM] = { 0 }, nr_relative = 0;
	for (const Elf64_Dyn *entry = entries; entry < entries + count && entry->d_tag; entry++) {
		if (entry->d_tag > 0 && entry->d_tag < DT_NUM)
			values[entry->d_tag] = entry->d_un.d_val;
		if (entry->d_tag == DT_GNU_HASH)
			object->gnu_hash = pointer_from(object, entry->d_un.d_ptr);
		if (entry->d_tag == DT_RELACOUNT)
			nr_relative = entry->d_un.d_val;
		object->is_executable |= entry->d_tag == DT_DEBUG || (entry->d_tag == DT_FLAGS_1 &&
								      entry->d_un.d_val & DF_1_PIE);
	}
	object->symbols = pointer_from(object, values[DT_SYMTAB]);
	object->strings = pointer_from(object, values[DT_STRTAB]);
	object->hash = pointer_from(object, values[DT_HASH]);
	uint64_t passed = MIN(nr_relative * sizeof(Elf64_Rela), values[DT_RELASZ]);
	object->relocations[0] = (struct relocation_table){ pointer_from(object, values[DT_JMPREL]),
							    values[DT_PLTRELSZ] };
	object->relocations[1] =
		(struct relocation_table){ pointer_from(object, values[DT_RELA]) + passed,
					   values[DT_RELASZ] - passed };
	return object->symbols && object->strings;
}

bool loaded_object_open(struct target_memory *memory, uint64_t address, struct loaded_object *ret)
{
	Elf64_Ehdr header;
	Elf64_Phdr segments[MAX_SEGMENTS];
	if (!memory_read(memory, address, &header, sizeof(header)) ||
	    memcmp(header.e_ident, ELFMAG, SELFMAG) != 0 || header.e_ident[EI_CLASS] != ELFCLASS64)
		return false;
	size_t count = MIN(header.e_phnum, ARRAY_LEN(segments));
	if (!memory_read(memory, address + header.e_phoff, segments, count * sizeof(*segments)))
		return false;
	*ret = (struct loaded_object){ memory, .is_executable = header.e_type == ET_EXEC };
	const Elf64_Phdr *dynamic = NULL;
	/* Backwards, so that the bias is that of the first segment. */
	for (size_t i = count; i--;) {
		if (segments[i].p_type == PT_LOAD)
			ret->bias = address - (segments[i].p_vaddr - segments[i].p_offset);
		if (segments[i].p_type == PT_TLS)
			ret->tls = segments[i];
		if (segments[i].p_type == PT_DYNAMIC)
			dynamic = &segments[i];
	}
	return dynamic && read_dynamic(ret, dynamic);
}

static bool read_if_named(const struct loaded_object *object, uint32_t index, const char *name,
			  Elf64_Sym *ret)
{
	char text[MAX_NAME];
	return memory_read(object->memory, object->symbols + index * sizeof(*ret), ret,
			   sizeof(*ret)) &&
	       strcmp(memory_string(object->memory, object->strings + ret->st_name, text,
				    sizeof(text)),
		      name) == 0;
}

bool loaded_object_symbol_is(const struct loaded_object *object, uint32_t index, const char *name)
{
	Elf64_Sym symbol;
	return read_if_named(object, index, name, &symbol);
}

static bool find_by_gnu_hash(const struct loaded_object *object, const char *name, Elf64_Sym *ret)
{
	uint32_t hash = 5381;
	for (const char *at = name; *at; at++)
		hash = hash * 33 + (uint8_t)*at;
	struct {
		uint32_t nr_buckets, first_symbol, nr_filter_words, shift;
	} table;
	if (!memory_read(object->memory, object->gnu_hash, &table, sizeof(table)) ||
	    !table.nr_buckets)
		return false;
	uint64_t buckets = object->gnu_hash + sizeof(table) + 8ULL * table.nr_filter_words;
	uint64_t hashes = buckets + 4ULL * table.nr_buckets - 4ULL * table.first_symbol;
	uint32_t index = memory_u32(object->memory, buckets + 4ULL * (hash % table.nr_buckets));
	for (int step = 0; index && step < MAX_CHAIN; step++, index++) {
		uint32_t other = memory_u32(object->memory, hashes + 4ULL * index);
		if ((other | 1) == (hash | 1) && read_if_named(object, index, name, ret))
			return true;
		if (other & 1)
			break;
	}
	return false;
}

static bool find_by_hash(const struct loaded_object *object, const char *name, Elf64_Sym *ret)
{
	uint32_t hash = 0, nr_buckets = object->hash ? memory_u32(object->memory, object->hash) : 0;
	if (!nr_buckets)
		return false;
	for (const char *at = name; *at; at++) {
		hash = (hash << 4) + (uint8_t)*at;
		hash = (hash ^ (hash >> 24 & 0xf0)) & 0x0fffffff;
	}
	uint64_t buckets = object->hash + 8, chains = buckets + 4ULL * nr_buckets;
	uint32_t index = memory_u32(object->memory, buckets + 4ULL * (hash % nr_buckets));
	for (int step = 0; index && step < MAX_CHAIN; step++) {
		if (read_if_named(object, index, name, ret))
			return true;
		index = memory_u32(object->memory, chains + 4ULL * index);
	}
	return false;
}

bool loaded_object_find(const struct loaded_object *object, const char *name, Elf64_Sym *ret)
{
	return (object->gnu_hash ? find_by_gnu_hash : find_by_hash)(object, name, ret) &&
	       ret->st_shndx != SHN_UNDEF;
}

void loaded_object_each_relocation(const struct loaded_object *object,
				   bool (*visit)(void *context, const Elf64_Rela *relocation),
				   void *context)
{
	Elf64_Rela batch[RELOCATIONS_AT_ONCE];
	for (size_t i = 0; i < ARRAY_LEN(object->relocations); i++) {
		const struct relocation_table *table = &object->relocations[i];
		size_t total = MIN(table->size / sizeof(*batch), MAX_RELOCATIONS);
		for (size_t done = 0; done < total; done += ARRAY_LEN(batch)) {
			size_t count = MIN(total - done, ARRAY_LEN(batch));
			if (!memory_read(object->memory, table->address + done * sizeof(*batch),
					 batch, count * sizeof(*batch)))
				break;
			for (size_t j = 0; j < count; j++)
				if (!visit(context, &batch[j]))
					return;
		}
	}
}
