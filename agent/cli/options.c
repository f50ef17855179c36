#include "cli/options.h"

#include <getopt.h>
#include <inttypes.h>
#include <stdarg.h>
#include <string.h>

#include "base/buffer.h"
#include "base/cleanup.h"
#include "base/log.h"
#include "base/units.h"

#define HELP_COLUMN 30
#define MAX_COMPARED 64
#define LONG_ONLY 256

int flag_refuse(const struct flag *flag, const char *format, ...)
{
	char problem[768];
	va_list args;
	va_start(args, format);
	(void)vsnprintf(problem, sizeof(problem), format, args);
	va_end(args);
	if (flag->origin)
		return log_failure(-EINVAL, "%s: %s", flag->origin, problem);
	return log_failure(-EINVAL, "--%s: %s", flag->name, problem);
}

int flag_set_true(const struct flag *flag, const char *text, void *field)
{
	*(bool *)field = true;
	return 0;
}

int flag_set_text(const struct flag *flag, const char *text, void *field)
{
	if (!*text)
		return flag_refuse(flag, "the value is empty; give a %s", flag->value);
	*(const char **)field = text;
	return 0;
}

int flag_add_text(const struct flag *flag, const char *text, void *field)
{
	int err = flag_set_text(flag, text, (void *)&text);
	if (!err)
		vec_push((struct text_list *)field, text);
	return err;
}

static struct short_text format_count(uint64_t count)
{
	struct short_text out;
	(void)snprintf(out.text, sizeof(out.text), "%" PRIu64, count);
	return out;
}

static int set_number(const struct flag *flag, const char *text, uint64_t *field,
		      int (*parse)(const char *, uint64_t *), struct short_text (*format)(uint64_t),
		      const char *expected)
{
	uint64_t value;
	int err = parse(text, &value);
	if (err == -EINVAL)
		return flag_refuse(flag, "\"%s\" is not %s", text, expected);
	if (err || value < flag->min || value > flag->max)
		return flag_refuse(flag, "%s is out of range; give %s to %s", text,
				   format(flag->min).text, format(flag->max).text);
	*field = value;
	return 0;
}

int flag_set_count(const struct flag *flag, const char *text, void *field)
{
	return set_number(flag, text, field, parse_count, format_count,
			  "a whole number; give digits only");
}

int flag_set_duration(const struct flag *flag, const char *text, void *field)
{
	return set_number(flag, text, field, parse_duration, format_duration,
			  "a duration; give a number and a unit, such as 500ms, 10s, 5m or 1h");
}

int flag_set_size(const struct flag *flag, const char *text, void *field)
{
	return set_number(flag, text, field, parse_size, format_size,
			  "a size; give a number and a unit, such as 64MB or 1GiB");
}

int flag_choose(const struct flag *flag, const char *text, const char *const *choices)
{
	CLEANUP(buffer_drop) struct buffer list = { 0 };
	for (int i = 0; choices[i]; i++) {
		if (strcmp(choices[i], text) == 0)
			return i;
		const char *separator = choices[i + 1] ? ", " : " or ";
		buffer_format(&list, "%s%s", i ? separator : "", choices[i]);
	}
	return flag_refuse(flag, "\"%s\" is not known; give %s", text, list.data);
}

static size_t edit_distance(const char *a, const char *b)
{
	size_t len = strnlen(b, MAX_COMPARED), row[MAX_COMPARED + 1];
	for (size_t j = 0; j <= len; j++)
		row[j] = j;
	for (size_t i = 0; a[i] && i < MAX_COMPARED; i++) {
		size_t diagonal = row[0]++;
		for (size_t j = 0; j < len; j++) {
			size_t replaced = diagonal + (a[i] != b[j]);
			diagonal = row[j + 1];
			row[j + 1] = MIN(replaced, MIN(row[j], row[j + 1]) + 1);
		}
	}
	return row[len];
}

void options_consider(const char *typed, const char *candidate, const char **nearest)
{
	size_t distance = edit_distance(typed, candidate), len = strlen(typed);
	bool plausible = distance <= (len + 2) / 3 || (len > 2 && !strncmp(typed, candidate, len));
	if (plausible && (!*nearest || distance < edit_distance(typed, *nearest)))
		*nearest = candidate;
}

static void print_flag(const struct flag *flag)
{
	int width = flag->letter ? printf("  -%c, ", flag->letter) : printf("      ");
	width += printf("--%s%s%s", flag->name, flag->value ? " " : "",
			flag->value ? flag->value : "");
	if (width + 2 > HELP_COLUMN) {
		putchar('\n');
		width = 0;
	}
	for (const char *line = flag->help; *line; width = 0) {
		int len = (int)strcspn(line, "\n");
		printf("%*s%.*s\n", HELP_COLUMN - width, "", len, line);
		line += len + (line[len] == '\n');
	}
}

