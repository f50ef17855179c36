#include "labels/kubernetes/store.h"

#include <pthread.h>
#include <sys/eventfd.h>
#include <sys/queue.h>

#include "base/hashmap.h"

struct entry {
	struct pod *pod;
	uint64_t serial;
	uint64_t ended_ns; /* Zero while it runs. */
	TAILQ_ENTRY(entry) link;
};

struct pod_store {
	int wake_fd;
	pthread_mutex_t lock;
	struct hashmap entries;	   /* By UID. */
	TAILQ_HEAD(, entry) ended; /* Oldest first. */
	size_t nr_ended, bytes;
	uint64_t last_serial, list_serial;
	bool current;
};

struct pod_store *pod_store_new(int wake_fd)
{
	struct pod_store *store = NEW(struct pod_store);
	*store = (struct pod_store){ wake_fd, PTHREAD_MUTEX_INITIALIZER,
				     HASHMAP_OF(struct pod_uid) };
	TAILQ_INIT(&store->ended);
	return store;
}

void pod_store_free(struct pod_store *store)
{
	if (!store)
		return;
	struct entry *entry;
	HASHMAP_EACH(entry, &store->entries) {
		pod_free(entry->pod);
		free(entry);
	}
	hashmap_drop(&store->entries);
	free(store);
}

static void unlock(struct pod_store **store)
{
	pthread_mutex_unlock(&(*store)->lock);
}

/* Holds the lock until the end of the scope. */
#define LOCK(store)                         \
	pthread_mutex_lock(&(store)->lock); \
	CLEANUP(unlock) __attribute__((unused)) struct pod_store *locked_ = (store)

static void mark_ended(struct pod_store *store, struct entry *entry)
{
	entry->ended_ns = clock_now_ns();
	TAILQ_INSERT_TAIL(&store->ended, entry, link);
	store->nr_ended++;
}

static void forget(struct pod_store *store, struct entry *entry)
{
	if (entry->ended_ns) {
		TAILQ_REMOVE(&store->ended, entry, link);
		store->nr_ended--;
	}
	hashmap_remove(&store->entries, &entry->pod->uid);
	store->bytes -= pod_memory(entry->pod);
	pod_free(entry->pod);
	free(entry);
}

static void forget_ended(struct pod_store *store, uint64_t now_ns, size_t room)
{
	for (struct entry *oldest = TAILQ_FIRST(&store->ended), *next; oldest; oldest = next) {
		if (oldest->ended_ns + ENDED_POD_LIFE_NS > now_ns &&
		    store->nr_ended <= MAX_ENDED_PODS && store->bytes + room <= POD_STORE_BYTES)
			return;
		next = TAILQ_NEXT(oldest, link);
		forget(store, oldest);
	}
}

int pod_store_put(struct pod_store *store, struct pod *pod, bool deleted)
{
	LOCK(store);
	struct entry *entry = hashmap_get(&store->entries, &pod->uid);
	if (entry)
		forget(store, entry);
	size_t bytes = pod_memory(pod);
	forget_ended(store, clock_now_ns(), bytes);
	if (store->bytes + bytes > POD_STORE_BYTES) {
		pod_free(pod);
		return -ENOSPC;
	}
	entry = NEW(struct entry);
	*entry = (struct entry){ pod, ++store->last_serial };
	hashmap_put(&store->entries, &pod->uid, entry);
	store->bytes += bytes;
	if (deleted || pod->finished)
		mark_ended(store, entry);
	eventfd_write(store->wake_fd, 1);
	return 0;
}

void pod_store_begin_list(struct pod_store *store)
{
	LOCK(store);
	store->list_serial = store->last_serial;
}

void pod_store_end_list(struct pod_store *store)
{
	LOCK(store);
	struct entry *entry;
	HASHMAP_EACH(entry, &store->entries)
		if (entry->serial <= store->list_serial && !entry->ended_ns)
			mark_ended(store, entry);
}

void pod_store_expire(struct pod_store *store, uint64_t now_ns)
{
	LOCK(store);
	forget_ended(store, now_ns, 0);
}

void pod_store_set_current(struct pod_store *store, bool current)
{
	LOCK(store);
	store->current = current;
	eventfd_write(store->wake_fd, 1);
}

bool pod_store_is_current(struct pod_store *store)
{
	LOCK(store);
	return store->current;
}

bool pod_store_copy(struct pod_store *store, const struct cgroup_path *cgroup,
		    struct pod_copy *copy)
{
	struct pod_uid uid = { 0 };
	memcpy(uid.text, cgroup->pod_uid, strlen(cgroup->pod_uid));
	LOCK(store);
	const struct entry *entry = hashmap_get(&store->entries, &uid);
	if (!entry || entry->serial == copy->serial)
		return false;
	copy->serial = entry->serial;
	label_list_drop(&copy->pod);
	label_list_merge(&copy->pod, &entry->pod->labels);
	/* Only once: a running container keeps its image when the pod is given another. */
	const struct label_list *container = pod_container(entry->pod, cgroup->container_id);
	if (container && !copy->container.len)
		label_list_merge(&copy->container, container);
	return true;
}

void pod_copy_drop(struct pod_copy *copy)
{
	label_list_drop(&copy->pod);
	label_list_drop(&copy->container);
}
