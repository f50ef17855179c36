/* One encoded request, and its form as a file. */
#pragma once
#include <stdbool.h>
#include <stdint.h>

#include "base/buffer.h"

/* All that is known of a push without opening its file. */
struct push_key {
	uint64_t time_ns; /* Of its profile, in wall time. */
	uint32_t id;	  /* Random. */
	uint32_t samples;
};

struct push {
	struct push_key key;
	char service[64]; /* For messages. */
	struct buffer message;
};

void push_drop(struct push *push);

struct push_name {
	char text[48];
};

struct push_name push_file_name(struct push_key key);
/* False for any other name, also that of another version of the format. */
bool push_parse_file_name(const char *name, struct push_key *ret);
size_t push_file_size(const struct push *push);

/* Both return 0 or -errno. A damaged file gives -EBADMSG. */
int push_save(int dir_fd, const struct push *push);
int push_load(int dir_fd, struct push_key key, struct push *ret);
