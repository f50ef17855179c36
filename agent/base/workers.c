#include "base/workers.h"

#include <pthread.h>
#include <sys/eventfd.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/thread.h"

struct job_list {
	struct job *first, **end;
	unsigned len;
};

struct worker {
	struct workers *pool;
	bool busy;
	uint64_t lane, since_ns;
};

struct workers {
	struct workers_options options;
	struct loop *loop;
	struct watch finished_watch, wake_timer;
	int finished_fd;

	pthread_mutex_t lock; /* Guards what follows. */
	pthread_cond_t wake;
	struct job_list queued, finished;
	bool closed;
	unsigned references; /* The owner and each thread. */
	unsigned nr_threads;
	struct worker threads[];
};

static void list_push(struct job_list *list, struct job *job)
{
	job->next = NULL;
	*(list->first ? list->end : &list->first) = job;
	list->end = &job->next;
	list->len++;
}

static void finish_all(struct job *job, bool cancelled)
{
	while (job) {
		struct job *next = job->next;
		job->done(job, cancelled);
		job = next;
	}
}

static struct job *list_take_all(struct job_list *list)
{
	list->len = 0;
	return MOVE(list->first);
}

static const struct worker *worker_on_lane(const struct workers *pool, uint64_t lane)
{
	for (unsigned i = 0; i < pool->nr_threads; i++)
		if (pool->threads[i].busy && pool->threads[i].lane == lane)
			return &pool->threads[i];
	return NULL;
}

/* The link to the first job that may start now, or NULL. */
static struct job **next_runnable(struct workers *pool)
{
	uint64_t now = clock_now_ns();
	for (unsigned i = 0; i < pool->nr_threads; i++)
		if (pool->threads[i].busy &&
		    now - pool->threads[i].since_ns < pool->options.stall_ns)
			return NULL;
	for (struct job **link = &pool->queued.first; *link; link = &(*link)->next)
		if (!worker_on_lane(pool, (*link)->lane))
			return link;
	return NULL;
}

static void unlock_and_release(struct workers *pool)
{
	bool last = --pool->references == 0;
	pthread_mutex_unlock(&pool->lock);
	if (!last)
		return;
	close(pool->finished_fd);
	free(pool);
}

static void *work(void *argument)
{
	struct worker *self = argument;
	struct workers *pool = self->pool;
	pthread_mutex_lock(&pool->lock);
	while (!pool->closed) {
		struct job **link = next_runnable(pool);
		if (!link) {
			pthread_cond_wait(&pool->wake, &pool->lock);
			continue;
		}
		struct job *job = *link;
		*link = job->next;
		if (!job->next)
			pool->queued.end = link;
		pool->queued.len--;
		*self = (struct worker){ pool, true, job->lane, clock_now_ns() };

		pthread_mutex_unlock(&pool->lock);
		job->run(job);
		pthread_mutex_lock(&pool->lock);

		self->busy = false;
		list_push(&pool->finished, job);
		if (pool->finished.len == 1)
			eventfd_write(pool->finished_fd, 1);
	}
	unlock_and_release(pool);
	return NULL;
}

static void add_thread(struct workers *pool)
{
	struct worker *worker = &pool->threads[pool->nr_threads];
	worker->pool = pool;
	pthread_t thread;
	if (thread_start(pool->options.name, work, worker, &thread))
		return;
	pthread_detach(thread);
	pool->nr_threads++;
	pool->references++;
}

/* Runs from a timer, so that the jobs of one turn of the loop share one wake-up. */
static void wake_worker(void *context)
{
	struct workers *pool = context;
	pthread_mutex_lock(&pool->lock);
	bool runnable = next_runnable(pool), waiting = pool->queued.len;
	unsigned nr_busy = 0;
	for (unsigned i = 0; i < pool->nr_threads; i++)
		nr_busy += pool->threads[i].busy;
	if (runnable && nr_busy == pool->nr_threads && nr_busy < pool->options.max_threads)
		add_thread(pool);
	pthread_mutex_unlock(&pool->lock);
	if (runnable)
		pthread_cond_signal(&pool->wake);
	if (waiting)
		loop_set_timer(pool->loop, &pool->wake_timer,
			       clock_now_ns() + pool->options.stall_ns);
}

static void deliver_finished(void *context)
{
	struct workers *pool = context;
	eventfd_t count;
	eventfd_read(pool->finished_fd, &count);
	pthread_mutex_lock(&pool->lock);
	struct job *finished = list_take_all(&pool->finished);
	bool waiting = pool->queued.len;
	pthread_mutex_unlock(&pool->lock);
	if (!waiting)
		loop_cancel_timer(pool->loop, &pool->wake_timer);
	finish_all(finished, false);
}

int workers_new(struct loop *loop, const struct workers_options *options, struct workers **ret)
{
	CLEANUP(fd_drop) int fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	if (fd < 0)
		return -errno;
	struct workers *pool =
		must_calloc(1, sizeof(*pool) + options->max_threads * sizeof(struct worker));
	*pool = (struct workers){
		.options = *options,
		.loop = loop,
		.finished_watch = { deliver_finished, pool },
		.wake_timer = { wake_worker, pool },
		.lock = PTHREAD_MUTEX_INITIALIZER,
		.wake = PTHREAD_COND_INITIALIZER,
		.references = 1,
	};
	int err = loop_watch(loop, fd, &pool->finished_watch);
	if (err) {
		free(pool);
		return err;
	}
	pool->finished_fd = fd_move(&fd);
	*ret = pool;
	return 0;
}

void workers_free(struct workers *pool)
{
	if (!pool)
		return;
	loop_unwatch(pool->loop, pool->finished_fd);
	loop_cancel_timer(pool->loop, &pool->wake_timer);
	pthread_mutex_lock(&pool->lock);
	pool->closed = true;
	struct job *queued = list_take_all(&pool->queued);
	struct job *finished = list_take_all(&pool->finished);
	pthread_cond_broadcast(&pool->wake);
	unlock_and_release(pool);
	finish_all(finished, true);
	finish_all(queued, true);
}

static bool hangs(const struct workers *pool, uint64_t lane)
{
	const struct worker *worker = worker_on_lane(pool, lane);
	return worker && clock_now_ns() - worker->since_ns > pool->options.hang_ns;
}

bool workers_lane_hangs(struct workers *pool, uint64_t lane)
{
	pthread_mutex_lock(&pool->lock);
	bool result = hangs(pool, lane);
	pthread_mutex_unlock(&pool->lock);
	return result;
}

int workers_submit(struct workers *pool, struct job *job)
{
	int err = 0;
	pthread_mutex_lock(&pool->lock);
	if (hangs(pool, job->lane))
		err = -ETIMEDOUT;
	else if (pool->queued.len >= pool->options.max_queued)
		err = -EAGAIN;
	else
		list_push(&pool->queued, job);
	pthread_mutex_unlock(&pool->lock);
	if (!err)
		loop_set_timer(pool->loop, &pool->wake_timer, 0);
	return err;
}
