#include "check.h"
#include "unwind_check.h"

#define X86 "x86_64"
#define ARM64 "aarch64"
#define FUNCTION(body) ".cfi_startproc; " body "; here: nop; ret; .cfi_endproc"

static const struct cfi_case {
	const char *name, *machine, *source, *wanted;
} cfi_cases[] = {
	{ "saved registers", X86,
	  FUNCTION(".cfi_def_cfa 6,16; .cfi_offset 6,-16; .cfi_offset 3,-24; .cfi_offset 14,-32"),
	  "r6+16 return=cfa-8 fp=cfa-16 base=cfa-24 g=cfa-32" },
	{ "a remembered state brings its CFA back", X86,
	  FUNCTION(
		  ".cfi_def_cfa_offset 48; .cfi_remember_state; .cfi_def_cfa_offset 8; ret; .cfi_restore_state"),
	  "r7+48 return=cfa-8" },
	{ "a PLT", X86,
	  FUNCTION(".cfi_escape 15,11, 0x77,8, 0x80,0, 0x3f,0x1a,0x3b,0x2a,0x33,0x24,0x22"),
	  "r7+8 plt=11 return=cfa-8" },
	{ "a realigned stack", X86,
	  FUNCTION(
		  ".cfi_escape 15,3, 0x76,0x78, 6; .cfi_escape 16,6,2, 0x76,0; .cfi_escape 16,3,2, 0x76,0x70"),
	  "[r6-8]+0 return=cfa-8 fp=fp+0 base=fp-16" },
	{ "the end of a realigned frame", X86,
	  FUNCTION(".cfi_escape 16,6,2, 0x76,0; .cfi_def_cfa 10,0; leave"), "r10+0 return=cfa-8" },
	{ "a saved stack pointer", X86, FUNCTION(".cfi_escape 15,5, 0x77,40, 6, 0x23,8"),
	  "[r7+40]+8 return=cfa-8" },
	{ "a saved stack pointer after an array", X86,
	  FUNCTION(".cfi_escape 15,10, 0x77,8, 0x79,0, 0x38,0x1e,0x22, 6, 0x23,8"),
	  "[r7+8+8*r9]+8 return=cfa-8" },
	{ "a register after an expression", X86,
	  FUNCTION(".cfi_escape 15,5, 0x77,40, 6, 0x23,8; nop; .cfi_def_cfa_register 7"),
	  "r7+8 return=cfa-8" },
	{ "vfork", X86, FUNCTION(".cfi_def_cfa_offset 0; .cfi_register 16,5"), "r7+0 return=r5" },
	{ "longjmp", X86,
	  FUNCTION(
		  ".cfi_def_cfa 5,0; .cfi_register 7,8; .cfi_register 6,9; .cfi_register 16,1; .cfi_offset 3,0"),
	  "r8+0 return=r1 fp=r9 base=lost" },
	{ "setcontext", X86, FUNCTION(".cfi_def_cfa 1,0; .cfi_offset 7,160; .cfi_offset 16,168"),
	  "[r1+160]+0 return=base+168" },
	{ "an expression that no rule can say", X86, FUNCTION(".cfi_escape 15,4, 0x77,0, 6, 6"),
	  "unsupported" },
	{ "an unknown instruction", X86, FUNCTION(".cfi_escape 0x3f"), "unsupported" },
	{ "an undefined return address", X86, FUNCTION(".cfi_undefined 16"), "root" },
	{ "a signal frame", X86, FUNCTION(".cfi_signal_frame"), "signal" },
	{ "a function that is only marked as one", X86,
	  FUNCTION(".cfi_signal_frame; .fill 20,1,0x90"), "r7+8 return=cfa-8" },
	{ "debug_frame", X86, ".cfi_sections .debug_frame; " FUNCTION(".cfi_def_cfa_offset 72"),
	  "r7+72 return=cfa-8" },
	{ "an arm64 leaf", ARM64, FUNCTION("nop"), "r31+0" },
	{ "pointer authentication", ARM64,
	  FUNCTION(
		  ".cfi_b_key_frame; .cfi_negate_ra_state; .cfi_def_cfa_offset 32; .cfi_offset 29,-32; .cfi_offset 30,-24"),
	  "r31+32 return=cfa-24 fp=cfa-32" },
	{ "a frame over 32 KB", ARM64,
	  FUNCTION(".cfi_def_cfa_offset 80000; .cfi_offset 29,-80000; .cfi_offset 30,-79992"),
	  "r31+80000 return=base+8 fp=base+0" },
	{ "glibc's lazy binding on arm64", ARM64, FUNCTION(".cfi_rel_offset 30,8"),
	  "r31+16 return=base+8" },
	{ "the landing pad before it", ARM64,
	  ".cfi_startproc; here: hint 34; .cfi_rel_offset 30,8; ret; .cfi_endproc",
	  "r31+16 return=base+8" },
	{ "a first instruction that is no landing pad", ARM64,
	  ".cfi_startproc; here: sub sp,sp,16; .cfi_def_cfa_offset 16; ret; .cfi_endproc",
	  "r31+0" },
	{ "another return column", ARM64, FUNCTION(".cfi_return_column 15"), "r31+0 return=r15" },
};

