#include "labels/selector.h"

#include <ctype.h>
#include <stdint.h>
#include <string.h>

#include "base/text.h"
#include "labels/pattern.h"

#define MAX_SELECTOR_BYTES (64 * KIB)
#define MAX_MATCHERS 256
#define SPACES " \t\r\n"
#define QUOTES "\"'`"
#define EXAMPLE "service_name=\"api\""

struct matcher {
	struct buffer name, value;
	struct pattern *pattern; /* NULL to compare with the value. */
	bool negated;
};

struct selector {
	VEC(struct matcher) matchers;
};

struct parser {
	const char *text, *at;
	struct buffer *problem;
};

/* Starts the problem with the place, and returns it for the cause to be appended. */
static struct buffer *point_at(const struct parser *parser, const char *place)
{
	size_t column = 1;
	for (const char *c = parser->text; c < place; c++)
		column += (*c & 0xc0) != 0x80;
	char rest[32];
	if (*place)
		buffer_format(parser->problem, "at character %zu (%s%s): ", column,
			      text_printable(rest, sizeof(rest), place),
			      strlen(place) >= sizeof(rest) ? "..." : "");
	else
		buffer_append_text(parser->problem, "at the end: ");
	return parser->problem;
}

static int refuse(const struct parser *parser, const char *cause)
{
	buffer_append_text(point_at(parser, parser->at), cause);
	return -EINVAL;
}

static bool take(struct parser *parser, const char *token)
{
	parser->at += strspn(parser->at, SPACES);
	bool found = text_starts_with(parser->at, token);
	parser->at += found ? strlen(token) : 0;
	parser->at += strspn(parser->at, SPACES);
	return found;
}

static bool at_quote(const struct parser *parser)
{
	return *parser->at && strchr(QUOTES, *parser->at);
}

static void append_character(struct buffer *out, uint32_t code)
{
	int tail = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
	buffer_format(out, "%c", (tail ? 0xff80 >> tail & 0xff : 0) | code >> 6 * tail);
	while (tail--)
		buffer_format(out, "%c", 0x80 | (code >> 6 * tail & 0x3f));
}

/* \123, \x53, \u0053 or \U00000053 */
static int parse_numeric_escape(struct parser *parser, struct buffer *out)
{
	char kind = parser->at[1], digits[9] = "";
	bool is_octal = isdigit((unsigned char)kind), is_byte = is_octal || kind == 'x';
	size_t len = is_octal ? 3 : kind == 'x' ? 2 : kind == 'u' ? 4 : 8;
	const char *start = parser->at + (is_octal ? 1 : 2);
	if (strspn(start, is_octal ? "01234567" : "0123456789abcdefABCDEF") < len)
		return refuse(parser, "this escape lacks digits; write \\\\ for a backslash");
	unsigned long code = strtoul(memcpy(digits, start, len), NULL, is_octal ? 8 : 16);
	if (!code || code > (is_byte ? 0xff : 0x10ffff) || (code >= 0xd800 && code <= 0xdfff))
		return refuse(parser, "no label can hold this character; remove it");
	if (is_byte)
		buffer_format(out, "%c", (int)code);
	else
		append_character(out, code);
	parser->at = start + len;
	return 0;
}

static int parse_escape(struct parser *parser, char quote, struct buffer *out)
{
	static const char letters[] = "abfnrtv\\", meanings[] = "\a\b\f\n\r\t\v\\";
	char kind = parser->at[1];
	if (kind && strchr("01234567xuU", kind))
		return parse_numeric_escape(parser, out);
	const char *letter = kind ? strchr(letters, kind) : NULL;
	if (!letter && kind != quote)
		return refuse(parser, "this escape is not known; double the backslash, or put the "
				      "value in `backquotes`");
	buffer_append(out, letter ? &meanings[letter - letters] : &quote, 1);
	parser->at += 2;
	return 0;
}

static int parse_string(struct parser *parser, struct buffer *out)
{
	const char *start = parser->at++;
	buffer_append_text(out, "");
	while (*parser->at != *start) {
		if (!*parser->at || (*parser->at == '\n' && *start != '`')) {
			buffer_format(point_at(parser, start), "the quote is not closed; add %c",
				      *start);
			return -EINVAL;
		}
		if (*parser->at != '\\' || *start == '`')
			buffer_append(out, parser->at++, 1);
		else if (parse_escape(parser, *start, out))
			return -EINVAL;
	}
	parser->at++;
	return 0;
}

static int parse_name(struct parser *parser, struct buffer *out)
{
	if (at_quote(parser)) {
		int err = parse_string(parser, out);
		return err || out->len ? err : refuse(parser, "the name is empty; name a label");
	}
	size_t len = 0;
	while (isalnum((unsigned char)parser->at[len]) || parser->at[len] == '_')
		len++;
	if (!len || isdigit((unsigned char)*parser->at))
		return refuse(parser, "a label's name must come here, as in " EXAMPLE);
	buffer_append(out, parser->at, len);
	parser->at += len;
	return 0;
}

