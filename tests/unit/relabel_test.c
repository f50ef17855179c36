#include "labels/relabel.h"

#include <string.h>

#include "check.h"

#define FROM(...) .source_labels = ((const char *const[]){ __VA_ARGS__, NULL })
#define UNCHANGED "a=foo b=Bär slow=" SLOW_VALUE
#define SLOW_VALUE "aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa!"
#define SLOW_REGEX "(a+)+(b|c)"
#define MAX_RULES 3

static struct relabel_rules *rules_from(const struct relabel_config *configs)
{
	struct relabel_rules *rules = NULL;
	CLEANUP(buffer_drop) struct buffer problem = { 0 };
	for (size_t i = 0; i < MAX_RULES && (configs[i].action || configs[i].target_label); i++)
		if (relabel_rules_add(&rules, &configs[i], &problem))
			fail_msg("%s", problem.data);
	return rules;
}

static const struct outcome {
	const char *name;
	struct relabel_config rules[MAX_RULES];
	const char *labels; /* NULL if dropped. */
} outcomes[] = {
	{ "defaults join and copy",
	  { { FROM("a", "none", "b"), .target_label = "t" } },
	  UNCHANGED " t=foo;;Bär" },
	{ "a constant", { { .target_label = "t", .replacement = "x" } }, UNCHANGED " t=x" },
	{ "references",
	  { { FROM("a"), .regex = "(?P<first>.)(x)?(.*?)", .target_label = "t",
	      .replacement = "$first|${1}x|$1x|$2|$3|$0|$9|$01|$$1|${1|$" } },
	  UNCHANGED " t=f|fx|||oo|foo|||$1|${1|$" },
	{ "a name that two groups share",
	  { { FROM("a"), .regex = "(?P<n>x)|(?P<n>f).*", .target_label = "t",
	      .replacement = "$n" } },
	  UNCHANGED " t=f" },
	{ "a computed name", { { FROM("a"), .target_label = "x_${1}" } }, UNCHANGED " x_foo=foo" },
	{ "an empty name sets nothing", { { FROM("a"), .target_label = "$2" } }, UNCHANGED },
	{ "no match changes nothing",
	  { { FROM("a"), .regex = "fo", .target_label = "b" } },
	  UNCHANGED },
	{ "an empty value removes", { { .target_label = "slow" } }, "a=foo b=Bär" },
	{ "keep", { { "keep", FROM("a"), .regex = "f.*" } }, UNCHANGED },
	{ "keep drops the rest", { { "keep", FROM("a"), .regex = "f" } }, NULL },
	{ "drop, in any case", { { "Drop", FROM("a", "b"), "", "fooBär" } }, NULL },
	{ "drop keeps the rest", { { "drop", FROM("a"), .regex = "" } }, UNCHANGED },
	{ "keepequal", { { "keepequal", FROM("a"), .target_label = "a" } }, UNCHANGED },
	{ "keepequal drops", { { "keepequal", FROM("a"), .target_label = "b" } }, NULL },
	{ "dropequal", { { "dropequal", FROM("x"), .target_label = "y" } }, NULL },
	{ "dropequal keeps", { { "dropequal", FROM("a"), .target_label = "b" } }, UNCHANGED },
	/* The MD5 of "foo" ends in edef654fccc4a4d8. */
	{ "hashmod",
	  { { "hashmod", FROM("a"), .target_label = "t", .modulus = 1000 } },
	  UNCHANGED " t=696" },
	{ "labelmap reads the labels as they were",
	  { { "labelmap", .regex = "(a|b|xa)", .replacement = "x$1" } },
	  UNCHANGED " xa=foo xb=Bär" },
	{ "labeldrop", { { "labeldrop", .regex = "a|s.*" } }, "b=Bär" },
	{ "labelkeep", { { "labelkeep", .regex = "a|s" } }, "a=foo" },
	{ "lowercase", { { "lowercase", FROM("b"), .target_label = "t" } }, UNCHANGED " t=bär" },
	{ "uppercase", { { "uppercase", FROM("b"), .target_label = "t" } }, UNCHANGED " t=BÄR" },
	{ "later rules see earlier ones",
	  { { FROM("a"), .target_label = "t" }, { "drop", FROM("t"), .regex = "foo" } },
	  NULL },
	{ "an undecided keep", { { "keep", FROM("slow"), .regex = SLOW_REGEX } }, NULL },
	{ "an undecided drop", { { "drop", FROM("slow"), .regex = SLOW_REGEX } }, NULL },
	{ "an undecided replace",
	  { { FROM("slow"), .regex = SLOW_REGEX, .target_label = "t" } },
	  NULL },
};

