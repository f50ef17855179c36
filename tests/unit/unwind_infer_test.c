#include "binary/unwind/cfi.h"
#include "binary/unwind/infer.h"
#include "binary/unwind/instruction.h"
#include "check.h"
#include "unwind_check.h"

#define X86 "x86_64"
#define ARM64 "aarch64"
#define NAMED ".type f,STT_FUNC; f: "
#define ENTER "stp x29,x30,[sp,#-32]!; "
#define LEAVE "; ldp x29,x30,[sp],#32; ret"

/* Code without NAMED has no symbol, so nothing but its own shape says that it is a function. */
static const struct code_case {
	const char *name, *machine, *source, *wanted;
} code_cases[] = {
	{ "pushes", X86,
	  "push %rbp; push %rbx; sub $24,%rsp; here: add $24,%rsp; pop %rbx; pop %rbp; ret",
	  "r7+48 return=cfa-8 fp=cfa-16 base=cfa-24" },
	{ "after the pops", X86, "push %rbx; xor %ebx,%ebx; pop %rbx; here: ret",
	  "r7+8 return=cfa-8" },
	{ "saves by mov", X86,
	  "sub $24,%rsp; mov %r14,8(%rsp); here: mov 8(%rsp),%r14; lea 24(%rsp),%rsp; ret",
	  "r7+32 return=cfa-8 g=cfa-24" },
	{ "alloca", X86, "push %rbp; mov %rsp,%rbp; sub %rdi,%rsp; here: leave; ret",
	  "r6+16 return=cfa-8 fp=cfa-16" },
	{ "alloca with no frame pointer", X86, NAMED "sub %rdi,%rsp; here: add %rdi,%rsp; ret",
	  "none" },
	{ "a loop that pushes", X86, NAMED "here: push %rax; dec %edi; jnz here; ud2", "none" },
	{ "a high byte is not the stack pointer", X86, "mov %al,%ah; sete %ch; here: ret",
	  "r7+8 return=cfa-8" },
	{ "a vector move to the stack pointer", X86, NAMED "vmovq %xmm0,%rsp; here: ret", "none" },
	{ "a return with the wrong stack", X86, "push %rax; here: ret", "none" },
	{ "the middle of a function", X86, "here: call *%rax; pop %rbx; ret", "none" },
	{ "nothing speaks for it", X86, "here: jmp *%rax", "none" },
	{ "a case of a switch", X86, NAMED "push %rbx; jmp *%rax; here: call *%rdx; pop %rbx; ret",
	  "r7+16 return=cfa-8 base=cfa-16" },
	{ "a function after a call that does not return", X86,
	  NAMED "push %rax; call *%rax; push %rbx; here: call *%rdx; pop %rbx; ret",
	  "r7+16 return=cfa-8 base=cfa-16" },
	{ "a block after a call that does not return", X86,
	  NAMED "push %rax; jz 1f; call *%rax; here: ret; 1: call *%rdx; pop %rax; jmp here",
	  "r7+8 return=cfa-8" },
	{ "vfork", X86, NAMED "pop %rdx; syscall; here: push %rdx; ret", "r7+0 return=r1" },
	{ "the child of clone", X86,
	  NAMED "syscall; jnz 1f; xor %ebp,%ebp; pop %rdi; here: call *%r9; hlt; 1: ret", "root" },
	{ "the parent of clone", X86,
	  NAMED "syscall; jnz here; xor %ebp,%ebp; call *%r9; hlt; here: ret",
	  "r7+8 return=cfa-8" },
	{ "either side of clone", X86,
	  NAMED "syscall; here: jnz 1f; xor %ebp,%ebp; call *%r9; hlt; 1: ret",
	  "r7+8 or-root return=cfa-8" },
	{ "an arm64 leaf", ARM64, "sub sp,sp,#48; here: add sp,sp,#48; ret", "r31+48" },
	{ "an arm64 frame", ARM64, ENTER "str x19,[sp,#16]; here: blr x1; ldr x19,[sp,#16]" LEAVE,
	  "r31+32 return=cfa-24 fp=cfa-32 base=cfa-16" },
	{ "a linked arm64 frame", ARM64,
	  ENTER "mov x29,sp; sub sp,sp,x0; here: blr x1; mov sp,x29" LEAVE,
	  "r29+32 return=cfa-24 fp=cfa-32" },
	{ "a large arm64 frame", ARM64,
	  "mov x12,#50000; sub sp,sp,x12; str x30,[sp]; here: blr x1; brk #0",
	  "r31+50000 return=base+0" },
	{ "a link register that is not kept", ARM64, NAMED "blr x1; here: brk #0", "none" },
	{ "an arm64 function after a call that does not return", ARM64,
	  NAMED "str x30,[sp,#-16]!; blr x0; " ENTER "here: blr x1" LEAVE,
	  "r31+32 return=cfa-24 fp=cfa-32" },
	{ "the child of arm64's clone", ARM64,
	  NAMED "svc #0; cbz x0,1f; ret; 1: ldp x1,x0,[sp],#16; here: blr x1; svc #0", "root" },
};

TEST_EACH(infers, const struct code_case *c, code_cases)
{
	CLEANUP(sample_file_drop) struct sample_file file;
	sample_file_assemble(&file, c->machine, c->source, "-shared");
	check_rule(&file, symbol_address(&file, "here"), c->wanted);
}

TEST(follows_a_plt_that_has_no_table)
{
	CLEANUP(sample_file_drop) struct sample_file file;
	sample_file_assemble(&file, X86, "call a@plt; call b@plt", "-shared");
	GElf_Shdr plt;
	assert_non_null(image_section(&file.image, ".plt", &plt));
	check_rule(&file, plt.sh_addr, "r7+16 return=cfa-8");
	check_rule(&file, plt.sh_addr + 6, "r7+24 return=cfa-8");
	check_rule(&file, plt.sh_addr + 32, "r7+8 return=cfa-8");
	check_rule(&file, plt.sh_addr + 32 + 11, "r7+16 return=cfa-8");
}

