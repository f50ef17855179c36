#include "binary/kernel/kernel.h"
#include "binary/naming/demangled.h"
#include "binary/naming/naming.h"
#include "binary/unwind/table.h"

#define MAX_SCOPES_VISITED 4096

static const struct findings *findings_of(const struct binary *binary)
{
	static const struct findings none;
	return binary->naming ? &binary->naming->findings : &none;
}

/* The binary's own symbols come first, so that a debug file's arrival renames nothing. */
static bool find_symbol(struct binary *binary, struct code_description *code,
			struct source_frame *ret)
{
	const struct findings *findings = findings_of(binary);
	struct cached_index *const tables[][2] = { { binary->index, findings->demangled },
						   { findings->debug, findings->debug_demangled } };
	for (size_t i = 0; i < ARRAY_LEN(tables); i++) {
		const struct index *index = index_to_read(tables[i][0]);
		const struct index_symbol *symbol = index_symbol_at(index, code->address);
		if (symbol) {
			code->function_start = symbol->address;
			*ret = frame_of_symbol(binary->library, index, symbol,
					       index_to_read(tables[i][1]));
			return true;
		}
	}
	return false;
}

/* Past MAX_INLINE_DEPTH, the last frame is replaced until it is the outermost. */
static void add_lines(const struct index *part, uint32_t place, struct code_description *code)
{
	const struct index_row *row = index_row_at(part, place);
	if (!row || (!row->scope && !row->file))
		return;
	struct source_frame frame = { "", "", index_string(part, row->file), row->line };
	uint32_t number = row->scope;
	for (unsigned i = 0; i < MAX_SCOPES_VISITED; i++) {
		const struct index_scope *scope = index_item(part, SECTION_SCOPES, number - 1ULL);
		if (scope) {
			frame.name = index_string(part, scope->name);
			frame.system_name = index_string(part, scope->system_name);
			frame.start_line = scope->start_line;
		}
		bool is_outermost = !scope || !scope->parent || scope->parent >= number;
		/* An inlined call whose name is in a missing file is left to its caller. */
		if (is_outermost || *frame.name) {
			code->nr_frames = MIN(code->nr_frames + 1, MAX_INLINE_DEPTH);
			code->frames[code->nr_frames - 1] = frame;
		}
		if (is_outermost)
			return;
		frame = (struct source_frame){ "", "", index_string(part, scope->call_file),
					       scope->call_line };
		number = scope->parent;
	}
	code->nr_frames = 0;
}

static void describe_file(struct binary *binary, uint64_t offset, struct code_description *code)
{
	const struct index *index = index_to_read(binary->index);
	const struct index_segment *segment = index_segment_at(index, offset);
	code->build_id = index_string(index, index->facts.build_id);
	code->address = code->function_start = offset;
	if (!segment)
		return;
	code->address = code->function_start = offset - segment->offset + segment->address;
	code->segment_start = segment->address;
	code->segment_limit = segment->address + segment->size;
	code->segment_offset = segment->offset;

	const struct findings *findings = findings_of(binary);
	uint32_t place;
	if (findings->has_lines && place_of(index, offset, &place))
		add_lines(index_to_read(line_parts_find(&findings->lines, place)), place, code);

	/* The outermost frame keeps its symbol's name, whether or not its lines are read yet. */
	struct source_frame symbol;
	if (find_symbol(binary, code, &symbol)) {
		if (!code->nr_frames)
			code->frames[code->nr_frames++] = symbol;
		code->frames[code->nr_frames - 1].name = symbol.name;
		code->frames[code->nr_frames - 1].system_name = symbol.system_name;
		return;
	}
	const struct function_extent *function = index_function_at(index, offset);
	if (function)
		code->function_start -= offset - function->offset;
	if (code->nr_frames && !*code->frames[code->nr_frames - 1].name)
		code->nr_frames = 0;
}

void binary_describe(struct binary *binary, uint64_t offset, struct code_description *ret)
{
	memset(ret, 0, offsetof(struct code_description, frames));
	ret->build_id = ret->module = "";
	if (binary == kernel_binary(binary->library->kernel))
		kernel_describe(binary->library->kernel, offset, ret);
	else
		describe_file(binary, offset, ret);
}
