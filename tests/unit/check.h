/* A thin layer over cmocka: tests register themselves, and a table's failure names its row. */
#pragma once
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "base/macros.h"

void check_register(const char *name, const char *row, CMUnitTestFunction run, const void *state);

/* A folder that is removed after the running test. */
const char *check_scratch_dir(void);

/* The next number of a seeded sequence, for property tests. */
uint64_t check_random(uint64_t *state);

#define TEST(name)                                                     \
	static void name(void **state);                                \
	__attribute__((constructor)) static void register_##name(void) \
	{                                                              \
		check_register(#name, NULL, name, NULL);               \
	}                                                              \
	static void name(void **state)

/* One test for each row of @rows, an array of structs that have a `name`. */
#define TEST_EACH(test, parameter, rows)                                               \
	static void test(parameter);                                                   \
	static void run_##test(void **state)                                           \
	{                                                                              \
		test(*state);                                                          \
	}                                                                              \
	__attribute__((constructor)) static void register_##test(void)                 \
	{                                                                              \
		for (size_t i = 0; i < ARRAY_LEN(rows); i++)                           \
			check_register(#test, (rows)[i].name, run_##test, &(rows)[i]); \
	}                                                                              \
	static void test(parameter)
