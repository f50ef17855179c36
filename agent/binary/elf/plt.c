/*
 * A stub jumps through a slot of the GOT, and a relocation says whose address goes there. Reading
 * the jump itself works for every linker's layout, lazy or not.
 */
#include "binary/elf/symbols.h"

#define MAX_SLOTS 1000000

struct slot {
	uint64_t address;
	const char *name;
};

struct plt_reader {
	const struct elf_file *file;
	struct symbol_set *set;
	VEC(struct slot) slots;
	uint64_t got; /* What ebx holds in position-independent i386 code. */
};

static int compare_slots(const void *a, const void *b)
{
	return COMPARE(((const struct slot *)a)->address, ((const struct slot *)b)->address);
}

static void add_slots(struct plt_reader *reader, struct elf_section *relocations)
{
	struct elf_section symbols = { 0 }, names = { 0 };
	if (elf_section_numbered(reader->file, relocations->header.sh_link, &symbols))
		elf_section_numbered(reader->file, symbols.header.sh_link, &names);
	bool wide = reader->file->header.e_ident[EI_CLASS] == ELFCLASS64;
	size_t word = wide ? 8 : 4;
	struct cursor *bytes = &relocations->bytes;
	while (cursor_left(bytes) && reader->slots.len < MAX_SLOTS) {
		uint64_t address = cursor_uint(bytes, word), info = cursor_uint(bytes, word);
		uint64_t addend =
			relocations->header.sh_type == SHT_RELA ? cursor_uint(bytes, word) : 0;
		uint64_t number = info >> (wide ? 32 : 8), type = info & (wide ? UINT32_MAX : 0xff);
		if (type == R_X86_64_IRELATIVE || type == R_AARCH64_IRELATIVE) {
			const struct symbol *resolver = symbol_set_find(reader->set, addend);
			if (resolver)
				vec_push(&reader->slots, { address, resolver->name });
		} else if (number && type != R_X86_64_64 && type != R_AARCH64_ABS64) {
			struct cursor symbol = symbols.bytes;
			cursor_seek(&symbol,
				    number * (wide ? sizeof(Elf64_Sym) : sizeof(Elf32_Sym)));
			vec_push(&reader->slots,
				 { address, string_in(names.bytes, cursor_u32(&symbol)) });
		}
	}
}

static bool name_stub(struct plt_reader *reader, uint64_t address, uint32_t size, uint64_t through)
{
	const struct slot key = { through };
	const struct slot *slot =
		bsearch(&key, reader->slots.items, reader->slots.len, sizeof(key), compare_slots);
	if (!slot || !*slot->name)
		return false;
	int len = (int)MIN(strcspn(slot->name, "@"), MAX_NAME_LEN - sizeof("@plt"));
	char *name = symbol_set_keep(reader->set, must_format("%.*s@plt", len, slot->name));
	symbol_set_add(reader->set, (struct symbol){ address, name, size, STANDING_GLOBAL });
	return true;
}

/* Looks for `jmp *slot`, whatever comes before it in the stub. */
static void read_x86_stub(struct plt_reader *reader, uint64_t address, struct cursor stub)
{
	for (size_t at = 0; at + 6 <= stub.len; at++) {
		if (stub.data[at] != 0xff ||
		    (stub.data[at + 1] != 0x25 && stub.data[at + 1] != 0xa3))
			continue;
		cursor_seek(&stub, at + 2);
		uint64_t slot = (int32_t)cursor_u32(&stub);
		if (reader->file->header.e_machine == EM_X86_64)
			slot += address + at + 6;
		else
			slot = (uint32_t)(slot + (stub.data[at + 1] == 0xa3 ? reader->got : 0));
		if (name_stub(reader, address, stub.len, slot))
			return;
	}
}

static void read_x86_stubs(struct plt_reader *reader, struct elf_section *table)
{
	/* Stubs take 16 bytes, or 8 where they are only the jump and `xchg ax, ax`. */
	struct cursor *code = &table->bytes;
	size_t size = code->len >= 8 && code->data[0] == 0xff && code->data[6] == 0x66 ? 8 : 16;
	while (cursor_left(code) >= size) {
		uint64_t address = table->header.sh_addr + code->at;
		read_x86_stub(reader, address, cursor_slice(code, size));
	}
}

/* A stub is [bti c;] adrp x16; ldr x17, [x16, #offset]; add x16; [autia1716;] br x17. */
static void read_arm64_stubs(struct plt_reader *reader, struct elf_section *table)
{
	const uint32_t bti_c = 0xd503245f, br_x17 = 0xd61f0220;
	uint64_t start = 0, slot = 0;
	for (uint32_t word, previous = 0; cursor_left(&table->bytes) >= 4; previous = word) {
		uint64_t address = table->header.sh_addr + table->bytes.at;
		word = cursor_u32(&table->bytes);
		if ((word & 0x9f00001f) == 0x90000010) {
			uint32_t pages = (word >> 5 & 0x7ffff) << 2 | (word >> 29 & 3);
			start = previous == bti_c ? address - 4 : address;
			slot = (address & ~0xfffULL) + (int64_t)(int32_t)(pages << 11) * 2;
		} else if ((word & 0xffc003ff) == 0xf9400211) {
			slot += (uint64_t)(word >> 10 & 0xfff) * 8;
		} else if (word == br_x17 && address - start < 32) {
			name_stub(reader, start, address + 4 - start, slot);
		}
	}
}

void symbols_from_plt(struct symbol_set *set, const struct elf_file *file)
{
	struct plt_reader reader = { file, set };
	struct elf_section section;
	if (elf_section_named(file, ".got.plt", &section) ||
	    elf_section_named(file, ".got", &section))
		reader.got = section.header.sh_addr;
	static const char *const relocations[] = { ".rela.plt", ".rela.iplt", ".rela.dyn",
						   ".rel.plt", ".rel.dyn" };
	for (size_t i = 0; i < ARRAY_LEN(relocations); i++)
		if (elf_section_named(file, relocations[i], &section))
			add_slots(&reader, &section);
	vec_sort(&reader.slots, compare_slots);

	static const char *const tables[] = { ".plt", ".plt.sec", ".plt.got", ".iplt" };
	for (size_t i = 0; i < ARRAY_LEN(tables) && reader.slots.len; i++) {
		if (!elf_section_named(file, tables[i], &section))
			continue;
		if (file->header.e_machine == EM_AARCH64)
			read_arm64_stubs(&reader, &section);
		else if (file->header.e_machine == EM_X86_64 || file->header.e_machine == EM_386)
			read_x86_stubs(&reader, &section);
	}
	vec_free(&reader.slots);
}
