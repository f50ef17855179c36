/* Lines such as "main;parse;read_[k] 12". */
#include <math.h>
#include <string.h>

#include "profile/noise.h"
#include "profile/readers.h"

#define BYTE_ORDER_MARK "\xef\xbb\xbf"
#define MAX_QUOTED 60

const struct folded_unit folded_units[] = {
	{ "samples", "samples", "count", 1 },
	{ "ns", "time", "nanoseconds", 1 },
	{ "us", "time", "nanoseconds", 1e3 },
	{ "ms", "time", "nanoseconds", 1e6 },
	{ "s", "time", "nanoseconds", 1e9 },
	{ "bytes", "space", "bytes", 1 },
	{ 0 },
};

struct span {
	const char *start, *end;
};

struct folded_reader {
	struct profile *profile;
	const struct folded_unit *unit;
	struct intern frames; /* As they are written. */
	VEC(uint32_t) locations;
	VEC(uint32_t) stack;
	size_t nr_stacks, nr_with_two_numbers;
};

static void folded_reader_drop(struct folded_reader *reader)
{
	profile_free(reader->profile);
	intern_drop(&reader->frames);
	vec_free(&reader->locations);
	vec_free(&reader->stack);
}

static size_t span_len(struct span span)
{
	return span.end - span.start;
}

/* With the mark that ends a DOS file. */
static bool is_blank(char byte)
{
	return byte == ' ' || byte == '\t' || byte == '\x1a';
}

static struct span trimmed(struct span span)
{
	while (span.start < span.end && is_blank(*span.start))
		span.start++;
	while (span.start < span.end && is_blank(span.end[-1]))
		span.end--;
	return span;
}

/* Takes it off @line. */
static struct span take_last_word(struct span *line)
{
	struct span word = { line->end, line->end };
	while (word.start > line->start && !is_blank(word.start[-1]))
		word.start--;
	*line = trimmed((struct span){ line->start, word.start });
	return word;
}

static bool parse_number(struct span word, long double *ret)
{
	char text[64], *end;
	if (!span_len(word) || span_len(word) >= sizeof(text))
		return false;
	*(char *)mempcpy(text, word.start, span_len(word)) = '\0';
	*ret = strtold(text, &end);
	return end == text + span_len(word) && !text[strspn(text, "0123456789.eE+-")];
}

static uint32_t add_location(struct profile *profile, struct span frame)
{
	struct function function = { .system_name = profile_add_bytes(profile, frame.start,
								      span_len(frame)) };
	uint32_t mapping = PROFILE_NO_MAPPING;
	/* Beside the kernel's, these mark how Java code was compiled: one function has them all. */
	const char *mark = span_len(frame) > 4 ? frame.end - 4 : NULL;
	if (mark && memcmp(mark, "_[", 2) == 0 && mark[3] == ']' && mark[2] &&
	    strchr("kji01", mark[2])) {
		frame.end = mark;
		if (mark[2] == 'k')
			mapping = profile_add_kernel_mapping(profile);
	}
	function.name = profile_add_bytes(profile, frame.start, span_len(frame));
	if (mapping != PROFILE_NO_MAPPING)
		function.system_name = function.name;
	struct line line = { profile_add_function(profile, function) };
	return profile_add_location(profile, mapping, 0, &line, 1);
}

static uint32_t add_stack(struct folded_reader *reader, struct span frames)
{
	reader->stack.len = 0;
	while (span_len(frames)) {
		const char *semicolon = memrchr(frames.start, ';', span_len(frames));
		struct span frame = trimmed(
			(struct span){ semicolon ? semicolon + 1 : frames.start, frames.end });
		frames.end = semicolon ?: frames.start;
		if (!span_len(frame))
			continue;
		uint32_t id = intern_add(&reader->frames, frame.start, span_len(frame));
		if (id == reader->locations.len)
			vec_push(&reader->locations, add_location(reader->profile, frame));
		vec_push(&reader->stack, reader->locations.items[id]);
	}
	return profile_add_stack(reader->profile, reader->stack.items, reader->stack.len);
}

/* NULL, or what is wrong with the line. */
static const char *read_line(struct folded_reader *reader, struct span line)
{
	/* Files that were joined have one each. */
	if (span_len(line) >= 3 && memcmp(line.start, BYTE_ORDER_MARK, 3) == 0)
		line.start += 3;
	line = trimmed(line);
	if (!span_len(line))
		return NULL;
	/* A private method of JavaScript starts with # too, but with no space after it. */
	bool has_hash = *line.start == '#';
	if (has_hash && (span_len(line) == 1 || is_blank(line.start[1])))
		return NULL;
	long double number, other;
	if (!parse_number(take_last_word(&line), &number))
		return has_hash ? NULL
				: "does not end in a space and a count, as `main;work 12` does";
	number *= reader->unit->scale;
	if (number < 0 || number >= 0x1p63L - 1)
		return number < 0 ? "has a negative count" : "has a count too large for 63 bits";
	if (reader->unit == folded_units && number != floorl(number))
		return "has a fraction of a sample; if the numbers are times, give --unit";
	int64_t value = llroundl(number);
	struct sample sample = { add_stack(reader, line),
				 profile_add_label_set(reader->profile, NULL, 0) };
	profile_add_sample(reader->profile, sample, &value);
	reader->nr_stacks++;
	reader->nr_with_two_numbers +=
		parse_number(take_last_word(&line), &other) && span_len(line);
	return NULL;
}

int folded_decode(const char *text, size_t len, const struct folded_unit *unit,
		  struct profile **ret, struct buffer *problem)
{
	CLEANUP(folded_reader_drop) struct folded_reader reader = { profile_new(), unit };
	profile_add_type(reader.profile, unit->type, unit->unit);
	const char *end = text + len;
	for (size_t number = 1; text < end; number++) {
		struct span line = { text, text };
		while (line.end < end && *line.end != '\n' && *line.end != '\r')
			line.end++;
		const char *fault = read_line(&reader, line);
		if (fault) {
			size_t quoted = MIN(span_len(line), MAX_QUOTED);
			buffer_format(problem, "as folded text, line %zu (\"%s%.*s\") %s", number,
				      quoted < span_len(line) ? "..." : "", (int)quoted,
				      line.end - quoted, fault);
			return -EBADMSG;
		}
		text = line.end + (line.end < end);
		text += text < end && *line.end == '\r' && *text == '\n';
	}
	if (reader.nr_stacks > 1 && reader.nr_with_two_numbers == reader.nr_stacks) {
		buffer_append_text(
			problem,
			"each line has two counts, so it is a comparison; give the profiles that it came from");
		return -EBADMSG;
	}
	/* Times that are all multiples of one step came from sampling at that step. */
	int64_t step = profile_common_divisor(reader.profile, 0);
	if (unit != folded_units && (double)step > 100 * unit->scale)
		profile_set_period(reader.profile, unit->type, unit->unit, step);
	*ret = MOVE(reader.profile);
	return 0;
}
