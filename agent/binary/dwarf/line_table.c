#include "binary/dwarf/line_table.h"

#include "base/cleanup.h"
#include "binary/dwarf/forms.h"

struct line_state {
	uint64_t address, file;
	uint32_t line;
};

struct line_machine {
	struct line_table *table;
	const struct range_set *wanted;
	struct line_state now, last_row;
	bool has_row, is_dropped;
};

static void read_old_lists(struct line_table *table, struct cursor *bytes)
{
	/* Both count from one, and folder zero is the unit's own. */
	vec_push(&table->folders.list, { "" });
	vec_push(&table->files.list, { "" });
	for (const char *name; *(name = cursor_string(bytes));)
		vec_push(&table->folders.list, { name });
	for (const char *name; *(name = cursor_string(bytes));) {
		vec_push(&table->files.list, { name, cursor_uleb128(bytes) });
		cursor_uleb128(bytes); /* The time, */
		cursor_uleb128(bytes); /* and the size. */
	}
}

static void read_list(struct line_table *table, struct cursor *bytes, struct encoding encoding,
		      struct source_files *out)
{
	uint8_t nr_columns = cursor_u8(bytes);
	const struct cursor all_columns = *bytes;
	for (unsigned i = 0; i < 2U * nr_columns; i++)
		cursor_uleb128(bytes);
	uint64_t count = cursor_uleb128(bytes);
	if (count > cursor_left(bytes))
		cursor_fail(bytes);
	for (; count && !bytes->failed; count--) {
		struct source_file entry = { "" };
		struct cursor columns = all_columns;
		for (unsigned i = 0; i < nr_columns; i++) {
			uint64_t meaning = cursor_uleb128(&columns);
			struct value value = { .form = cursor_uleb128(&columns) };
			read_value(bytes, encoding, &value);
			if (meaning == DW_LNCT_path)
				entry.name = value_string(table->unit, value, DEBUG_LINE);
			else if (meaning == DW_LNCT_directory_index)
				entry.folder = value.number;
		}
		vec_push(&out->list, entry);
	}
}

void line_table_open(struct unit *unit, struct lines_builder *builder, struct line_table *ret)
{
	*ret = (struct line_table){ unit, builder };
	struct value offset = die_value(&unit->root, FIELD_STMT_LIST);
	if (!offset.form)
		return;
	struct cursor section = debug_section_at(&unit->file->sections, DEBUG_LINE, offset.number);
	struct encoding encoding = unit->encoding;
	struct cursor bytes = take_unit(&section, &encoding);
	if (encoding.version >= 5)
		cursor_take(&bytes, 2); /* The sizes of addresses and segments. */
	uint64_t header_len = cursor_uint(&bytes, encoding.offset_size);
	struct cursor program = bytes;
	cursor_take(&program, header_len);
	ret->instruction_size = cursor_u8(&bytes);
	cursor_take(&bytes, encoding.version >= 4 ? 2 : 1); /* For VLIW and for debuggers. */
	ret->line_base = (int8_t)cursor_u8(&bytes);
	ret->line_range = cursor_u8(&bytes);
	ret->first_special = cursor_u8(&bytes);
	ret->operand_counts = cursor_slice(&bytes, ret->first_special - 1ULL);
	if (encoding.version >= 5) {
		read_list(ret, &bytes, encoding, &ret->folders);
		read_list(ret, &bytes, encoding, &ret->files);
	} else {
		read_old_lists(ret, &bytes);
	}
	if (bytes.failed || program.failed || !ret->line_range || encoding.version > 5)
		unit->file->is_damaged = true;
	else
		ret->program = program;
}

/* Adds a piece to a path, or starts over with one that is absolute. */
static void join(struct buffer *path, const char *piece)
{
	if (*piece == '/')
		buffer_truncate(path, 0);
	while (path->len && piece[0] == '.' && piece[1] == '/')
		piece += 2;
	if (!*piece || (path->len && strcmp(piece, ".") == 0))
		return;
	if (path->len && path->data[path->len - 1] != '/')
		buffer_append_text(path, "/");
	buffer_append(path, piece, strnlen(piece, MAX_NAME_LEN));
}

