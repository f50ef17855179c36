/*
 * PCRE2 does the matching. It backtracks where RE2 does not, and label values come from outside, so
 * each match has a budget of steps and memory.
 */
#include "labels/pattern.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <ctype.h>
#include <pcre2.h>
#include <string.h>

#include "base/alloc.h"
#include "base/dynamic.h"
#include "base/log.h"
#include "base/text.h"
#include "labels/pattern_syntax.h"

#define MAX_PATTERN_BYTES (16 * KIB)
#define BASE_STEPS 100000
#define STEPS_PER_BYTE 8
#define MAX_HEAP_KIB 4096

#define PCRE2_FUNCTIONS(F)                          \
	F(pcre2_, compile_8)                        \
	F(pcre2_, code_free_8)                      \
	F(pcre2_, get_error_message_8)              \
	F(pcre2_, match_8)                          \
	F(pcre2_, match_context_create_8)           \
	F(pcre2_, match_context_free_8)             \
	F(pcre2_, set_match_limit_8)                \
	F(pcre2_, set_heap_limit_8)                 \
	F(pcre2_, match_data_create_from_pattern_8) \
	F(pcre2_, match_data_free_8)                \
	F(pcre2_, get_ovector_pointer_8)            \
	F(pcre2_, substring_nametable_scan_8)

struct pcre2 {
	PCRE2_FUNCTIONS(DYNAMIC_POINTER)
};

struct pattern {
	struct pcre2 pcre2;
	pcre2_code *code;
	char *text;
};

/* One run of a pattern. */
struct attempt {
	const struct pattern *pattern;
	struct buffer subject; /* Made valid UTF-8. */
	pcre2_match_data *groups;
	int result; /* PCRE2's: the number of groups, or an error. */
};

static int open_pcre2(struct pcre2 *ret)
{
	static const char *const symbols[] = { PCRE2_FUNCTIONS(DYNAMIC_SYMBOL) };
	const struct dynamic_library library = {
		.files = (const char *const[]){ "libpcre2-8.so.0", NULL },
		.package = "libpcre2-8-0",
		.purpose = "use regular expressions",
		.symbols = symbols,
		.nr_symbols = ARRAY_LEN(symbols),
	};
	return dynamic_open(&library, ret);
}

static int refuse(const char *text, const char *cause, struct buffer *problem)
{
	char shown[128];
	buffer_format(problem, "the regular expression \"%s\" cannot be used: %s",
		      text_printable(shown, sizeof(shown), text), cause);
	return -EINVAL;
}

int pattern_compile(const char *text, struct pattern **ret, struct buffer *problem)
{
	if (strlen(text) > MAX_PATTERN_BYTES)
		return refuse(text, "it is longer than 16 KiB; split it", problem);
	CLEANUP(buffer_drop) struct buffer translated = { 0 };
	const char *refusal = pattern_translate(text, &translated);
	if (refusal)
		return refuse(text, refusal, problem);
	CLEANUP(pattern_drop) struct pattern *pattern = NEW(struct pattern);
	if (open_pcre2(&pattern->pcre2))
		return refuse(text, "PCRE2 is missing; install the package libpcre2-8-0", problem);

	CLEANUP(memory_drop) char *whole = must_format("(*LF)(?:%s)\\z", translated.data);
	const uint32_t options = PCRE2_ANCHORED | PCRE2_UTF | PCRE2_DOTALL | PCRE2_DOLLAR_ENDONLY |
				 PCRE2_DUPNAMES | PCRE2_ALT_CIRCUMFLEX;
	int error;
	PCRE2_SIZE offset;
	pattern->code = pattern->pcre2.compile_8((PCRE2_SPTR)whole, PCRE2_ZERO_TERMINATED, options,
						 &error, &offset, NULL);
	if (!pattern->code) {
		PCRE2_UCHAR cause[256] = "";
		pattern->pcre2.get_error_message_8(error, cause, sizeof(cause));
		refuse(text, (const char *)cause, problem);
		buffer_append_text(problem, "; write it in RE2's syntax");
		return -EINVAL;
	}
	pattern->text = must_strdup(text);
	*ret = MOVE(pattern);
	return 0;
}

void pattern_free(struct pattern *pattern)
{
	if (!pattern)
		return;
	if (pattern->code)
		pattern->pcre2.code_free_8(pattern->code);
	free(pattern->text);
	free(pattern);
}

static void attempt_drop(struct attempt *attempt)
{
	attempt->pattern->pcre2.match_data_free_8(attempt->groups);
	buffer_drop(&attempt->subject);
}

