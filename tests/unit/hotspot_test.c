#include "runtime/hotspot/hotspot.h"

#include "base/cleanup.h"
#include "check.h"

static const struct name_case {
	const char *name, *class, *method, *source, *function, *file;
} name_cases[] = {
	{ "nested class", "java/util/HashMap$Node", "<init>", "HashMap.java",
	  "java.util.HashMap$Node.<init>", "java/util/HashMap.java" },
	{ "no package", "Main", "main", "Main.kt", "Main.main", "Main.kt" },
	{ "no source file", "a/B", "c", "", "a.B.c", "" },
	{ "a source file with a path", "a/B", "c", "/views/b.jsp", "a.B.c", "/views/b.jsp" },
	{ "a lambda of Java 11", "a/B$$Lambda$14", "run", "", "a.B$$Lambda.run", "" },
	{ "a lambda of Java 17", "a/B$$Lambda$14+0x00007f01c0", "run", "", "a.B$$Lambda.run", "" },
	{ "a lambda of Java 21", "a/B$$Lambda+0x00007f01c0", "run", "", "a.B$$Lambda.run", "" },
	{ "a class that only looks like one", "B$$Lambda$1x", "run", "", "B$$Lambda$1x.run", "" },
	{ "surrogates", "B", "\xed\xa0\xb5\xed\xb1\xa5", "", "B.\xf0\x9d\x91\xa5", "" },
};

TEST_EACH(names, const struct name_case *c, name_cases)
{
	CLEANUP(buffer_drop) struct buffer function = { 0 };
	CLEANUP(buffer_drop) struct buffer file = { 0 };
	hotspot_function_name(&function, c->class, c->method);
	hotspot_file_name(&file, c->class, c->source);
	assert_string_equal(function.data, c->function);
	assert_string_equal(file.data, c->file);
}

static const struct number_case {
	const char *name, *bytes;
	size_t len;
	bool skips_zero_byte;
	uint32_t value;
} number_cases[] = {
	{ "the largest of one byte", "\xbf", 1, false, 191 },
	{ "the smallest of two", "\xc0\x00", 2, false, 192 },
	{ "zero, with no NUL", "\x01", 1, true, 0 },
	{ "the largest of two, with no NUL", "\xff\xbf", 2, true, 0x307e },
	{ "the largest of four, with no NUL", "\xff\xff\xff\xbf", 4, true, 0x308207e },
};

TEST_EACH(numbers, const struct number_case *c, number_cases)
{
	struct cursor bytes = cursor_over(c->bytes, c->len);
	struct hotspot state = { .skips_zero_byte = c->skips_zero_byte };
	assert_int_equal(hotspot_number(&state, &bytes), c->value);
	assert_false(bytes.failed || cursor_left(&bytes));
}
