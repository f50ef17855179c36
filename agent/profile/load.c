#include "profile/load.h"

#include <string.h>

#include "base/file.h"
#include "base/gzip.h"
#include "base/log.h"
#include "base/units.h"
#include "profile/pprof.h"

static int read_plain_bytes(const char *path, struct buffer *out)
{
	int err = strcmp(path, "-") == 0 ? file_read_fd(STDIN_FILENO, MAX_PROFILE_FILE_SIZE, out)
					 : file_read(path, MAX_PROFILE_FILE_SIZE, out);
	if (err || !gzip_detect(out->data, out->len))
		return err;
	CLEANUP(buffer_drop) struct buffer packed = *out;
	*out = (struct buffer){ 0 };
	return gzip_expand(packed.data, packed.len, MAX_PROFILE_FILE_SIZE, out);
}

int profile_load(const char *path, struct profile **ret)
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
	const char *problem = "it is empty";
	if (!bytes.len || pprof_decode(bytes.data, bytes.len, ret, &problem))
		return log_failure(
			-EBADMSG,
			"%s is not a usable profile: %s; give a .pb.gz file from `wick record` or another pprof tool",
			path, problem);
	return 0;
}