TEST_EACH(applies, const struct outcome *c, outcomes)
{
	CLEANUP(relabel_rules_drop) struct relabel_rules *rules = rules_from(c->rules);
	CLEANUP(label_list_drop) struct label_list labels = { 0 };
	label_list_set(&labels, "a", "foo");
	label_list_set(&labels, "b", "Bär");
	label_list_set(&labels, "slow", SLOW_VALUE);
	assert_int_equal(relabel_apply(rules, &labels), c->labels != NULL);
	CLEANUP(buffer_drop) struct buffer text = { 0 };
	VEC_EACH(pair, &labels)
		buffer_format(&text, "%s%s=%s", text.len ? " " : "", pair->name, pair->value);
	if (c->labels)
		assert_string_equal(text.data, c->labels);
}

TEST(growth_ends_at_a_limit)
{
	const struct relabel_config doublings[] = {
		{ FROM("a", "a"), .target_label = "a" },
		{ "labelmap", .replacement = "${1}_$1" },
	};
	for (size_t i = 0; i < ARRAY_LEN(doublings); i++) {
		CLEANUP(relabel_rules_drop) struct relabel_rules *rules = NULL;
		for (int round = 0; round < 64; round++)
			assert_int_equal(relabel_rules_add(&rules, &doublings[i], NULL), 0);
		CLEANUP(label_list_drop) struct label_list labels = { 0 };
		label_list_set(&labels, "a", "x");
		assert_false(relabel_apply(rules, &labels));
	}
}

static const struct refusal {
	const char *name;
	struct relabel_config rule;
	const char *says;
} refusals[] = {
	{ "unknown action", { "remove" }, "action: \"remove\" is not known" },
	{ "no target", { FROM("a") }, "target_label: the action replace needs one" },
	{ "no modulus", { "hashmod", .target_label = "t" }, "modulus: the action hashmod needs" },
	{ "a pattern for keepequal",
	  { "keepequal", .regex = "(.*)", .target_label = "t" },
	  "regex: the action keepequal takes none" },
	{ "sources for labeldrop", { "labeldrop", FROM("a") }, "source_labels: the action" },
	{ "a replacement for lowercase",
	  { "lowercase", .target_label = "t", .replacement = "x" },
	  "replacement: the action" },
	{ "labelmap to nothing", { "labelmap", .replacement = "" }, "replacement: a label's name" },
	{ "bad pattern", { "keep", .regex = "(" }, "regex: the regular expression \"(\"" },
};

TEST_EACH(refuses, const struct refusal *c, refusals)
{
	struct relabel_rules *rules = NULL;
	CLEANUP(buffer_drop) struct buffer problem = { 0 };
	assert_int_equal(relabel_rules_add(&rules, &c->rule, &problem), -EINVAL);
	assert_null(rules);
	if (!strstr(problem.data, c->says))
		fail_msg("%s", problem.data);
}

static const struct dependence {
	const char *name;
	struct relabel_config rules[MAX_RULES];
	bool drop, value; /* Whether labels that start with __m have a say; the value is t's. */
} dependences[] = {
	{ "no rules" },
	{ "other labels", { { "drop", FROM("a") }, { FROM("a"), .target_label = "t" } } },
	{ "direct", { { "keep", FROM("a", "__m_x") } }, true },
	{ "the other side of a comparison", { { "keepequal", .target_label = "__m" } }, true },
	{ "by way of a copy",
	  { { FROM("__m_x"), .target_label = "t" }, { "drop", FROM("t") } },
	  true,
	  true },
	{ "copied too late",
	  { { "drop", FROM("t") }, { "lowercase", FROM("__m_x"), .target_label = "t" } },
	  false,
	  true },
	{ "mapped", { { "labelmap", .regex = "__m_x_(.+)" }, { "drop", FROM("t") } }, true, true },
	{ "mapped elsewhere", { { "labelmap", .regex = "__m_(.+)", .replacement = "x_$1" } } },
	{ "others mapped", { { "labelmap", .regex = "__n_(.+)" }, { "drop", FROM("t") } } },
};

TEST_EACH(follows_labels, const struct dependence *c, dependences)
{
	CLEANUP(relabel_rules_drop) struct relabel_rules *rules = rules_from(c->rules);
	assert_int_equal(relabel_drop_depends_on(rules, "__m"), c->drop);
	assert_int_equal(relabel_value_depends_on(rules, "t", "__m"), c->value);
	assert_true(relabel_value_depends_on(rules, "__m_x", "__m"));
}