static int refuse_bare_value(const struct parser *parser, const char *name, const char *operator)
{
	if (*parser->at == '=')
		return refuse(parser, "one = is enough, as in " EXAMPLE);
	int len = (int)MIN(strcspn(parser->at, ",}"), 100U);
	buffer_format(point_at(parser, parser->at),
		      "the value needs quotes; if the shell took them away, put single quotes "
		      "around the whole selector: '%s%s\"%.*s\"'",
		      name, operator, len, parser->at);
	return -EINVAL;
}

static int parse_matcher(struct parser *parser, struct matcher *matcher)
{
	static const char *const operators[] = { "=~", "!~", "!=", "=", NULL };
	if (parse_name(parser, &matcher->name))
		return -EINVAL;
	const char *const *sign = operators;
	while (*sign && !take(parser, *sign))
		sign++;
	if (!*sign && (*parser->at == '.' || *parser->at == '-'))
		return refuse(parser, "a label's name has _ in its place, as in http_route");
	if (!*sign)
		return refuse(parser, "=, !=, =~ or !~ must follow a label's name, as in " EXAMPLE);
	matcher->negated = **sign == '!';
	if (!at_quote(parser))
		return refuse_bare_value(parser, matcher->name.data, *sign);
	const char *value_start = parser->at;
	if (parse_string(parser, &matcher->value))
		return -EINVAL;
	CLEANUP(buffer_drop) struct buffer cause = { 0 };
	if ((*sign)[1] != '~' || !pattern_compile(matcher->value.data, &matcher->pattern, &cause))
		return 0;
	buffer_append_text(point_at(parser, value_start), cause.data);
	return -EINVAL;
}

static int parse_matchers(struct parser *parser, struct selector *selector)
{
	bool braced = take(parser, "{");
	if (!braced && !*parser->at)
		return refuse(parser, "the selector is empty; give one like " EXAMPLE);
	while (*parser->at && *parser->at != '}') {
		if (selector->matchers.len == MAX_MATCHERS)
			return refuse(parser, "there are over 256 conditions; join some with =~");
		vec_push(&selector->matchers, { 0 });
		if (parse_matcher(parser, &selector->matchers.items[selector->matchers.len - 1]))
			return -EINVAL;
		if (!take(parser, ",") && *parser->at && *parser->at != '}')
			return refuse(parser, "a comma must come between two conditions");
	}
	if (braced && !take(parser, "}"))
		return refuse(parser, "the { is not closed; add }");
	return *parser->at ? refuse(parser, "the selector has ended; remove the rest") : 0;
}

int selector_parse(const char *text, struct selector **ret, struct buffer *problem)
{
	struct parser parser = { text, text, problem };
	if (strlen(text) > MAX_SELECTOR_BYTES)
		return refuse(&parser, "the selector is longer than 64 KiB; shorten it");
	CLEANUP(selector_drop) struct selector *selector = NEW(struct selector);
	int err = parse_matchers(&parser, selector);
	if (!err)
		*ret = MOVE(selector);
	return err;
}

void selector_free(struct selector *selector)
{
	if (!selector)
		return;
	VEC_EACH(matcher, &selector->matchers) {
		buffer_drop(&matcher->name);
		buffer_drop(&matcher->value);
		pattern_free(matcher->pattern);
	}
	vec_free(&selector->matchers);
	free(selector);
}

static bool matcher_holds(const struct matcher *matcher, const char *value)
{
	if (!matcher->pattern)
		return (strcmp(value, matcher->value.data) == 0) != matcher->negated;
	return pattern_match(matcher->pattern, value) ==
	       (matcher->negated ? PATTERN_NO : PATTERN_YES);
}

bool selector_matches(const struct selector *selector, const struct label_list *labels)
{
	if (!selector)
		return true;
	VEC_EACH(matcher, &selector->matchers)
		if (!matcher_holds(matcher, label_list_get(labels, matcher->name.data)))
			return false;
	return true;
}

bool selector_bars(const struct selector *selector, const struct label_list *labels)
{
	if (!selector)
		return false;
	VEC_EACH(matcher, &selector->matchers)
		if (matcher->negated &&
		    !matcher_holds(matcher, label_list_get(labels, matcher->name.data)))
			return true;
	return false;
}

const char *selector_label(const struct selector *selector, size_t index)
{
	return selector && index < selector->matchers.len
		       ? selector->matchers.items[index].name.data
		       : NULL;
}

struct selector *selector_join(struct selector *selector, struct selector *more)
{
	if (!selector || !more)
		return selector ?: more;
	VEC_EACH(matcher, &more->matchers)
		vec_push(&selector->matchers, *matcher);
	vec_free(&more->matchers);
	free(more);
	return selector;
}
