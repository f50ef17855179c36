#include "labels/pattern_syntax.h"

#include <ctype.h>
#include <stdbool.h>
#include <string.h>

#include "base/text.h"

#define DIGITS "0123456789"

struct translation {
	const char *at;
	struct buffer *out;
	const char *refusal;
	int depth;
};

static void copy(struct translation *t, size_t len)
{
	buffer_append(t->out, t->at, len);
	t->at += len;
}

static void substitute(struct translation *t, size_t len, const char *text)
{
	buffer_append_text(t->out, text);
	t->at += len;
}

static bool is_one_of(char c, const char *set)
{
	return c && strchr(set, c);
}

static void copy_quoted(struct translation *t)
{
	const char *end = strstr(t->at, "\\E");
	copy(t, end ? (size_t)(end - t->at) : strlen(t->at));
	substitute(t, end ? 2 : 0, "\\E");
}

/* RE2 lets an assertion be repeated, as in ^*; PCRE2 only a group. */
static void copy_assertion(struct translation *t, int len)
{
	buffer_format(t->out, "(?:%.*s)", len, t->at);
	t->at += len;
}

static void translate_escape(struct translation *t, bool in_class)
{
	char c = t->at[1];
	const char *close = c && t->at[2] == '{' ? strchr(t->at, '}') : NULL;
	bool is_octal = c == '0' || (is_one_of(c, "1234567") && is_one_of(t->at[2], "01234567"));
	if (!c)
		t->refusal = "it ends in a backslash; write \\\\ for one";
	else if (c == 'Q' && !in_class)
		copy_quoted(t);
	else if (c == 'v')
		substitute(t, 2, "\\x0b");
	else if (c == 's') /* Without the vertical tab that PCRE2 includes. */
		substitute(t, 2, in_class ? "\\t\\n\\f\\r\\x20" : "[\\t\\n\\f\\r ]");
	else if (c == 'S')
		substitute(t, 2,
			   in_class ? "\\x00-\\x08\\x0b\\x0e-\\x1f\\x21-\\x{10ffff}"
				    : "[^\\t\\n\\f\\r ]");
	else if (is_one_of(c, "pPx"))
		copy(t, close ? (size_t)(close + 1 - t->at) : strnlen(t->at, c == 'x' ? 4 : 3));
	else if (!in_class && is_one_of(c, "AbBz"))
		copy_assertion(t, 2);
	else if (is_octal || !isalnum((unsigned char)c) || is_one_of(c, "afnrtdDwW"))
		copy(t, 2);
	else if (isdigit((unsigned char)c))
		t->refusal = "RE2 has no backreferences; spell the text out";
	else
		t->refusal = "RE2 has no such escape; write \\\\ for a backslash";
}

static void translate_class(struct translation *t)
{
	copy(t, t->at[1] == '^' ? 2 : 1);
	for (bool first = true; *t->at && !t->refusal && (first || *t->at != ']'); first = false) {
		const char *named_end = text_starts_with(t->at, "[:") ? strstr(t->at, ":]") : NULL;
		bool is_set = named_end || (*t->at == '\\' && is_one_of(t->at[1], "dDsSwWpP"));
		if (named_end)
			copy(t, named_end + 2 - t->at);
		else if (*t->at == '\\')
			translate_escape(t, true);
		else if (is_one_of(*t->at, "[.=:")) /* PCRE2 would see POSIX's brackets. */
			buffer_format(t->out, "\\%c", *t->at++);
		else
			copy(t, 1);
		/* In RE2 a hyphen after a set, as in [\w-.], stands for itself. */
		if (is_set && *t->at == '-')
			substitute(t, 1, "\\-");
	}
	if (*t->at)
		copy(t, 1);
	else if (!t->refusal)
		t->refusal = "a [ is not closed; add ], or write \\[ for the character";
}

static void translate_group(struct translation *t)
{
	const char *rest = t->at + 1;
	t->depth++;
	if (*rest != '?') {
		if (*rest == '*')
			t->refusal = "a * has nothing to repeat; write .* for any text";
		copy(t, 1);
		return;
	}
	rest++;
	bool is_named = text_starts_with(rest, "P<") || (*rest == '<' && !is_one_of(rest[1], "=!"));
	if (!is_named && !is_one_of(rest[strspn(rest, "imsU-")], ":)"))
		t->refusal = "RE2 has no lookaround, nor any group but (...), (?:...), (?i) and "
			     "(?P<name>...); to exclude something, use !~ or a drop rule";
	copy(t, 2);
}

/* The length of the *, +, ? or {n,m} at @text; 0 if there is none. */
static size_t repeat_length(const char *text)
{
	if (is_one_of(*text, "*+?"))
		return 1;
	if (*text != '{' || !isdigit((unsigned char)text[1]))
		return 0;
	size_t len = 1 + strspn(text + 1, DIGITS);
	if (text[len] == ',')
		len += 1 + strspn(text + len + 1, DIGITS);
	return text[len] == '}' ? len + 1 : 0;
}

static void translate_repeat(struct translation *t, size_t len)
{
	if (!t->out->len)
		t->refusal = "a repeat has nothing before it; write .* for any text";
	copy(t, len + (t->at[len] == '?'));
	if (repeat_length(t->at))
		t->refusal = "one repeat follows another; remove one";
}

const char *pattern_translate(const char *text, struct buffer *out)
{
	struct translation t = { .at = text, .out = out };
	buffer_append_text(out, "");
	while (*t.at && !t.refusal) {
		size_t repeat = repeat_length(t.at);
		if (repeat)
			translate_repeat(&t, repeat);
		else if (*t.at == '\\')
			translate_escape(&t, false);
		else if (*t.at == '[')
			translate_class(&t);
		else if (*t.at == '(')
			translate_group(&t);
		else if (is_one_of(*t.at, "^$"))
			copy_assertion(&t, 1);
		else if (*t.at == '{') /* Newer versions of PCRE2 take {,3} for a repeat. */
			substitute(&t, 1, "\\{");
		else if (*t.at == ')' && --t.depth < 0)
			t.refusal = "a ) closes nothing; write \\) for the character";
		else
			copy(&t, 1);
	}
	if (!t.refusal && t.depth)
		return "a ( is not closed; add ), or write \\( for the character";
	return t.refusal;
}