static struct attempt attempt_run(const struct pattern *pattern, const char *subject,
				  uint32_t options)
{
	const struct pcre2 *pcre2 = &pattern->pcre2;
	struct attempt attempt = { .pattern = pattern, .result = PCRE2_ERROR_NOMEMORY };
	size_t len = strlen(subject);
	if (len > PATTERN_MAX_TEXT)
		return attempt;
	text_append_valid(&attempt.subject, subject, len);
	attempt.groups = pcre2->match_data_create_from_pattern_8(pattern->code, NULL);
	pcre2_match_context *limits = pcre2->match_context_create_8(NULL);
	if (attempt.groups && limits) {
		pcre2->set_match_limit_8(limits, BASE_STEPS + STEPS_PER_BYTE * len);
		pcre2->set_heap_limit_8(limits, MAX_HEAP_KIB);
		attempt.result =
			pcre2->match_8(pattern->code, (PCRE2_SPTR)attempt.subject.data,
				       attempt.subject.len, 0, options, attempt.groups, limits);
	}
	pcre2->match_context_free_8(limits);
	return attempt;
}

static enum pattern_verdict give_up(const struct pattern *pattern, const char *subject)
{
	log_warning(
		"the regular expression \"%.200s\" takes too much work on a label of %zu bytes, "
		"so its target is left out; simplify it, above all repeats inside repeats",
		pattern->text, strlen(subject));
	return PATTERN_UNDECIDED;
}

static enum pattern_verdict judge(const struct attempt *attempt, const char *subject)
{
	if (attempt->result == PCRE2_ERROR_NOMATCH)
		return PATTERN_NO;
	return attempt->result > 0 ? PATTERN_YES : give_up(attempt->pattern, subject);
}

enum pattern_verdict pattern_match(const struct pattern *pattern, const char *subject)
{
	CLEANUP(attempt_drop) struct attempt attempt = attempt_run(pattern, subject, 0);
	return judge(&attempt, subject);
}

bool pattern_may_start_with(const struct pattern *pattern, const char *prefix)
{
	CLEANUP(attempt_drop)
	struct attempt attempt = attempt_run(pattern, prefix, PCRE2_PARTIAL_HARD);
	return !*prefix || attempt.result != PCRE2_ERROR_NOMATCH;
}

/* False if the group took no part in the match. */
static bool append_group(const struct attempt *attempt, size_t number, struct buffer *out)
{
	const PCRE2_SIZE *bounds = attempt->pattern->pcre2.get_ovector_pointer_8(attempt->groups);
	if (number >= (size_t)attempt->result || bounds[2 * number] == PCRE2_UNSET)
		return false;
	buffer_append(out, attempt->subject.data + bounds[2 * number],
		      bounds[2 * number + 1] - bounds[2 * number]);
	return true;
}

static void append_reference(const struct attempt *attempt, const char *start, size_t len,
			     struct buffer *out)
{
	CLEANUP(memory_drop) char *name = must_format("%.*s", (int)len, start);
	if (strspn(name, "0123456789") == len && (*name != '0' || len == 1)) {
		append_group(attempt, strtoul(name, NULL, 10), out);
		return;
	}
	/* Each entry of the name table starts with its group's number, high byte first. */
	PCRE2_SPTR entry, last;
	int entry_size = attempt->pattern->pcre2.substring_nametable_scan_8(
		attempt->pattern->code, (PCRE2_SPTR)name, &entry, &last);
	while (entry_size > 0 && entry <= last &&
	       !append_group(attempt, entry[0] << 8 | entry[1], out))
		entry += entry_size;
}

/* Expands the reference whose $ is just before @at, and returns what follows it. */
static const char *expand_reference(const struct attempt *attempt, const char *at,
				    struct buffer *out)
{
	bool braced = *at == '{';
	const char *name = at + braced;
	size_t len = 0;
	while (isalnum((unsigned char)name[len]) || name[len] == '_')
		len++;
	if (!len || (braced && name[len] != '}')) {
		buffer_append_text(out, "$");
		return at + (*at == '$');
	}
	append_reference(attempt, name, len, out);
	return name + len + braced;
}

enum pattern_verdict pattern_expand(const struct pattern *pattern, const char *subject,
				    const char *template, struct buffer *out)
{
	CLEANUP(attempt_drop) struct attempt attempt = attempt_run(pattern, subject, 0);
	enum pattern_verdict verdict = judge(&attempt, subject);
	while (verdict == PATTERN_YES) {
		size_t plain = strcspn(template, "$");
		buffer_append(out, template, plain);
		if (out->len > PATTERN_MAX_TEXT)
			return give_up(pattern, subject);
		if (!template[plain])
			break;
		template = expand_reference(&attempt, template + plain + 1, out);
	}
	return verdict;
}
