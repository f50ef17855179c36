#include "labels/kubernetes/cluster.h"

#include <inttypes.h>
#include <poll.h>
#include <sys/eventfd.h>

#include "base/hash.h"
#include "base/log.h"
#include "base/thread.h"
#include "labels/kubernetes/client.h"
#include "labels/kubernetes/feed.h"

#define PODS_OF_NODE "/api/v1/pods?fieldSelector=spec.nodeName%%3D%s"
#define FIRST_BACKOFF_NS (500 * MILLISECOND)
#define MAX_BACKOFF_NS (40 * SECOND)
/* A server that ends each watch at once gets no more requests than one that fails. */
#define SHORTEST_GOOD_WATCH_NS (10 * SECOND)
#define SHORTEST_WATCH_SECONDS 300
#define LIST_LIMIT_NS (2 * MINUTE)
#define REMINDER_NS (5 * MINUTE)

struct cluster {
	struct cluster_access access;
	struct loop *loop;
	struct watch on_change, wake;
	int wake_fd, stop_fd;
	pthread_t thread;
	bool started;

	/* The thread's own, but for the store. */
	struct api_client *client;
	struct feed feed;
	unsigned setbacks;
	uint64_t accepted_ns;	/* When the server accepted this watch; zero if it has not. */
	uint64_t complained_ns; /* Zero while all is well. */
};

uint64_t cluster_backoff_ns(unsigned setbacks, uint64_t random)
{
	uint64_t longest = MIN(FIRST_BACKOFF_NS << MIN(setbacks - 1, 16), MAX_BACKOFF_NS);
	return longest / 2 + random % (longest / 2);
}

static int take_bytes(void *context, const char *bytes, size_t len)
{
	return feed_take(&((struct cluster *)context)->feed, bytes, len);
}

static int list_pods(struct cluster *cluster, struct api_outcome *outcome)
{
	/*
	 * Version 0 is answered from the server's cache, which has an index by node. Asking for the
	 * newest, or for pages, makes many servers read every pod of the cluster from etcd.
	 */
	const char *node = cluster->access.node;
	CLEANUP(memory_drop) char *target = must_format(PODS_OF_NODE "&resourceVersion=0", node);
	const struct api_request request = { target, LIST_LIMIT_NS, NULL, take_bytes, cluster };
	feed_begin_list(&cluster->feed);
	int err = api_get(cluster->client, &request, outcome) ?: feed_end_list(&cluster->feed);
	if (!err)
		log_debug("listed %zu pods at version %s", cluster->feed.nr_listed,
			  cluster->feed.version);
	if (!err && !cluster->feed.nr_listed)
		log_warning(
			"the Kubernetes API has no pods on node %s; if that is not this node's name, give --kubernetes-node",
			node);
	return err;
}

static void note_accepted(void *context)
{
	struct cluster *cluster = context;
	cluster->accepted_ns = clock_now_ns();
	pod_store_set_current(cluster->feed.store, true);
	if (cluster->complained_ns)
		log_info("the Kubernetes API answers again");
	cluster->complained_ns = 0;
}

static int watch_pods(struct cluster *cluster, struct api_outcome *outcome)
{
	/* Agents that started together do not come back together. */
	uint64_t seconds = SHORTEST_WATCH_SECONDS + random_u64() % SHORTEST_WATCH_SECONDS;
	CLEANUP(memory_drop)
	char *target = must_format(
		PODS_OF_NODE
		"&watch=true&allowWatchBookmarks=true&resourceVersion=%s&timeoutSeconds=%" PRIu64,
		cluster->access.node, cluster->feed.version, seconds);
	const struct api_request request = { target, seconds * SECOND + MINUTE, note_accepted,
					     take_bytes, cluster };
	feed_begin_watch(&cluster->feed);
	cluster->accepted_ns = 0;
	int err = api_get(cluster->client, &request, outcome);
	pod_store_set_current(cluster->feed.store, false);
	if (cluster->accepted_ns && clock_now_ns() - cluster->accepted_ns >= SHORTEST_GOOD_WATCH_NS)
		cluster->setbacks = 0;

	/* 410 means that our version is too old, and 504 may mean that it is too new. */
	bool stale = err == -ESTALE || outcome->status == 410;
	if (stale || err == -EBADMSG || outcome->status == 504)
		*cluster->feed.version = '\0';
	log_debug("the watch of pods has ended%s",
		  *cluster->feed.version ? "" : ", and they must be listed again");
	/* Watches get cut. Only if the next request fails too is there something to tell. */
	return stale || (cluster->accepted_ns && err != -EBADMSG) ? 0 : err;
}

