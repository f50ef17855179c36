#include "base/macros.h"
#include "binary/unwind/instruction.h"

#define MAX_SIZE 15

/*
 * What follows each opcode, sixteen to a line. Capitals have a ModRM byte.
 *   . M  nothing more     b B  one byte     w  two bytes     z Z  two or four, by operand size
 *   d  four     v  up to eight     a  an address     e  three     G  `test` alone has an operand
 */
static const char one_byte_forms[] = "MMMMbz!!MMMMbz!!"
				     "MMMMbz!!MMMMbz!!"
				     "MMMMbz!!MMMMbz!!"
				     "MMMMbz!!MMMMbz!!"
				     "!!!!!!!!!!!!!!!!"
				     "................"
				     "!!!M!!!!zZbB...."
				     "bbbbbbbbbbbbbbbb"
				     "BZ!BMMMMMMMMMMMM"
				     "..........!....."
				     "aaaa....bz......"
				     "bbbbbbbbvvvvvvvv"
				     "BBw.!!BZe.w..b!."
				     "MMMM!!!.MMMMMMMM"
				     "bbbbbbbbdd!b...."
				     "!.!!..GG......MM";
static const char two_byte_forms[] = "MMMM!.....!.!M.B"
				     "MMMMMMMMMMMMMMMM"
				     "MMMM!!!!MMMMMMMM"
				     "......!.!!!!!!!!"
				     "MMMMMMMMMMMMMMMM"
				     "MMMMMMMMMMMMMMMM"
				     "MMMMMMMMMMMMMMMM"
				     "BBBBMMM.MMMMMMMM"
				     "dddddddddddddddd"
				     "MMMMMMMMMMMMMMMM"
				     "...MBMMM...MBMMM"
				     "MMMMMMMMMMBMMMMM"
				     "MMBMBBBM........"
				     "MMMMMMMMMMMMMMMM"
				     "MMMMMMMMMMMMMMMM"
				     "MMMMMMMMMMMMMMMM";

/*
 * Which general register each opcode writes. Small letters write one byte of it.
 *   R r  ModRM's reg     M m  its r/m     X x  both     O o  the opcode's low bits
 *   G g  r/m, for some values of reg     V  the one that VEX names, and reg
 */
static const char one_byte_writes[] = "mMrR....mMrR...."
				      "mMrR....mMrR...."
				      "mMrR....mMrR...."
				      "mMrR............"
				      "................"
				      "................"
				      "...R.....R.R...."
				      "................"
				      "gG.G..xXmMrRMR.M"
				      ".OOOOOOO........"
				      "................"
				      "ooooooooOOOOOOOO"
				      "mM....mM........"
				      "mMmM............"
				      "................"
				      "......gG......gG";
static const char two_byte_writes[] = "..RR............"
				      "................"
				      "............RR.."
				      "................"
				      "RRRRRRRRRRRRRRRR"
				      "R..............."
				      "................"
				      "..............M."
				      "................"
				      "mmmmmmmmmmmmmmmm"
				      "....MM.....MMM.R"
				      "mM.M..RRR.GMRRRR"
				      "xX...R.MOOOOOOOO"
				      ".......R........"
				      "................"
				      "................";

enum opcode_map {
	MAP_ONE_BYTE,
	MAP_0F,
	MAP_0F38,
	MAP_0F3A,
	MAP_OTHER
};
enum {
	REX_B = 1,
	REX_X = 2,
	REX_R = 4,
	REX_W = 8
};
enum {
	RSP = 4,
	RBP = 5
}; /* As instructions number them. */

struct fields {
	enum opcode_map map;
	uint8_t opcode, rex;
	bool is_vex, is_short, has_short_address, has_repeat, has_segment;
	uint8_t reg, rm, vex_reg;
	bool rm_is_register, is_relative;
	uint8_t base; /* Of a memory operand that is just a register and a displacement. */
	int32_t displacement;
	int64_t immediate;
};

static uint8_t dwarf_number(uint8_t reg)
{
	static const uint8_t first_eight[] = { 0, 2, 1, 3, 7, 6, 4, 5 };
	return reg < ARRAY_LEN(first_eight) ? first_eight[reg] : reg;
}

