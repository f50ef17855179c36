#include "collect/heap/watcher.h"

#include <bpf/bpf.h>

#include "base/clock.h"
#include "base/hashmap.h"
#include "base/log.h"
#include "base/workers.h"
#include "collect/heap/blindness.h"
#include "process/procfs.h"

#define TICK (250 * MILLISECOND)
/* A recording that ends with a process shows what it left, though a window may end in between. */
#define AFTERLIFE (2 * SECOND)
#define LONGEST_ADOPTION (20 * SECOND)
/* A program maps its libraries in a rush; a JIT goes on mapping for good. */
#define PROMPT_SCANS 16
#define SCAN_INTERVAL (5 * SECOND)
#define MAX_ENDED_PROCESSES 1024

struct watched {
	struct watcher *watcher;
	struct watch on_exit;
	int exit_fd;
	uint64_t start_ns, exec_count, code_pages; /* From its last notice. */
	uint64_t since_ns, scanned_ns, ended_ns;
	unsigned nr_scans;
	bool wants_scan;
	struct probed_files probed; /* Unless the errand has them. */
	struct errand *errand;
	struct sight sight;
};

/* A scan, or only the removal of probes. */
struct errand {
	struct job job;
	struct prober *prober;
	struct watcher *watcher;
	struct watched *watched; /* NULL once its probes are unwanted. */
	struct scan scan;
};

struct watcher {
	struct loop *loop;
	struct workers *workers;
	struct prober *prober;
	int allocated_fd;
	struct hashmap processes; /* By pid. */
	unsigned nr_alive;
	bool is_paused;
	uint64_t adopting_until_ns;
	struct watch tick;
	struct blindness blindness;
};

static void run_scan(struct job *job)
{
	struct errand *errand = CONTAINER_OF(job, struct errand, job);
	prober_scan(errand->prober, &errand->scan);
}

static void run_removal(struct job *job)
{
	probed_files_drop(&CONTAINER_OF(job, struct errand, job)->scan.probed);
}

static void end_errand(struct job *job, bool cancelled);

static struct errand *errand_new(struct watcher *watcher, void (*run)(struct job *), pid_t pid,
				 struct probed_files *probed)
{
	struct errand *errand = NEW(struct errand);
	*errand = (struct errand){ { run, end_errand, pid },
				   prober_share(watcher->prober),
				   watcher,
				   .scan = { pid, .probed = *probed } };
	*probed = (struct probed_files){ 0 };
	return errand;
}

static void errand_free(struct errand *errand)
{
	scan_drop(&errand->scan);
	prober_release(errand->prober);
	free(errand);
}

static void remove_later(struct watcher *watcher, pid_t pid, struct probed_files *probed)
{
	if (!probed->len)
		return;
	struct errand *errand = errand_new(watcher, run_removal, pid, probed);
	/* The process's own lane may be the one that hangs. */
	int err = workers_submit(watcher->workers, &errand->job);
	errand->job.lane = err ? 0 : errand->job.lane;
	if (err && workers_submit(watcher->workers, &errand->job))
		errand_free(errand);
}

static void start_scan(struct watched *watched, char *const *command)
{
	struct watcher *watcher = watched->watcher;
	uint64_t now = clock_now_ns();
	if (!watched->wants_scan || watched->errand || watched->ended_ns || watcher->is_paused ||
	    (watched->nr_scans >= PROMPT_SCANS && now - watched->scanned_ns < SCAN_INTERVAL))
		return;
	struct errand *errand = errand_new(watcher, run_scan, watched->sight.pid, &watched->probed);
	errand->watched = watched;
	if (command)
		scan_expect_command(&errand->scan, command);
	if (workers_submit(watcher->workers, &errand->job)) {
		watched->probed = errand->scan.probed;
		errand->scan.probed = (struct probed_files){ 0 };
		errand_free(errand);
		return;
	}
	watched->errand = errand;
	watched->wants_scan = false;
	watched->scanned_ns = now;
	watched->nr_scans++;
}

static void end_errand(struct job *job, bool cancelled)
{
	struct errand *errand = CONTAINER_OF(job, struct errand, job);
	struct watched *watched = errand->watched;
	struct scan *scan = &errand->scan;
	if (watched) {
		watched->errand = NULL;
		watched->probed = scan->probed;
		scan->probed = (struct probed_files){ 0 };
		sight_note_scan(&watched->sight, scan);
		if (watched->ended_ns)
			remove_later(errand->watcher, scan->pid, &watched->probed);
		start_scan(watched, NULL);
	} else if (!cancelled) {
		remove_later(errand->watcher, scan->pid, &scan->probed);
	}
	errand_free(errand);
}