TEST_EACH(cfi, const struct cfi_case *c, cfi_cases)
{
	CLEANUP(sample_file_drop) struct sample_file file;
	sample_file_assemble(&file, c->machine, c->source, "-shared");
	check_rule(&file, symbol_address(&file, "here"), c->wanted);
}

#define START ".globl _start; _start: "
#define TRAMPOLINE "nop; here: mov $15,%rax; syscall"

static const struct stub_case {
	const char *name, *machine, *source, *flags, *wanted;
} stub_cases[] = {
	{ "an entry point with a table", X86, START FUNCTION("nop"), "", "root" },
	{ "an entry point without one", X86, START "call f; here: hlt; f: ret", "-pie", "root" },
	{ "the function after an entry point", X86, START "call here; here: ret", "",
	  "r7+8 return=cfa-8" },
	{ "a loader", X86, START "mov %rsp,%rdi; call f; here: jmp *%rax; f: ret",
	  "-shared -e _start", "root" },
	{ "an arm64 loader", ARM64, START "mov x0,sp; here: b f; f: ret", "-shared -e _start",
	  "root" },
	{ "a library that names an entry point", X86, START FUNCTION("nop"), "-shared -e _start",
	  "r7+8 return=cfa-8" },
	{ "a trampoline without a table", X86, TRAMPOLINE, "-shared", "signal" },
	{ "an arm64 trampoline", ARM64, "nop; here: mov x8,#139; svc #0", "-shared", "signal" },
	{ "the byte before a trampoline keeps its rule", X86,
	  ".cfi_startproc; here: ret; .cfi_endproc; mov $15,%eax; syscall", "-shared",
	  "r7+8 return=cfa-8 before-stub" },
};

TEST_EACH(stubs, const struct stub_case *c, stub_cases)
{
	CLEANUP(sample_file_drop) struct sample_file file;
	sample_file_assemble(&file, c->machine, c->source, c->flags);
	check_rule(&file, symbol_address(&file, "here"), c->wanted);
}

static const struct library_case {
	const char *name;
} libraries[] = { { "libc.so.6" }, { "libstdc++.so.6" }, { "libcrypto.so.3" }, { "libLLVM" } };

TEST_EACH(agrees_with_libdw, const struct library_case *c, libraries)
{
	CLEANUP(sample_file_drop) struct sample_file file;
	sample_file_of_library(c->name, &file);
	assert_null(file.table.problem);
	assert_in_range(check_against_libdw(&file, 20000, true), 15000, 20000);
}