static _Noreturn void print_help(const struct command_line *line)
{
	printf("Usage: wick %s %s\n\n%s", line->name, line->usage, line->description);
	for (const struct flag_group *group = line->groups; group->flags; group++) {
		printf("\n%s:\n", group->title);
		for (const struct flag *flag = group->flags; flag->name; flag++)
			print_flag(flag);
	}
	printf("\nExamples:\n%s", line->examples);
	exit(EXIT_SUCCESS);
}

/* What getopt_long() needs, and for each of its long options the flag and field behind it. */
struct flag_index {
	VEC(struct option) options;
	VEC(struct bound_flag {
		const struct flag *flag;
		void *field;
	}) bound;
	struct buffer letters;
};

static void flag_index_drop(struct flag_index *index)
{
	vec_free(&index->options);
	vec_free(&index->bound);
	buffer_drop(&index->letters);
}

static void index_flags(const struct command_line *line, struct flag_index *index)
{
	buffer_append_text(&index->letters, line->takes_command ? "+:h" : ":h");
	for (const struct flag_group *group = line->groups; group->flags; group++) {
		for (const struct flag *flag = group->flags; flag->name; flag++) {
			int code = flag->letter ? flag->letter : LONG_ONLY + (int)index->bound.len;
			vec_push(&index->options, { flag->name, flag->value != NULL, NULL, code });
			vec_push(&index->bound, { flag, flag_field(group, flag) });
			if (flag->letter)
				buffer_format(&index->letters, "%c%s", flag->letter,
					      flag->value ? ":" : "");
		}
	}
	vec_push(&index->options, { "help", no_argument, NULL, 'h' });
	vec_push(&index->options, { 0 });
}

static const struct bound_flag *find_flag(const struct flag_index *index, int code)
{
	for (size_t i = 0; i < index->bound.len; i++)
		if (index->options.items[i].val == code)
			return &index->bound.items[i];
	return NULL;
}

static _Noreturn void refuse_unknown(const struct command_line *line,
				     const struct flag_index *index, const char *word)
{
	char typed[MAX_COMPARED];
	(void)snprintf(typed, sizeof(typed), "%.*s", (int)strcspn(word, "="), word);
	const char *nearest = NULL;
	VEC_EACH(bound, &index->bound)
		options_consider(typed + strspn(typed, "-"), bound->flag->name, &nearest);
	if (nearest)
		log_error("unknown flag %s; did you mean --%s?", typed, nearest);
	else
		log_error("unknown flag %s; see `wick %s --help`", typed, line->name);
	exit(EXIT_USAGE);
}

/* getopt_long() takes abbreviations, which would stop working when a later release adds a flag. */
static bool is_abbreviated(const char *word, const char *name)
{
	return strcspn(word + 2, "=") != strlen(name);
}

int options_parse(const struct command_line *line, int argc, char **argv)
{
	CLEANUP(flag_index_drop) struct flag_index index = { 0 };
	index_flags(line, &index);
	for (;;) {
		int long_index = -1;
		int code = getopt_long(argc, argv, index.letters.data, index.options.items,
				       &long_index);
		if (code == -1)
			break;
		if (code == 'h')
			print_help(line);
		const char *word = argv[optind - 1 - (optarg && optarg == argv[optind - 1])];
		bool misused = code == ':' || code == '?';
		const struct bound_flag *bound = find_flag(&index, misused ? optopt : code);
		if (!bound)
			refuse_unknown(line, &index,
				       optopt ? (char[]){ '-', (char)optopt, 0 } : word);
		const struct flag *flag = bound->flag;
		if (long_index >= 0 && is_abbreviated(word, flag->name))
			refuse_unknown(line, &index, word);
		if (code == ':')
			flag_refuse(flag, "the value is missing; give a %s", flag->value);
		else if (code == '?')
			flag_refuse(flag, "it takes no value");
		if (misused || flag->set(flag, optarg, bound->field))
			exit(EXIT_USAGE);
		if (line->note)
			line->note(line->context, flag, flag->value ? optarg : "");
	}
	if (!line->takes_command && argc - optind > line->max_operands) {
		log_error("unexpected argument \"%s\"; see `wick %s --help`",
			  argv[optind + line->max_operands], line->name);
		exit(EXIT_USAGE);
	}
	return optind;
}
