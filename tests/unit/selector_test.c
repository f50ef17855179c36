#include "labels/selector.h"

#include <string.h>

#include "check.h"
#include "labels/pattern.h"

static struct label_list sample_labels(void)
{
	struct label_list labels = { 0 };
	label_list_set(&labels, "pod", "web-1");
	label_list_set(&labels, "unit", "nginx.service");
	label_list_set(&labels, "k8s.app", "a\"b'\\\né😀");
	return labels;
}

static const struct selection {
	const char *name, *text;
	bool matches;
} selections[] = {
	{ "equal", "pod=\"web-1\"", true },
	{ "equal is whole", "pod=\"web\"", false },
	{ "not equal", "pod!=\"web-1\"", false },
	{ "all must hold", "pod=\"web-1\",unit=\"x\"", false },
	{ "braces, spaces and a last comma", " { pod =~ 'web-.*' ,\n unit != `x` , } ", true },
	{ "no conditions", "{}", true },
	{ "absent is empty", "node=\"\"", true },
	{ "absent is not something", "node=~\".+\"", false },
	{ "anchored at the start", "pod=~\"eb-1\"", false },
	{ "anchored at the end", "pod=~\"web|x\"", false },
	{ "negated pattern", "pod!~\"db-.*\"", true },
	{ "raw string", "unit=~`nginx\\.\\w+`", true },
	{ "doubled backslash", "unit=~\"nginx\\\\.service\"", true },
	{ "quoted name and escapes", "\"k8s.app\"=\"a\\\"b'\\\\\\n\\u00e9\\U0001F600\"", true },
	{ "bytes", "'k8s.app'='\\141\"\\x62\\'\\\\\\n\\xc3\\xa9😀'", true },
};

TEST_EACH(selects, const struct selection *c, selections)
{
	CLEANUP(label_list_drop) struct label_list labels = sample_labels();
	CLEANUP(buffer_drop) struct buffer problem = { 0 };
	CLEANUP(selector_drop) struct selector *selector = NULL;
	assert_int_equal(selector_parse(c->text, &selector, &problem), 0);
	assert_int_equal(selector_matches(selector, &labels), c->matches);
}

static const struct refusal {
	const char *name, *text, *says;
} refusals[] = {
	{ "empty", " ", "the selector is empty" },
	{ "the shell ate the quotes", "unit=nginx.service,a=b", "'unit=\"nginx.service\"'" },
	{ "only a name", "nginx", "at the end: =, !=, =~ or !~ must follow" },
	{ "two signs", "a==\"b\"", "one = is enough" },
	{ "open quote", "é=\"b", "at character 1" },
	{ "places count characters", "a=\"é\",b=\"c", "at character 9 (\"c): the quote is not" },
	{ "no comma", "a=\"b\" c=\"d\"", "at character 7 (c=\"d\"): a comma" },
	{ "two commas", "a=\"b\",,", "a label's name must come here" },
	{ "open brace", "{a=\"b\"", "add }" },
	{ "stray brace", "a=\"b\"}", "remove the rest" },
	{ "single backslash", "a=~\"\\d\"", "double the backslash" },
	{ "short escape", "a=\"\\u12\"", "lacks digits" },
	{ "NUL", "a=\"\\x00\"", "no label can hold" },
	{ "shell pattern", "a=~\"*web\"", "write .* for any text" },
	{ "lookahead", "a=~\"(?!x).*\"", "no lookaround" },
	{ "backreference", "a=~`(a)\\1`", "no backreferences" },
	{ "possessive", "a=~`a*+`", "one repeat follows another" },
	{ "way out of the anchors", "a=~`a)|(b`", "closes nothing" },
	{ "open class", "a=~`[a`", "a [ is not closed" },
	{ "backwards range", "a=~`[z-a]`", "range out of order" },
};

TEST_EACH(refuses, const struct refusal *c, refusals)
{
	CLEANUP(buffer_drop) struct buffer problem = { 0 };
	struct selector *selector = NULL;
	assert_int_equal(selector_parse(c->text, &selector, &problem), -EINVAL);
	if (!strstr(problem.data, c->says))
		fail_msg("%s", problem.data);
}

static const struct match {
	const char *name, *pattern, *subject;
	enum pattern_verdict verdict;
} matches[] = {
	{ "a hyphen after a set", "[\\w-.]+", "a-b.c", PATTERN_YES },
	{ "a hyphen after a named set", "[[:digit:]-x]+", "1-x", PATTERN_YES },
	{ "a bracket first in a class", "[]a]+", "]a", PATTERN_YES },
	{ "dots at both ends of a class", "[.a.]+", "a.", PATTERN_YES },
	{ "case", "(?i)ÉCOLE", "école", PATTERN_YES },
	{ "a dot is a character", ".", "é", PATTERN_YES },
	{ "a dot takes a newline", "a.b", "a\nb", PATTERN_YES },
	{ "a dot takes a stray byte", "a.b",
	  "a\xff"
	  "b",
	  PATTERN_YES },
	{ "a last newline is text", "a$", "a\n", PATTERN_NO },
	{ "\\w is ASCII", "\\w", "é", PATTERN_NO },
	{ "\\s has no vertical tab", "[\\s]", "\v", PATTERN_NO },
	{ "scripts", "\\p{Greek}+\\pL", "αβz", PATTERN_YES },
	{ "an open quotation", "\\Qa.(", "a.(", PATTERN_YES },
	{ "braces that repeat nothing", "a{,2}", "a{,2}", PATTERN_YES },
	{ "a repeated anchor", "^*a$?", "a", PATTERN_YES },
	{ "a later branch reaches the end", "a|ab", "ab", PATTERN_YES },
	{ "too much work", "(a+)+(b|c)", "aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa!",
	  PATTERN_UNDECIDED },
};

TEST_EACH(patterns_read_as_in_re2, const struct match *c, matches)
{
	CLEANUP(buffer_drop) struct buffer problem = { 0 };
	CLEANUP(pattern_drop) struct pattern *pattern = NULL;
	assert_int_equal(pattern_compile(c->pattern, &pattern, &problem), 0);
	assert_int_equal(pattern_match(pattern, c->subject), c->verdict);
}

TEST(too_much_work_matches_neither_way)
{
	CLEANUP(label_list_drop) struct label_list labels = { 0 };
	label_list_set(&labels, "a", "aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa!");
	const char *const texts[] = { "a=~'(a+)+(b|c)'", "a!~'(a+)+(b|c)'" };
	for (size_t i = 0; i < ARRAY_LEN(texts); i++) {
		CLEANUP(selector_drop) struct selector *selector = NULL;
		assert_int_equal(selector_parse(texts[i], &selector, NULL), 0);
		assert_false(selector_matches(selector, &labels));
	}
}

TEST(tells_what_it_reads)
{
	CLEANUP(selector_drop) struct selector *selector = NULL;
	assert_int_equal(selector_parse("unit='a',pod_x='b'", &selector, NULL), 0);
	assert_string_equal(selector_label(selector, 0), "unit");
	assert_string_equal(selector_label(selector, 1), "pod_x");
	assert_null(selector_label(selector, 2));
	assert_null(selector_label(NULL, 0));
}