static int64_t read_signed(struct cursor *code, size_t size)
{
	uint64_t sign = size ? 1ULL << (8 * size - 1) : 0;
	return (int64_t)((cursor_uint(code, size) ^ sign) - sign);
}

static uint8_t read_prefixes(struct cursor *code, struct fields *fields)
{
	for (;;) {
		uint8_t byte = cursor_u8(code);
		if (byte == 0x66)
			fields->is_short = true;
		else if (byte == 0x67)
			fields->has_short_address = true;
		else if (byte == 0xf3)
			fields->has_repeat = true;
		else if (byte == 0x64 || byte == 0x65)
			fields->has_segment = true;
		else if (byte != 0xf0 && byte != 0xf2 && (byte & 0xe7) != 0x26 && byte >> 4 != 4)
			return byte;
		fields->rex = byte >> 4 == 4 ? byte : 0;
	}
}

static void read_vex(struct cursor *code, uint8_t prefix, struct fields *fields)
{
	uint8_t first = cursor_u8(code), last = prefix == 0xc5 ? first : cursor_u8(code);
	if (prefix == 0x62)
		cursor_u8(code);
	unsigned map = prefix == 0xc5 ? MAP_0F : first & (prefix == 0x62 ? 7 : 31);
	fields->is_vex = true;
	fields->map = map && map < MAP_OTHER ? map : MAP_OTHER;
	fields->rex = 0x40 | ((uint8_t)~first >> 5 & (prefix == 0xc5 ? REX_R : 7));
	fields->vex_reg = (uint8_t)~last >> 3 & 15;
	fields->has_repeat = (last & 3) == 2;
}

static void read_opcode(struct cursor *code, struct fields *fields)
{
	uint8_t byte = read_prefixes(code, fields);
	if (byte == 0xc4 || byte == 0xc5 || byte == 0x62) {
		read_vex(code, byte, fields);
		byte = cursor_u8(code);
	} else if (byte == 0x0f) {
		byte = cursor_u8(code);
		fields->map = byte == 0x38 ? MAP_0F38 : byte == 0x3a ? MAP_0F3A : MAP_0F;
		if (fields->map != MAP_0F)
			byte = cursor_u8(code);
	}
	fields->opcode = byte;
}

static void read_modrm(struct cursor *code, struct fields *fields)
{
	uint8_t modrm = cursor_u8(code), mod = modrm >> 6, low = modrm & 7;
	bool has_index = false, has_sib = mod != 3 && low == RSP;
	if (has_sib) {
		uint8_t sib = cursor_u8(code);
		has_index = (sib >> 3 & 7) != RSP || fields->rex & REX_X;
		low = sib & 7;
	}
	bool has_no_base = mod == 0 && low == RBP;
	fields->reg = (modrm >> 3 & 7) | (fields->rex & REX_R ? 8 : 0);
	fields->rm = low | (fields->rex & REX_B ? 8 : 0);
	fields->rm_is_register = mod == 3;
	fields->is_relative = has_no_base && !has_sib;
	fields->displacement = (int32_t)read_signed(code, mod == 2 || has_no_base ? 4 : mod == 1);
	if (mod != 3 && !has_index && !has_no_base && !fields->has_segment &&
	    !fields->has_short_address)
		fields->base = dwarf_number(fields->rm);
}

static size_t immediate_size(const struct fields *fields, char form)
{
	size_t usual = fields->is_short && !(fields->rex & REX_W) ? 2 : 4;
	switch (form) {
	case 'b':
	case 'B':
		return 1;
	case 'w':
		return 2;
	case 'e':
		return 3;
	case 'd':
		return 4;
	case 'z':
	case 'Z':
		return usual;
	case 'v':
		return fields->rex & REX_W ? 8 : usual;
	case 'a':
		return fields->has_short_address ? 4 : 8;
	case 'G':
		return (fields->reg & 7) > 1 ? 0 : fields->opcode & 1 ? usual : 1;
	default:
		return 0;
	}
}

