#include "profile/load.h"

#include <iconv.h>
#include <string.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/gzip.h"
#include "base/log.h"
#include "base/units.h"
#include "profile/pprof.h"

#define SNIFFED_BYTES 4096
/* Hours of one stack at any usual rate; as the smallest number of a file, it is no count. */
#define IMPLAUSIBLE_COUNT 100000

#define ONLY_GZIP "; unpack it first, as wick unpacks only gzip"
#define FOR_LOOKING_AT "; give the profile that it was made from"

static const struct foreign_format {
	const char *start, *problem;
} foreign_formats[] = {
	{ "PERFILE2", "it is perf's own format; fold the output of `perf script`" },
	{ "\177ELF", "it is a program; give the profile that was taken of it" },
	{ "\x28\xb5\x2f\xfd", "it is packed with zstd" ONLY_GZIP },
	{ "\3757zXZ", "it is packed with xz" ONLY_GZIP },
	{ "BZh9", "it is packed with bzip2" ONLY_GZIP },
	{ "PK\3\4", "it is a zip archive" ONLY_GZIP },
	{ "<?xml", "it is a picture or other XML" FOR_LOOKING_AT },
	{ "<!doctype", "it is a web page" FOR_LOOKING_AT },
	{ "heap profile:", "it is Go's text form; fetch it without debug=1" },
	{ "goroutine profile:", "it is Go's text form; fetch it without debug=1" },
};

static int read_plain_bytes(const char *path, struct buffer *out)
{
	struct stat info;
	if (strcmp(path, "-") != 0 && !stat(path, &info) &&
	    (uint64_t)info.st_size > MAX_PROFILE_FILE_SIZE)
		return -EFBIG;
	int err = strcmp(path, "-") == 0 ? file_read_fd(STDIN_FILENO, MAX_PROFILE_FILE_SIZE, out)
					 : file_read(path, MAX_PROFILE_FILE_SIZE, out);
	if (err || !gzip_detect(out->data, out->len))
		return err;
	CLEANUP(buffer_drop) struct buffer packed = *out;
	*out = (struct buffer){ 0 };
	return gzip_expand(packed.data, packed.len, MAX_PROFILE_FILE_SIZE, out);
}

/* The tags and lengths of pprof are mostly control characters. */
static bool is_text(const char *bytes, size_t len)
{
	size_t nr_controls = 0;
	len = MIN(len, SNIFFED_BYTES);
	for (size_t i = 0; i < len; i++)
		nr_controls += (uint8_t)bytes[i] < ' ' && !strchr("\t\n\r\x1a", bytes[i]);
	return nr_controls * 20 < len;
}

static bool has_prefix(const char *bytes, size_t len, const char *prefix)
{
	return len >= strlen(prefix) && strncasecmp(bytes, prefix, strlen(prefix)) == 0;
}

static int refuse(struct buffer *problem, const char *text)
{
	buffer_append_text(problem, text);
	return -EBADMSG;
}

/* A frame may be called {main}, but no frame starts with a brace and a quote. */
static bool is_json(const char *text, size_t len)
{
	size_t at = 0;
	for (const char *wanted = "{\""; *wanted; wanted++) {
		while (at < len && strchr(" \t\r\n", text[at]))
			at++;
		if (at == len || text[at++] != *wanted)
			return false;
	}
	return true;
}

static int decode_text(const char *text, size_t len, const struct folded_unit *unit,
		       struct profile **ret, struct buffer *problem)
{
	size_t mark = has_prefix(text, len, "\xef\xbb\xbf") ? 3 : 0;
	if (is_json(text + mark, len - mark))
		return speedscope_decode(text + mark, len - mark, ret, problem);
	return folded_decode(text, len, unit ?: folded_units, ret, problem);
}

