#include "export/push.h"

#include <endian.h>
#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <xxhash.h>

#include "base/cleanup.h"
#include "base/file.h"

/* Another layout gets another magic and another ending, and keeps a reader for this one. */
#define MAGIC "wickpsh1"
#define ENDING ".v1"
#define MAX_FILE (64 * MIB)

/* The message follows. */
struct header {
	char magic[8];
	uint64_t checksum; /* Little-endian XXH3 of the message, seeded with that of `service`. */
	char service[64];
};

void push_drop(struct push *push)
{
	buffer_drop(&push->message);
}

struct push_name push_file_name(struct push_key key)
{
	struct push_name name;
	(void)snprintf(name.text, sizeof(name.text), "%019" PRIu64 "-%08" PRIx32 "-%" PRIu32 ENDING,
		       key.time_ns, key.id, key.samples);
	return name;
}

bool push_parse_file_name(const char *name, struct push_key *ret)
{
	return sscanf(name, "%19" SCNu64 "-%8" SCNx32 "-%10" SCNu32, &ret->time_ns, &ret->id,
		      &ret->samples) == 3 &&
	       strcmp(push_file_name(*ret).text, name) == 0;
}

size_t push_file_size(const struct push *push)
{
	return sizeof(struct header) + push->message.len;
}

static struct header header_of(const struct push *push)
{
	struct header header = { 0 };
	memcpy(header.magic, MAGIC, sizeof(header.magic));
	memcpy(header.service, push->service, strnlen(push->service, sizeof(header.service) - 1));
	uint64_t seed = XXH3_64bits(header.service, sizeof(header.service));
	header.checksum =
		htole64(XXH3_64bits_withSeed(push->message.data, push->message.len, seed));
	return header;
}

int push_save(int dir_fd, const struct push *push)
{
	struct header header = header_of(push);
	CLEANUP(draft_drop) struct draft draft = DRAFT_NONE;
	int err = draft_open(dir_fd, 0600, &draft);
	if (!err)
		err = file_write_all(draft.fd, &header, sizeof(header));
	if (!err)
		err = file_write_all(draft.fd, push->message.data, push->message.len);
	return err ? err : draft_publish(&draft, push_file_name(push->key).text);
}

int push_load(int dir_fd, struct push_key key, struct push *ret)
{
	CLEANUP(fd_drop)
	int fd = openat(dir_fd, push_file_name(key).text,
			O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
	struct header found = { 0 };
	ssize_t len = fd < 0 ? -1 : read(fd, &found, sizeof(found));
	if (len != sizeof(found))
		return len < 0 ? -errno : -EBADMSG;
	CLEANUP(push_drop) struct push push = { key };
	int err = file_read_fd(fd, MAX_FILE, &push.message);
	if (err)
		return err;
	memcpy(push.service, found.service, sizeof(push.service) - 1);
	struct header expected = header_of(&push);
	if (memcmp(&found, &expected, sizeof(found)) != 0)
		return -EBADMSG;
	*ret = push;
	push.message = (struct buffer){ 0 };
	return 0;
}
