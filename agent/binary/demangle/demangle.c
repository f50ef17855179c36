#include "binary/demangle/demangle.h"

#include <ctype.h>
#include <libiberty/demangle.h>
#include <setjmp.h>
#include <signal.h>
#include <string.h>
#include <sys/time.h>

#include "base/text.h"
#include "binary/demangle/suffix.h"
#include "binary/index/format.h"

/* A short name can stand for an exponentially long one, or keep libiberty busy for years. */
#define MAX_PRINTED_LEN (64 * KIB)
#define WATCHDOG_PERIOD_US 20000

/* A signal handler has no other way to it. */
static struct {
	sigjmp_buf escape;
	volatile sig_atomic_t ticks_left; /* Zero while no name is being demangled. */
} attempt;

static void on_tick(int number)
{
	if (attempt.ticks_left && !--attempt.ticks_left)
		siglongjmp(attempt.escape, 1);
}

void demangle_start_watchdog(void)
{
	const struct timeval period = { 0, WATCHDOG_PERIOD_US };
	sigaction(SIGVTALRM,
		  &(struct sigaction){ .sa_handler = on_tick, .sa_flags = SA_NODEFER | SA_RESTART },
		  NULL);
	setitimer(ITIMER_VIRTUAL, &(struct itimerval){ period, period }, NULL);
}

static void print(const char *text, size_t len, void *context)
{
	struct buffer *out = context;
	if (out->len + len > MAX_PRINTED_LEN)
		siglongjmp(attempt.escape, 1);
	buffer_append(out, text, len);
}

/* libiberty's callback forms keep their state on the stack, so leaving them midway is safe. */
static bool print_with(__typeof__(rust_demangle_callback) *demangler, const char *raw, int options,
		       struct buffer *out)
{
	buffer_truncate(out, 0);
	buffer_reserve(out, MAX_PRINTED_LEN); /* So that no escape is from within malloc(). */
	if (sigsetjmp(attempt.escape, false)) {
		attempt.ticks_left = 0;
		return false;
	}
	attempt.ticks_left = 2;
	bool done = demangler(raw, options, print, out);
	attempt.ticks_left = 0;
	return done;
}

/* The length of "operator<<" or the like at @at, whose brackets open nothing; or 0. */
static size_t operator_at(const char *start, const char *at)
{
	static const char *const signs[] = { "<=>", "<<=", ">>=", "->*", "<<", ">>",
					     "<=",  ">=",  "->",  "<",	 ">",  "()" };
	if (*at != 'o' || !text_starts_with(at, "operator") ||
	    (at > start && (isalnum((unsigned char)at[-1]) || at[-1] == '_')))
		return 0;
	for (size_t i = 0; i < ARRAY_LEN(signs); i++)
		if (text_starts_with(at + 8, signs[i]))
			return 8 + strlen(signs[i]);
	return 0;
}

/* Past the bracket that closes the one at @at; NULL if none does. */
static const char *skip_group(const char *at)
{
	const char *start = at;
	for (int angles = 0, rounds = 0; *at;) {
		size_t len = operator_at(start, at);
		if (len || text_starts_with(at, "->")) {
			at += len ? len : 2;
			continue;
		}
		/* Within round brackets, < and > may be comparisons. */
		rounds += (*at == '(') - (*at == ')');
		if (!rounds)
			angles += (*at == '<') - (*at == '>');
		at++;
		if (!angles && !rounds)
			return at;
	}
	return NULL;
}

static const char *skip_qualifiers(const char *at)
{
	static const char *const words[] = { " const", " volatile", " &&", " &" };
	for (size_t i = 0; i < ARRAY_LEN(words); i++)
		if (text_starts_with(at, words[i]))
			at += strlen(words[i]);
	return at;
}

void shorten_cpp_name(struct buffer *name)
{
	static const char anonymous[] = "(anonymous namespace)";
	char *out = name->data;
	for (const char *at = name->data, *end; *at;) {
		size_t kept = operator_at(name->data, at);
		if (*at == '(' && text_starts_with(at, anonymous))
			kept = strlen(anonymous);
		if (!kept && (*at == '<' || *at == '(') && (end = skip_group(at))) {
			out -= out > name->data && out[-1] == ' '; /* As in "operator< <int>". */
			at = *at == '(' ? skip_qualifiers(end) : end;
		} else if (*at == '[' && text_starts_with(at, "[abi:") && (end = strchr(at, ']'))) {
			at = end + 1;
		} else {
			kept = MAX(kept, 1);
			memmove(out, at, kept);
			out += kept;
			at += kept;
		}
	}
	buffer_truncate(name, out - name->data);
}

/* Drops generic arguments, and keeps the brackets of "<Type as Trait>::method". */
static void shorten_rust(struct buffer *name)
{
	char *out = name->data;
	for (const char *at = name->data, *end; *at;) {
		bool after_name =
			out > name->data && (isalnum((unsigned char)out[-1]) || out[-1] == '_');
		bool is_turbofish =
			text_starts_with(at, "::<") && !text_starts_with(at, "::<impl ");
		if (is_turbofish && (end = skip_group(at + 2)))
			at = end;
		else if (*at == '<' && after_name && (end = skip_group(at)))
			at = end;
		else
			*out++ = *at++;
	}
	buffer_truncate(name, out - name->data);
}

static bool demangle_bare(const char *raw, bool is_short, struct buffer *out)
{
	/* The older Rust scheme is also valid C++, so it is tried first. */
	if (print_with(rust_demangle_callback, raw, is_short ? 0 : DMGL_VERBOSE, out)) {
		if (is_short)
			shorten_rust(out);
		return true;
	}
	/* libiberty's own limit refuses every name over 1 KB; ours keeps the stack under 2 MB. */
	int options = DMGL_ANSI | DMGL_NO_RECURSE_LIMIT | (is_short ? 0 : DMGL_PARAMS);
	if (raw[1] != 'Z' || !print_with(cplus_demangle_v3_callback, raw, options, out))
		return false;
	if (is_short)
		shorten_cpp_name(out);
	return true;
}

bool demangle(const char *raw, enum demangling style, struct buffer *out)
{
	if (style == DEMANGLE_NONE || !is_mangled(raw))
		return false;
	char bare[MAX_NAME_LEN + 1];
	size_t len = strnlen(raw, sizeof(bare));
	if (len == sizeof(bare))
		return false;
	bool is_stub = text_ends_with(raw, "@plt");
	memcpy(bare, raw, len + 1);
	if (is_stub)
		bare[len - 4] = '\0';
	if (style == DEMANGLE_SHORT)
		bare[length_without_clone_suffix(bare)] = '\0';
	if (!demangle_bare(bare, style == DEMANGLE_SHORT, out))
		return false;
	if (is_stub)
		buffer_append_text(out, "@plt");
	return out->len && out->len <= MAX_NAME_LEN;
}