/* As PowerShell's > writes it. */
static int decode_utf16(const char *bytes, size_t len, const struct folded_unit *unit,
			struct profile **ret, struct buffer *problem)
{
	iconv_t converter = iconv_open("UTF-8", "UTF-16");
	if ((intptr_t)converter == -1)
		return refuse(problem,
			      "it is UTF-16, which this system cannot convert; save it as UTF-8");
	size_t room = 2 * len;
	CLEANUP(memory_drop) char *text = must_calloc(room, 1);
	char *end = text;
	bool failed = iconv(converter, (char **)&bytes, &len, &end, &room) == (size_t)-1;
	iconv_close(converter);
	if (failed || memchr(text, '\0', end - text))
		return refuse(problem, "it starts as UTF-16, but is not; save it as UTF-8");
	return decode_text(text, end - text, unit, ret, problem);
}

/* Views walk every inlined frame of every sample, which a small file can make many. */
static bool has_too_many_frames(const struct profile *profile)
{
	size_t total = 0;
	for (uint32_t id = 0; id < profile_nr_samples(profile) && total <= MAX_PROFILE_FRAMES;
	     id++) {
		size_t len;
		const uint32_t *stack =
			profile_stack(profile, profile_sample(profile, id).stack, &len);
		while (len--)
			total += profile_location(profile, stack[len])->nr_lines;
	}
	return total > MAX_PROFILE_FRAMES;
}

int profile_decode(const char *bytes, size_t len, const struct folded_unit *unit,
		   struct profile **ret, struct buffer *problem)
{
	if (!len)
		return refuse(problem, "it is empty");
	for (size_t i = 0; i < ARRAY_LEN(foreign_formats); i++)
		if (has_prefix(bytes, len, foreign_formats[i].start))
			return refuse(problem, foreign_formats[i].problem);
	if (has_prefix(bytes, len, "\xff\xfe") || has_prefix(bytes, len, "\xfe\xff"))
		return decode_utf16(bytes, len, unit, ret, problem);
	CLEANUP(profile_drop) struct profile *profile = NULL;
	const char *fault;
	/* Every pprof file has a NUL, the length of its first string. */
	if (!memchr(bytes, '\0', len) && is_text(bytes, len))
		return decode_text(bytes, len, unit, ret, problem);
	if (pprof_decode(bytes, len, &profile, &fault)) {
		buffer_format(problem, "%s; give pprof, folded text in UTF-8 or a speedscope file",
			      fault);
		return -EBADMSG;
	}
	if (has_too_many_frames(profile))
		return refuse(
			problem,
			"its samples have more than 134 million frames; record for a shorter time");
	*ret = MOVE(profile);
	return 0;
}

static void doubt_counts(const char *path, const struct profile *profile)
{
	if (profile->nr_types != 1 || profile_find_type(profile, "samples") ||
	    !profile_nr_samples(profile))
		return;
	for (uint32_t id = 0; id < profile_nr_samples(profile); id++)
		if (*profile_values(profile, id) &&
		    *profile_values(profile, id) < IMPLAUSIBLE_COUNT)
			return;
	if (profile_total(profile, 0))
		log_warning(
			"the numbers in %s look like times or bytes; taken as samples, they make margins of error far too small, so give --unit",
			path);
}

int profile_load(const char *path, struct profile **ret)
{
	return profile_load_in(path, NULL, ret);
}

int profile_load_in(const char *path, const struct folded_unit *unit, struct profile **ret)
{
	CLEANUP(buffer_drop) struct buffer bytes = { 0 };
	int err = read_plain_bytes(path, &bytes);
	if (err == -EFBIG)
		return log_failure(
			err,
			"%s holds more than %s, the most that wick reads; record for a shorter time",
			path, format_size(MAX_PROFILE_FILE_SIZE).text);
	if (err == -ENODATA || err == -EBADMSG)
		return log_failure(err, "%s is %s; copy it again, or record it again", path,
				   err == -ENODATA ? "a gzip file that is cut short"
						   : "a damaged gzip file");
	if (err)
		return log_failure(err, "cannot read %s: %s", path, strerror(-err));
	CLEANUP(buffer_drop) struct buffer problem = { 0 };
	if (profile_decode(bytes.data, bytes.len, unit, ret, &problem))
		return log_failure(-EBADMSG, "%s is not a usable profile: %s", path, problem.data);
	if (!unit)
		doubt_counts(path, *ret);
	return 0;
}