static void remove_probes(struct watched *watched)
{
	if (watched->errand)
		MOVE(watched->errand)->watched = NULL;
	remove_later(watched->watcher, watched->sight.pid, &watched->probed);
}

static void measure(struct watched *watched)
{
	uint64_t allocated = 0;
	bpf_map_lookup_elem(watched->watcher->allocated_fd, &watched->sight.pid, &allocated);
	sight_note_memory(&watched->sight, allocated);
}

static void note_end(void *context)
{
	struct watched *watched = context;
	struct watcher *watcher = watched->watcher;
	if (watched->ended_ns)
		return;
	watched->ended_ns = clock_now_ns();
	watcher->nr_alive--;
	loop_unwatch(watcher->loop, watched->exit_fd);
	fd_drop(&watched->exit_fd);
	bpf_map_delete_elem(watcher->allocated_fd, &watched->sight.pid);
	/* A scan that is under way may still tell what the process was. */
	remove_later(watcher, watched->sight.pid, &watched->probed);
}

static void forget(struct watched *watched)
{
	struct watcher *watcher = watched->watcher;
	note_end(watched);
	remove_probes(watched);
	hashmap_remove(&watcher->processes, &watched->sight.pid);
	free(watched);
}

static void retire(struct watched *watched)
{
	blindness_note(&watched->watcher->blindness, &watched->sight, true);
	forget(watched);
}

static void on_tick(void *context)
{
	struct watcher *watcher = context;
	uint64_t now = clock_now_ns();
	struct watched *watched;
	HASHMAP_EACH(watched, &watcher->processes) {
		if (watched->ended_ns && now - watched->ended_ns > AFTERLIFE) {
			retire(watched);
			continue;
		}
		if (!watched->ended_ns && !watcher->is_paused)
			measure(watched);
		start_scan(watched, NULL);
	}
	if (watcher->processes.len > (watcher->is_paused ? watcher->nr_alive : 0))
		loop_set_timer(watcher->loop, &watcher->tick, now + TICK);
}

static void keep_ticking(struct watcher *watcher)
{
	if (!watcher->tick.due_ns)
		loop_set_timer(watcher->loop, &watcher->tick, clock_now_ns() + TICK);
}

static void on_exit_seen(void *context)
{
	struct watched *watched = context;
	measure(watched);
	note_end(watched);
	keep_ticking(watched->watcher);
}

static void start_afresh(struct watched *watched)
{
	watched->wants_scan = true;
	watched->nr_scans = 0;
	watched->sight.has_baseline = false;
	measure(watched);
}

static struct watched *admit(struct watcher *watcher, pid_t pid)
{
	if (watcher->nr_alive == MAX_WATCHED_PROCESSES ||
	    watcher->processes.len == MAX_ENDED_PROCESSES) {
		watcher->blindness.is_full = true;
		return NULL;
	}
	CLEANUP(memory_drop) struct watched *watched = NEW(struct watched);
	CLEANUP(fd_drop) int exit_fd = process_exit_fd(pid);
	*watched = (struct watched){ watcher, { on_exit_seen, watched }, .sight.pid = pid };
	if (exit_fd < 0 || loop_watch(watcher->loop, exit_fd, &watched->on_exit)) {
		watcher->blindness.nr_too_short++;
		return NULL;
	}
	watched->exit_fd = fd_move(&exit_fd);
	watched->since_ns = clock_now_ns();
	bpf_map_update_elem(watcher->allocated_fd, &pid, &(uint64_t){ 0 }, BPF_ANY);
	hashmap_put(&watcher->processes, &pid, watched);
	watcher->nr_alive++;
	start_afresh(watched);
	keep_ticking(watcher);
	return MOVE(watched);
}

int watcher_new(struct loop *loop, struct prober *prober, int allocated_fd, struct watcher **ret)
{
	static const struct workers_options workers = {
		.name = "wick-heap",
		.max_threads = 4,
		.max_queued = 2 * MAX_ENDED_PROCESSES,
		.stall_ns = 20 * MILLISECOND,
		.hang_ns = MINUTE,
	};
	struct watcher *watcher = NEW(struct watcher);
	*watcher = (struct watcher){
		loop, NULL, prober, allocated_fd, HASHMAP_OF(pid_t), .tick = { on_tick, watcher }
	};
	int err = workers_new(loop, &workers, &watcher->workers);
	if (err)
		watcher_free(watcher);
	else
		*ret = watcher;
	return err;
}