static bool read_fields(struct cursor *code, struct fields *fields)
{
	read_opcode(code, fields);
	char form = fields->map == MAP_0F3A ? 'B' : 'M';
	if (fields->map <= MAP_0F)
		form = (fields->map == MAP_0F ? two_byte_forms : one_byte_forms)[fields->opcode];
	if (form >= 'A' && form <= 'Z')
		read_modrm(code, fields);
	fields->immediate = read_signed(code, immediate_size(fields, form));
	return form != '!' && !code->failed;
}

static bool group_writes(const struct fields *fields)
{
	unsigned member = fields->reg & 7;
	if (fields->map == MAP_0F)
		return member > 4; /* bts, btr, btc */
	if (fields->opcode >= 0xfe)
		return member < 2; /* inc, dec */
	return fields->opcode >= 0xf6 ? member == 2 || member == 3 /* not, neg */ : member != 7;
}

static char destination(const struct fields *fields)
{
	uint8_t opcode = fields->opcode;
	switch (fields->map) {
	case MAP_ONE_BYTE:
		return one_byte_writes[opcode];
	case MAP_0F:
		if (opcode == 0x7e && fields->has_repeat)
			return '.'; /* movq between vectors */
		if (fields->is_vex && (opcode >> 4 == 4 || opcode >> 4 == 9))
			return opcode == 0x93 ? 'R' : '.'; /* AVX-512's masks */
		return two_byte_writes[opcode];
	case MAP_0F38:
		if (fields->is_vex && (opcode == 0xf3 || opcode == 0xf6))
			return 'V';
		return opcode >= 0xf0 ? 'R' : '.';
	case MAP_0F3A:
		return opcode == 0xf0 ? 'R' : opcode >> 2 == 0x14 >> 2 ? 'M' : '.';
	default:
		return '.';
	}
}

static uint32_t written_registers(const struct fields *fields)
{
	char letter = destination(fields);
	/* Without REX, the byte registers 4 to 7 are the second bytes of registers 0 to 3. */
	uint8_t mask = letter >= 'a' && !fields->rex ? 3 : 15;
	uint32_t reg = 1U << dwarf_number(fields->reg & mask);
	uint32_t rm = fields->rm_is_register ? 1U << dwarf_number(fields->rm & mask) : 0;
	switch (letter | ('a' - 'A')) {
	case 'r':
		return reg;
	case 'm':
		return rm;
	case 'x':
		return reg | rm;
	case 'g':
		return group_writes(fields) ? rm : 0;
	case 'o':
		return 1U << dwarf_number(((fields->opcode & 7) | (fields->rex & REX_B) << 3) &
					  mask);
	case 'v':
		return 1U << dwarf_number(fields->vex_reg) | (fields->opcode == 0xf6 ? reg : 0);
	default:
		return 0;
	}
}

static void push(struct instruction *instruction, uint8_t reg)
{
	add_effect(instruction, (struct effect){ EFFECT_SET, X86_RSP, X86_RSP, -8 });
	if (reg != NO_REGISTER)
		add_effect(instruction, (struct effect){ EFFECT_STORE, reg, X86_RSP });
}

static void pop(struct instruction *instruction, uint8_t reg)
{
	if (reg != NO_REGISTER)
		add_effect(instruction, (struct effect){ EFFECT_LOAD, reg, X86_RSP });
	add_effect(instruction, (struct effect){ EFFECT_SET, X86_RSP, X86_RSP, 8 });
}

static void describe_stack_use(const struct fields *fields, struct instruction *instruction)
{
	uint8_t opcode = fields->opcode;
	uint8_t named = dwarf_number((opcode & 7) | (fields->rex & REX_B) << 3);
	if (opcode >> 3 == 0x50 >> 3) {
		push(instruction, named);
	} else if (opcode >> 3 == 0x58 >> 3) {
		pop(instruction, named);
	} else if (opcode == 0x68 || opcode == 0x6a || opcode == 0x9c ||
		   (opcode == 0xff && (fields->reg & 7) == 6)) {
		push(instruction, NO_REGISTER);
	} else if (opcode == 0x8f || opcode == 0x9d) {
		pop(instruction, NO_REGISTER);
	} else if (opcode == 0xc9) { /* leave */
		add_effect(instruction, (struct effect){ EFFECT_SET, X86_RSP, X86_RBP });
		pop(instruction, X86_RBP);
	}
	if (opcode == 0xc8 /* enter */ || (instruction->nr_effects && fields->is_short))
		instruction->written |= 1U << X86_RSP | 1U << X86_RBP;
}

