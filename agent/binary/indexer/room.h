/*
 * The memory that this process and its indexer children share. Children wait for room before they
 * start, and when they outgrow it the largest gives way. A process has one; any thread may call.
 */
#pragma once
#include <stdbool.h>
#include <stdint.h>

#define ROOM_UNLIMITED UINT64_MAX

/* One child's. Its thread keeps it in place from room_enter() to room_leave(). */
struct room_place {
	uint64_t expected_bytes, used_bytes;
	uint64_t spare_bytes; /* In the room, when this place was last looked at. */
	bool is_ending;
	struct room_place *next;
};

enum room_verdict {
	ROOM_FITS,
	ROOM_CROWDED,	/* It must end, but might fit on its own. */
	ROOM_TOO_SMALL, /* It must end. */
};

struct room_use {
	uint64_t children_bytes; /* As last noted. */
	uint64_t nr_stopped;
};

/* It is unlimited until this is called. */
void room_resize(uint64_t bytes);
struct room_use room_use(void);

/* @own_bytes is this process's resident size. The first waits, but not for a child that hangs. */
void room_enter(struct room_place *place, uint64_t own_bytes);
enum room_verdict room_note(struct room_place *place, uint64_t used_bytes, uint64_t own_bytes);
void room_leave(struct room_place *place);
