#include "binary/indexer/room.h"

#include <pthread.h>
#include <stdatomic.h>
#include <time.h>

#include "base/macros.h"

#define PATIENCE_SECONDS 5

static struct {
	_Atomic uint64_t size;
	pthread_mutex_t lock;
	pthread_cond_t changed;
	struct room_place *places;
	uint64_t nr_stopped;
	time_t entered_at;
} room = { ROOM_UNLIMITED, PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER };

void room_resize(uint64_t bytes)
{
	room.size = bytes;
}

struct room_use room_use(void)
{
	pthread_mutex_lock(&room.lock);
	struct room_use use = { .nr_stopped = room.nr_stopped };
	for (const struct room_place *place = room.places; place; place = place->next)
		use.children_bytes += place->used_bytes;
	pthread_mutex_unlock(&room.lock);
	return use;
}

static bool has_room_for(uint64_t bytes)
{
	for (const struct room_place *place = room.places; place; place = place->next)
		bytes += MAX(place->expected_bytes, place->used_bytes);
	return !room.places || bytes <= room.size;
}

static time_t seconds_now(void)
{
	struct timespec now;
	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec;
}

void room_enter(struct room_place *place, uint64_t own_bytes)
{
	pthread_mutex_lock(&room.lock);
	/* Each entry renews the others' patience, so that they do not all lose it at once. */
	while (!has_room_for(own_bytes + place->expected_bytes) &&
	       seconds_now() < room.entered_at + PATIENCE_SECONDS)
		pthread_cond_clockwait(&room.changed, &room.lock, CLOCK_MONOTONIC,
				       &(struct timespec){ room.entered_at + PATIENCE_SECONDS });
	room.entered_at = seconds_now();
	place->next = room.places;
	room.places = place;
	pthread_mutex_unlock(&room.lock);
}

enum room_verdict room_note(struct room_place *place, uint64_t used_bytes, uint64_t own_bytes)
{
	pthread_mutex_lock(&room.lock);
	place->used_bytes = used_bytes;
	uint64_t total = own_bytes, largest = 0;
	for (const struct room_place *each = room.places; each; each = each->next) {
		if (each->is_ending)
			continue;
		total += each->used_bytes;
		largest = MAX(largest, each->used_bytes);
	}
	place->spare_bytes = room.size - MIN(total, room.size);
	enum room_verdict verdict = ROOM_FITS;
	if (total > room.size && used_bytes == largest) {
		verdict = own_bytes + used_bytes > room.size ? ROOM_TOO_SMALL : ROOM_CROWDED;
		place->is_ending = true;
		room.nr_stopped++;
	}
	pthread_mutex_unlock(&room.lock);
	return verdict;
}

void room_leave(struct room_place *place)
{
	pthread_mutex_lock(&room.lock);
	struct room_place **link = &room.places;
	while (*link != place)
		link = &(*link)->next;
	*link = place->next;
	pthread_cond_broadcast(&room.changed);
	pthread_mutex_unlock(&room.lock);
}