void watcher_free(struct watcher *watcher)
{
	if (!watcher)
		return;
	struct watched *watched;
	HASHMAP_EACH(watched, &watcher->processes)
		forget(watched);
	hashmap_drop(&watcher->processes);
	workers_free(watcher->workers);
	loop_cancel_timer(watcher->loop, &watcher->tick);
	prober_release(watcher->prober);
	blindness_drop(&watcher->blindness);
	free(watcher);
}

void watcher_adopt(struct watcher *watcher, pid_t pid, char *const *command)
{
	struct process_status status;
	if (hashmap_get(&watcher->processes, &pid) || procfs_read_status(pid, &status))
		return;
	struct watched *watched = admit(watcher, pid);
	if (!watched)
		return;
	memcpy(watched->sight.name, status.name, THREAD_NAME_SIZE);
	watcher->adopting_until_ns = clock_now_ns() + LONGEST_ADOPTION;
	start_scan(watched, command);
}

bool watcher_is_adopting(const struct watcher *watcher)
{
	const struct watched *watched;
	HASHMAP_EACH(watched, &watcher->processes)
		if (!watched->start_ns && watched->errand)
			return clock_now_ns() < watcher->adopting_until_ns;
	return false;
}

void watcher_notice(struct watcher *watcher, const struct heap_notice *notice)
{
	const struct process_id *id = &notice->key.process;
	pid_t pid = (pid_t)id->pid;
	struct watched *watched = hashmap_get(&watcher->processes, &pid);
	if (watched && (watched->start_ns ? watched->start_ns != id->start_ns
					  : watched->ended_ns && watched->ended_ns < id->start_ns))
		retire(MOVE(watched));
	watched = watched ? watched : admit(watcher, pid);
	if (!watched)
		return;
	if (watched->start_ns && watched->exec_count != id->exec_count) {
		watched->sight = (struct sight){ pid };
		start_afresh(watched);
	}
	watched->wants_scan |= watched->code_pages != notice->code_pages;
	watched->start_ns = id->start_ns;
	watched->exec_count = id->exec_count;
	watched->code_pages = notice->code_pages;
	memcpy(watched->sight.name, notice->key.process_name, THREAD_NAME_SIZE);
	start_scan(watched, NULL);
}

void watcher_dismiss(struct watcher *watcher, pid_t pid)
{
	struct watched *watched = hashmap_get(&watcher->processes, &pid);
	if (watched)
		forget(watched);
}

void watcher_set_paused(struct watcher *watcher, bool is_paused)
{
	if (watcher->is_paused == is_paused)
		return;
	watcher->is_paused = is_paused;
	struct watched *watched;
	HASHMAP_EACH(watched, &watcher->processes) {
		if (watched->ended_ns)
			continue;
		if (is_paused) {
			measure(watched);
			remove_probes(watched);
			continue;
		}
		watched->since_ns = clock_now_ns();
		start_afresh(watched);
		start_scan(watched, NULL);
	}
	keep_ticking(watcher);
}

enum block_fate watcher_judge(const struct watcher *watcher, const struct live_block *block)
{
	const struct watched *watched =
		hashmap_get(&watcher->processes, &(pid_t){ (pid_t)block->pid });
	if (!watched || block->time_ns < watched->since_ns ||
	    block->exec_count < watched->exec_count)
		return BLOCK_GONE;
	return watched->ended_ns ? BLOCK_LEFT_AT_EXIT : BLOCK_IN_USE;
}

void watcher_annotate(struct watcher *watcher, struct profile *profile)
{
	struct watched *watched;
	HASHMAP_EACH(watched, &watcher->processes) {
		/* One that is still mapping its libraries may yet bring an allocator. */
		bool is_settled = !watched->errand && clock_now_ns() - watched->scanned_ns > TICK;
		if (is_settled || watched->ended_ns || watcher->is_paused)
			blindness_note(&watcher->blindness, &watched->sight, watched->ended_ns);
	}
	blindness_tell(&watcher->blindness, profile);
}