struct score {
	unsigned instructions, covered, functions, wrong_functions;
};

/* Rules that count from different registers are compared by where they find the saved values. */
static bool rules_agree(const struct unwind_rule *ours, const struct unwind_rule *theirs)
{
	if (ours->kind != RULE_OFFSET ||
	    (ours->cfa_register == theirs->cfa_register && ours->cfa_offset != theirs->cfa_offset))
		return false;
	for (size_t slot = 0; slot < NR_SAVED_SLOTS; slot++)
		if ((ours->saved[slot] & SAVED_HOW_MASK) == SAVED_AT_CFA &&
		    (theirs->saved[slot] & SAVED_HOW_MASK) == SAVED_AT_CFA &&
		    ours->saved[slot] != theirs->saved[slot])
			return false;
	return true;
}

static void score_function(const struct builder *builder, struct function_extent function,
			   const struct layer *tables, const struct layer *inferred,
			   struct score *score)
{
	bool is_wrong = false;
	struct cursor code = cursor_over(builder->image.bytes, function.offset + function.size);
	for (cursor_seek(&code, function.offset); cursor_left(&code);) {
		struct unwind_rule theirs = layer_find(builder, tables, code.at);
		struct unwind_rule ours = layer_find(builder, inferred, code.at);
		struct instruction instruction = decode(code, builder->is_arm64);
		cursor_take(&code, instruction.size);
		if (theirs.kind != RULE_OFFSET || instruction.flow == FLOW_PADDING)
			continue;
		score->instructions++;
		score->covered += ours.kind != RULE_NONE;
		is_wrong |= ours.kind != RULE_NONE && !rules_agree(&ours, &theirs);
	}
	score->functions++;
	score->wrong_functions += is_wrong;
}

static struct score score_file(const struct sample_file *file)
{
	CLEANUP(unwind_table_drop) struct unwind_table table = { 0 };
	CLEANUP(builder_drop) struct builder builder;
	CLEANUP(layer_drop) struct layer tables = { 0 }, nothing = { 0 }, inferred = { 0 };
	assert_true(builder_init(&builder, file->image.elf, &table));
	cfi_read_eh_frame(&builder, &tables);
	size_t nr_functions = table.functions.len;
	infer_rules(&builder, &nothing, &inferred);
	struct score score = { 0 };
	for (size_t i = 0; i < nr_functions; i++)
		score_function(&builder, table.functions.items[i], &tables, &inferred, &score);
	print_message("%u of %u instructions have a rule; %u of %u functions differ\n",
		      score.covered, score.instructions, score.wrong_functions, score.functions);
	return score;
}

/* Exception handlers are reached by no path, and some hand-written tables are wrong themselves. */
static const struct library_case {
	const char *name;
	unsigned least_percent, most_wrong;
} libraries[] = { { "libc.so.6", 97, 8 }, { "libstdc++.so.6", 88, 8 }, { "libelf.so.1", 97, 0 } };

TEST_EACH(agrees_with_the_tables_of, const struct library_case *c, libraries)
{
	CLEANUP(sample_file_drop) struct sample_file file;
	sample_file_of_library(c->name, &file);
	struct score score = score_file(&file);
	assert_true(score.instructions > 10000);
	assert_in_range(100ULL * score.covered / score.instructions, c->least_percent, 100);
	assert_in_range(score.wrong_functions, 0, c->most_wrong);
}

static const struct decoder_case {
	const char *name;
} decoder_cases[] = { { "libc.so.6" }, { "libm.so.6" } };

/* The C library has code for every vector extension, and the mathematics library has x87's. */
TEST_EACH(finds_the_instructions_that_objdump_finds_in, const struct decoder_case *c, decoder_cases)
{
	CLEANUP(sample_file_drop) struct sample_file file;
	sample_file_of_library(c->name, &file);
	CLEANUP(memory_drop)
	char *listing = output_of(
		"objdump -dz -j .text --no-show-raw-insn out | sed -n 's/^ *\\([0-9a-f]*\\):.*/\\1/p'");
	bool is_arm64 = file.image.header.e_machine == EM_AARCH64;
	unsigned count = 0;
	char *rest = listing;
	uint64_t address = strtoull(rest, &rest, 16);
	for (uint64_t next = 0; (next = strtoull(rest, &rest, 16)); address = next, count++) {
		struct cursor code = image_at(&file.image, address);
		/* objdump joins `wait` to the x87 instruction after it. */
		bool is_wait = !is_arm64 && code.data[0] == 0x9b;
		if (!is_wait && decode(code, is_arm64).size != next - address)
			fail_msg("the size differs at %#lx", address);
	}
	assert_true(count > 50000);
}

static const struct machine_case {
	const char *name, *function;
} machines[] = {
	{ X86,
	  "push %rbp; mov %rsp,%rbp; push %rbx; 1: call f; jz 1b; call *%rax; jc f; leave; ret" },
	{ ARM64, ENTER "mov x29,sp; 1: bl f; cbz x0,1b; blr x1; tbz x0,#1,f" LEAVE },
};

TEST_EACH(survives_damaged_code, const struct machine_case *c, machines)
{
	CLEANUP(memory_drop)
	char *source = must_format(NAMED "ret; .rept 100; %s; .endr", c->function);
	CLEANUP(sample_file_drop) struct sample_file file;
	sample_file_assemble(&file, c->name, source, "-shared");
	check_survives_damage(&file, ".text", 400);
}