string_ref line_table_path(struct line_table *table, uint64_t number)
{
	if (number >= table->files.list.len)
		return 0;
	struct source_file *file = &table->files.list.items[number];
	if (file->path || !*file->name)
		return file->path;
	CLEANUP(buffer_drop) struct buffer path = { 0 };
	buffer_truncate(&path, 0);
	const struct unit *unit = table->unit;
	const char *folder = "";
	if (file->folder < table->folders.list.len)
		folder = table->folders.list.items[file->folder].name;
	/* DWARF 5 repeats the unit's folder as folder zero, which matters when it is relative. */
	if (file->folder || !*folder)
		join(&path, value_string(unit, die_value(&unit->root, FIELD_COMP_DIR), DEBUG_INFO));
	join(&path, folder);
	join(&path, file->name);
	return file->path = lines_string(table->builder, path.data);
}

/* Each row ends the one before it. */
static void add_row(struct line_machine *machine)
{
	const struct line_state *last = &machine->last_row;
	struct lines_builder *builder = machine->table->builder;
	struct code_range range = lines_range(builder, last->address, machine->now.address);
	if (machine->has_row && !machine->is_dropped && range_set_overlaps(machine->wanted, range))
		vec_push(&builder->line_spans,
			 { range, line_table_path(machine->table, last->file), last->line });
	machine->last_row = machine->now;
	machine->has_row = true;
}

static void run_extended(struct line_machine *machine, struct cursor *program)
{
	struct cursor operands = cursor_slice(program, cursor_uleb128(program));
	uint8_t opcode = cursor_u8(&operands);
	if (opcode == DW_LNE_end_sequence) {
		add_row(machine);
		machine->now = (struct line_state){ .file = 1, .line = 1 };
		machine->has_row = machine->is_dropped = false;
	} else if (opcode == DW_LNE_set_address) {
		uint64_t address = cursor_uint(&operands, cursor_left(&operands));
		machine->now.address = address;
		machine->is_dropped |=
			!machine->has_row && (address <= 1 || address >= UINT64_MAX - 1);
	}
}

static void run_standard(struct line_machine *machine, uint8_t opcode, struct cursor *program)
{
	const struct line_table *table = machine->table;
	switch (opcode) {
	case DW_LNS_copy:
		add_row(machine);
		break;
	case DW_LNS_advance_pc:
		machine->now.address += cursor_uleb128(program) * table->instruction_size;
		break;
	case DW_LNS_advance_line:
		machine->now.line += (uint32_t)cursor_sleb128(program);
		break;
	case DW_LNS_set_file:
		machine->now.file = cursor_uleb128(program);
		break;
	case DW_LNS_const_add_pc:
		machine->now.address += (255ULL - table->first_special) / table->line_range *
					table->instruction_size;
		break;
	case DW_LNS_fixed_advance_pc:
		machine->now.address += cursor_u16(program);
		break;
	default:
		for (uint8_t left = table->operand_counts.data[opcode - 1]; left; left--)
			cursor_uleb128(program);
	}
}

void line_table_run(struct line_table *table, const struct range_set *wanted)
{
	struct line_machine machine = { table, wanted, .now = { .file = 1, .line = 1 } };
	struct cursor program = table->program;
	while (cursor_left(&program)) {
		uint8_t opcode = cursor_u8(&program);
		if (opcode >= table->first_special) {
			unsigned step = opcode - table->first_special;
			machine.now.address +=
				(uint64_t)(step / table->line_range) * table->instruction_size;
			machine.now.line += table->line_base + step % table->line_range;
			add_row(&machine);
		} else if (opcode) {
			run_standard(&machine, opcode, &program);
		} else {
			run_extended(&machine, &program);
		}
	}
	table->unit->file->is_damaged |= program.failed;
}

void line_table_drop(struct line_table *table)
{
	vec_free(&table->folders.list);
	vec_free(&table->files.list);
}