/* Our own parser, as a program with some size to it. */
#define BUILD_PARSER(flags)                                                                    \
	"cc -O2 -D_GNU_SOURCE -iquote $checkout -iquote $checkout/agent -shared -fPIC -o out " \
	"$checkout/agent/binary/unwind/cfi_records.c " flags
#define ONLY_DEBUG_FRAME "-g -fno-asynchronous-unwind-tables -fno-unwind-tables"

static const struct build_case {
	const char *name, *command;
} debug_frames[] = {
	{ "plain", BUILD_PARSER(ONLY_DEBUG_FRAME) },
	{ "compressed", BUILD_PARSER(ONLY_DEBUG_FRAME " -gz=zlib") },
	{ "with 64-bit lengths", BUILD_PARSER(ONLY_DEBUG_FRAME " -gdwarf64 -fno-dwarf2-cfi-asm") },
};

TEST_EACH(debug_frame_agrees_with_libdw, const struct build_case *c, debug_frames)
{
	CLEANUP(sample_file_drop) struct sample_file file;
	sample_file_build(&file, "%s", c->command);
	assert_null(file.table.problem);
	assert_in_range(check_against_libdw(&file, 2000, true), 1500, 2000);
}

TEST(needs_no_section_headers)
{
	CLEANUP(sample_file_drop) struct sample_file file;
	sample_file_assemble(&file, X86, FUNCTION(".cfi_def_cfa_offset 72"), "-shared");
	uint64_t here = symbol_address(&file, "here");
	sample_file_remove_section_headers(&file);
	check_rule(&file, here, "r7+72 return=cfa-8");
}

TEST(a_function_may_cross_chunks)
{
	CLEANUP(sample_file_drop) struct sample_file file;
	sample_file_assemble(&file, X86, FUNCTION(".cfi_def_cfa_offset 72; .skip 200000,0x90"),
			     "-shared");
	uint64_t here = symbol_address(&file, "here");
	for (uint64_t back = 0; back <= 200000; back += 10000)
		check_rule(&file, here - back, "r7+72 return=cfa-8");
	assert_int_equal(file.table.functions.len, 1);
	assert_int_equal(file.table.functions.items->size, 200002);
}

TEST(other_machines_get_functions_only)
{
	CLEANUP(sample_file_drop) struct sample_file file;
	sample_file_assemble(&file, "i386", FUNCTION("nop"), "-shared");
	assert_int_equal(file.table.cells.len, 0);
	assert_int_equal(file.table.functions.len, 1);
	assert_int_equal(file.table.functions.items->size, 3);
}

static const struct damage_case {
	const char *name, *command, *section;
} damage_cases[] = {
	{ "headers", BUILD_PARSER("") },
	{ "eh_frame", BUILD_PARSER(""), ".eh_frame" },
	{ "eh_frame_hdr", BUILD_PARSER(""), ".eh_frame_hdr" },
	{ "dynamic", BUILD_PARSER(""), ".dynamic" },
	{ "debug_frame", BUILD_PARSER(ONLY_DEBUG_FRAME), ".debug_frame" },
	{ "compressed debug_frame", BUILD_PARSER(ONLY_DEBUG_FRAME " -gz=zlib"), ".debug_frame" },
};

TEST_EACH(survives_damage, const struct damage_case *c, damage_cases)
{
	CLEANUP(sample_file_drop) struct sample_file file;
	sample_file_build(&file, "%s", c->command);
	check_survives_damage(&file, c->section, 300);
}

TEST(damage_is_named_and_costs_one_function)
{
	CLEANUP(sample_file_drop) struct sample_file file;
	sample_file_assemble(&file, X86,
			     ".cfi_startproc; .cfi_escape 0x0b; ret; .cfi_endproc; " FUNCTION(
				     ".cfi_def_cfa_offset 72"),
			     "-shared");
	assert_string_equal(file.table.problem, "a damaged unwind instruction");
	check_rule(&file, symbol_address(&file, "here"), "r7+72 return=cfa-8");
}