/* mov, lea, add and sub on whole registers. */
static void describe_move(const struct fields *fields, struct instruction *instruction)
{
	uint8_t opcode = fields->opcode, member = fields->reg & 7;
	uint8_t reg = dwarf_number(fields->reg), rm = dwarf_number(fields->rm);
	struct effect effect = { EFFECT_SET, reg, fields->base, fields->displacement };
	if (fields->rm_is_register && (opcode == 0x89 || opcode == 0x8b)) {
		effect.reg = opcode == 0x89 ? rm : reg;
		effect.base = opcode == 0x89 ? reg : rm;
	} else if (fields->rm_is_register && (opcode == 0x81 || opcode == 0x83) &&
		   (member == 0 || member == 5) && fields->immediate != INT32_MIN) {
		effect.reg = effect.base = rm;
		effect.amount = (int32_t)(member ? -fields->immediate : fields->immediate);
	} else if (fields->base != NO_REGISTER && (opcode == 0x89 || opcode == 0x8b)) {
		effect.kind = opcode == 0x89 ? EFFECT_STORE : EFFECT_LOAD;
	} else if (fields->base == NO_REGISTER || opcode != 0x8d) {
		return;
	}
	instruction->written = 0;
	add_effect(instruction, effect);
}

static enum flow one_byte_flow(const struct fields *fields)
{
	uint8_t opcode = fields->opcode, member = fields->reg & 7;
	if (opcode >> 4 == 7 || opcode >> 2 == 0xe0 >> 2)
		return FLOW_BRANCH;
	if (opcode == 0xe8 || (opcode == 0xff && member == 2))
		return FLOW_CALL;
	if (opcode == 0xe9 || opcode == 0xeb || (opcode == 0xff && member == 4))
		return FLOW_JUMP;
	if (opcode == 0xc2 || opcode == 0xc3)
		return FLOW_RETURN;
	if (opcode == 0xcc || opcode == 0xf4)
		return FLOW_TRAP;
	if (opcode == 0x90 && !fields->has_repeat && !(fields->rex & REX_B))
		return FLOW_PADDING;
	bool is_far = opcode == 0xca || opcode == 0xcb || opcode == 0xcf ||
		      (opcode == 0xff && member > 1 && member != 6);
	bool is_xop = opcode == 0x8f && member;
	return is_far || is_xop ? FLOW_INVALID : FLOW_NEXT;
}

static enum flow two_byte_flow(uint8_t opcode)
{
	if (opcode >> 4 == 8)
		return FLOW_BRANCH;
	if (opcode == 0x0b || opcode == 0xb9 || opcode == 0xff)
		return FLOW_TRAP;
	if ((opcode & 0xf6) == 0xa0) /* Pushes and pops of segment registers. */
		return FLOW_INVALID;
	return opcode == 0x05 ? FLOW_SYSCALL : opcode == 0x1f ? FLOW_PADDING : FLOW_NEXT;
}

struct instruction decode_x86(struct cursor code)
{
	code = cursor_slice(&code, MIN(cursor_left(&code), MAX_SIZE));
	struct fields fields = { .base = NO_REGISTER };
	if (!read_fields(&code, &fields))
		return (struct instruction){ .size = 1, .flow = FLOW_INVALID };
	struct instruction instruction = { .size = code.at, .written = written_registers(&fields) };
	if (fields.map == MAP_ONE_BYTE) {
		instruction.flow = one_byte_flow(&fields);
		describe_stack_use(&fields, &instruction);
		if (fields.rex & REX_W)
			describe_move(&fields, &instruction);
	} else if (fields.map == MAP_0F && !fields.is_vex) {
		instruction.flow = two_byte_flow(fields.opcode);
	}
	if (instruction.flow >= FLOW_CALL && instruction.flow <= FLOW_JUMP) {
		instruction.has_target = fields.opcode != 0xff;
		instruction.is_linkage = fields.is_relative;
		instruction.distance = instruction.size + fields.immediate;
	}
	return instruction;
}
