/* What the tests of unwind tables share. */
#pragma once
#include "base/buffer.h"
#include "base/cleanup.h"
#include "binary/unwind/image.h"
#include "binary/unwind/table.h"

/* A private copy of a file, whose bytes a test may change before it parses them again. */
struct sample_file {
	struct buffer bytes;
	struct image image;
	struct unwind_table table;
};

/* "libLLVM", or the file name of a library that the C compiler can find. */
void sample_file_of_library(const char *name, struct sample_file *ret);
/* Runs a shell command in the test's scratch folder, and opens the file `out` that it makes. */
PRINTF_LIKE(2) void sample_file_build(struct sample_file *ret, const char *format, ...);
/* Links assembly for "x86_64" or "aarch64". Statements end at semicolons. */
void sample_file_assemble(struct sample_file *ret, const char *machine, const char *source,
			  const char *flags);
void sample_file_drop(struct sample_file *file);
void sample_file_remove_section_headers(struct sample_file *file);

/* The output of a shell command that ran in the test's scratch folder and succeeded. */
PRINTF_LIKE(1) char *output_of(const char *format, ...);

/* Fails the test if there is no such symbol. */
uint64_t symbol_address(const struct sample_file *file, const char *name);
struct unwind_rule rule_at_address(const struct sample_file *file, uint64_t address);
/* @wanted reads like "r7+16 return=cfa-8 fp=cfa-16", "root" or "none". */
void check_rule(const struct sample_file *file, uint64_t address, const char *wanted);

/* Changes a few bytes of a section, again and again. Each table must be as table.h says. */
void check_survives_damage(struct sample_file *file, const char *section, unsigned rounds);
/*
 * Compares rules with what libdw makes of the file's .eh_frame or .debug_frame, at random
 * addresses. Returns at how many libdw had an answer. Without @with_registers only the CFA is
 * compared.
 */
unsigned check_against_libdw(const struct sample_file *file, unsigned count, bool with_registers);