static void complain(struct cluster *cluster, int err, const struct api_outcome *outcome)
{
	uint64_t now = clock_now_ns();
	bool due = !cluster->complained_ns || now - cluster->complained_ns > REMINDER_NS;
	if (due)
		cluster->complained_ns = now;
	log_write(due ? LOG_LEVEL_WARNING : LOG_LEVEL_DEBUG,
		  "cannot watch pods at %s: %s; profiling goes on, and wick will try again",
		  cluster->access.url,
		  err == -EBADMSG ? "the answer is not Kubernetes's; check --kubernetes-url"
				  : outcome->problem);
}

/* False when told to stop. */
static bool pause_for(const struct cluster *cluster, uint64_t ns)
{
	struct pollfd stop = { cluster->stop_fd, POLLIN };
	return poll(&stop, 1, (int)(ns / MILLISECOND)) <= 0;
}

static void *follow_pods(void *context)
{
	struct cluster *cluster = context;
	struct api_outcome outcome;
	do {
		int err = *cluster->feed.version ? 0 : list_pods(cluster, &outcome);
		if (!err)
			err = watch_pods(cluster, &outcome);
		if (err && err != -ECANCELED)
			complain(cluster, err, &outcome);
		pod_store_expire(cluster->feed.store, clock_now_ns());
		cluster->setbacks++;
	} while (pause_for(cluster, outcome.retry_after_ns +
					    cluster_backoff_ns(cluster->setbacks, random_u64())));
	return NULL;
}

static void tell_of_change(void *context)
{
	struct cluster *cluster = context;
	eventfd_t count;
	eventfd_read(cluster->wake_fd, &count);
	cluster->on_change.fire(cluster->on_change.context);
}

static int start_thread(struct cluster *cluster)
{
	cluster->feed.store = pod_store_new(cluster->wake_fd);
	int err = cluster->wake_fd < 0 || cluster->stop_fd < 0 ? -EMFILE : 0;
	if (!err)
		err = loop_watch(cluster->loop, cluster->wake_fd, &cluster->wake);
	if (!err)
		err = thread_start("wick-pods", follow_pods, cluster, &cluster->thread);
	if (err)
		return log_failure(
			err,
			"cannot start to watch pods: %s; check the limits on threads and open files",
			strerror(-err));
	cluster->started = true;
	return 0;
}

int cluster_start(struct loop *loop, const struct cluster_options *options, struct watch on_change,
		  struct cluster **ret)
{
	CLEANUP(cluster_drop) struct cluster *cluster = NEW(struct cluster);
	*cluster = (struct cluster){
		.loop = loop,
		.on_change = on_change,
		.wake = { tell_of_change, cluster },
		.wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK),
		.stop_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK),
	};
	int err = cluster_access_find(options, &cluster->access);
	if (err || !cluster->access.url)
		return err;
	log_info("watching the pods of node %s at %s", cluster->access.node, cluster->access.url);
	err = api_client_new(&cluster->access, cluster->stop_fd, &cluster->client)
		      ?: start_thread(cluster);
	if (!err)
		*ret = MOVE(cluster);
	return err;
}

void cluster_free(struct cluster *cluster)
{
	if (!cluster)
		return;
	if (cluster->started) {
		eventfd_write(cluster->stop_fd, 1);
		pthread_join(cluster->thread, NULL);
	}
	loop_unwatch(cluster->loop, cluster->wake_fd);
	api_client_free(cluster->client);
	feed_drop(&cluster->feed);
	pod_store_free(cluster->feed.store);
	fd_drop(&cluster->wake_fd);
	fd_drop(&cluster->stop_fd);
	cluster_access_drop(&cluster->access);
	free(cluster);
}

struct pod_store *cluster_pods(const struct cluster *cluster)
{
	return cluster->feed.store;
}
