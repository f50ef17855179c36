#include "context/publishers.h"

#include <bpf/bpf.h>

#include "base/clock.h"
#include "base/workers.h"
#include "bpf/unwind/go_layout.h"
#include "context/entries.h"
#include "context/survey.h"

#define MAX_PUBLISHERS 16384
#define SYNC_INTERVAL (20 * MILLISECOND)
/* No event says that a context has been published. Most are at the start, so looks thin out. */
#define SHORTEST_PAUSE (100 * MILLISECOND)
#define LONGEST_PAUSE (2 * MINUTE)
#define YOUTH (30 * SECOND)
#define MAX_VAIN_LOOKS 3
#define IDLE_TIME (5 * MINUTE)
/* When the kernel's table is full, those with no sample for this long give way. */
#define CROWDED_IDLE_TIME (30 * SECOND)

struct publisher {
	struct process *process;
	struct publisher_info info;
	bool in_kernel;
	struct look *look;
	uint64_t seen_ns, looked_ns, objects_hash;
	uint32_t files_mapped; /* As of the last look. */
	/* Looks in a row that had a cause, each of which waits twice as long as the one before. */
	unsigned nr_prompted;
	unsigned nr_vain_looks; /* For keys, since the last new one. */
	bool is_unsettled, lacks_keys;
};

struct look {
	struct job job;
	struct publishers *table;
	struct publisher *publisher;
	bool holds_samples;
	struct survey survey;
};

struct publishers {
	struct publishers_options options;
	struct loop *loop;
	struct watch timer;
	struct workers *workers;
	struct hashmap by_process;
	uint32_t nr_in_kernel;
	uint64_t synced_ns;
	bool wants_room;
};

int publishers_new(struct loop *loop, const struct publishers_options *options,
		   struct publishers **ret)
{
	static const struct workers_options readers = {
		.name = "wick-context",
		.max_threads = 4,
		.max_queued = MAX_PUBLISHERS,
		.stall_ns = 100 * MILLISECOND,
		.hang_ns = 5 * SECOND,
	};
	CLEANUP(memory_drop) struct publishers *table = NEW(struct publishers);
	*table = (struct publishers){ *options, loop, options->on_progress,
				      .by_process = HASHMAP_OF(struct process_id) };
	int err = workers_new(loop, &readers, &table->workers);
	if (!err)
		*ret = MOVE(table);
	return err;
}

static void publisher_free(struct publisher *publisher)
{
	process_release(publisher->process);
	free(publisher);
}

void publishers_free(struct publishers *table)
{
	if (!table)
		return;
	loop_cancel_timer(table->loop, &table->timer);
	workers_free(table->workers);
	struct publisher *publisher;
	HASHMAP_EACH(publisher, &table->by_process)
		publisher_free(publisher);
	hashmap_drop(&table->by_process);
	free(table);
}

static struct publisher *find(const struct publishers *table, const struct process_id *id)
{
	return table ? hashmap_get(&table->by_process, id) : NULL;
}

static bool has_contexts(const struct publisher *publisher)
{
	return publisher->info.tls.kind || publisher->info.go.labels_offset;
}

static void tell_kernel(struct publishers *table, struct publisher *publisher)
{
	const struct process_id *id = &publisher->process->id;
	table->nr_in_kernel -= publisher->in_kernel;
	bool is_wanted = has_contexts(publisher);
	bool has_room = table->nr_in_kernel < table->options.map_capacity;
	table->wants_room |= is_wanted && !has_room;
	bool is_told = is_wanted && has_room &&
		       !bpf_map_update_elem(table->options.map_fd, id, &publisher->info, BPF_ANY);
	if (publisher->in_kernel && !is_told)
		bpf_map_delete_elem(table->options.map_fd, id);
	publisher->in_kernel = is_told;
	table->nr_in_kernel += is_told;
	table->options.control->has_publishers = table->nr_in_kernel > 0;
}

static void take_findings(struct publishers *table, struct publisher *publisher,
			  struct survey *survey)
{
	struct process *process = publisher->process;
	publisher->objects_hash = survey->objects_hash;
	publisher->is_unsettled = survey->is_unsettled;
	if (memcmp(&publisher->info.tls, &survey->tls, sizeof(survey->tls)) != 0) {
		publisher->info.tls = survey->tls;
		tell_kernel(table, publisher);
	}
	if (!survey->has_context)
		return;
	if (strcmp(process->published.service ?: "", survey->context.service ?: "") != 0) {
		free(process->published.service);
		process->published.service = MOVE(survey->context.service);
		process->published.renamings++;
	}
	if (survey->context.keys.len > process->published.keys.len)
		publisher->nr_prompted = publisher->nr_vain_looks = 0;
	buffer_drop(&process->published.keys);
	process->published.keys = survey->context.keys;
	survey->context.keys = (struct buffer){ 0 };
}

static void run_look(struct job *job)
{
	survey_run(&CONTAINER_OF(job, struct look, job)->survey);
}

static void end_look(struct job *job, bool cancelled)
{
	struct look *look = CONTAINER_OF(job, struct look, job);
	struct publisher *publisher = look->publisher;
	struct watch on_progress = look->table->options.on_progress;
	publisher->look = NULL;
	/* After an exec, what was read may belong to another program. */
	if (!cancelled && !look->survey.err && !publisher->process->ended_ns)
		take_findings(look->table, publisher, &look->survey);
	process_context_drop(&look->survey.context);
	free(look);
	if (!cancelled)
		on_progress.fire(on_progress.context);
}

static void start_look(struct publishers *table, struct publisher *publisher)
{
	pid_t pid = publisher->process->pid;
	struct look *look = publisher->look = NEW(struct look);
	*look = (struct look){ { run_look, end_look, pid },
			       table,
			       publisher,
			       .holds_samples = !publisher->looked_ns || publisher->lacks_keys,
			       .survey = { pid, publisher->objects_hash, publisher->info.tls } };
	publisher->looked_ns = clock_now_ns();
	publisher->files_mapped = publisher->process->files_mapped;
	publisher->nr_vain_looks += publisher->lacks_keys;
	publisher->lacks_keys = false;
	/* The first look often comes before main(), and the collector may be slow to come by. */
	if (look->holds_samples && !table->timer.due_ns)
		loop_set_timer(table->loop, &table->timer, publisher->looked_ns + SHORTEST_PAUSE);
	if (workers_submit(table->workers, &look->job))
		end_look(&look->job, true);
}

static void look_if_due(struct publishers *table, struct publisher *publisher, uint64_t now)
{
	const struct process *process = publisher->process;
	if (publisher->look)
		return;
	uint64_t since_ns = now - MIN(now, publisher->looked_ns);
	uint64_t age_ns = publisher->looked_ns - MIN(publisher->looked_ns, process->id.start_ns);
	bool has_cause = publisher->lacks_keys || publisher->is_unsettled ||
			 publisher->files_mapped != process->files_mapped;
	bool is_watched = age_ns < YOUTH || publisher->seen_ns > publisher->looked_ns;
	uint64_t pause_ns =
		MIN(SHORTEST_PAUSE / 4 << MIN(publisher->nr_prompted, 16), LONGEST_PAUSE);
	if (has_cause && since_ns >= pause_ns)
		publisher->nr_prompted++;
	else if (is_watched && since_ns >= CLAMP(2 * age_ns, SHORTEST_PAUSE, LONGEST_PAUSE))
		publisher->nr_prompted /= 2;
	else
		return;
	start_look(table, publisher);
}

int publishers_prepare(struct publishers *table, struct process *process)
{
	if (!table || !process->id.pid)
		return 0;
	struct publisher *publisher = find(table, &process->id);
	if (!publisher) {
		if (table->by_process.len >= MAX_PUBLISHERS || process_has_gone(process))
			return 0;
		publisher = NEW(struct publisher);
		publisher->process = process_share(process);
		hashmap_put(&table->by_process, &process->id, publisher);
		start_look(table, publisher);
	}
	publisher->seen_ns = clock_now_ns();
	/* A key is published before its use, so a look that starts now finds it, and the name. */
	bool awaits_keys = publisher->lacks_keys && publisher->nr_vain_looks < MAX_VAIN_LOOKS;
	if (awaits_keys && !publisher->look)
		start_look(table, publisher);
	return publisher->look && (publisher->look->holds_samples || awaits_keys) ? -EAGAIN : 0;
}

void publishers_notice(struct publishers *table, const struct process *process,
		       const struct region *region)
{
	if (!region->binary || !binary_has_go_labels(region->binary))
		return;
	struct publisher *publisher = find(table, &process->id);
	if (!publisher || publisher->info.go.labels_offset)
		return;
	CLEANUP(clues_drop) struct clues clues = { 0 };
	binary_copy_clues(region->binary, &clues);
	publisher->info.go = (struct go_labels_place){
		(int32_t)clues_get(&clues, "go_g_offset", (uint32_t)GO_TLS_G),
		clues_get(&clues, "go_labels_offset", 0),
		clues_get(&clues, "go_labels_are_map", 0),
	};
	tell_kernel(table, publisher);
}

void publishers_receive(struct publishers *table, const struct context_record *record)
{
	struct publisher *publisher = find(table, &record->process);
	if (!publisher ||
	    !context_lacks_keys(&record->context, &publisher->process->published.keys))
		return;
	publisher->lacks_keys = true;
	look_if_due(table, publisher, clock_now_ns());
}

bool publishers_know_of(const struct publishers *table, const struct process *process)
{
	const struct publisher *publisher = find(table, &process->id);
	return process->published.service || (publisher && has_contexts(publisher));
}

struct publisher_info publishers_info(const struct publishers *table, const struct process *process)
{
	const struct publisher *publisher = find(table, &process->id);
	return publisher ? publisher->info : (struct publisher_info){ 0 };
}

static void forget(struct publishers *table, struct publisher *publisher)
{
	publisher->info = (struct publisher_info){ 0 };
	tell_kernel(table, publisher);
	hashmap_remove(&table->by_process, &publisher->process->id);
	publisher_free(publisher);
}

void publishers_sync(struct publishers *table)
{
	uint64_t now = clock_now_ns();
	if (!table || now - table->synced_ns < SYNC_INTERVAL)
		return;
	table->synced_ns = now;
	bool wants_room = table->wants_room;
	table->wants_room = false;
	struct publisher *publisher;
	HASHMAP_EACH(publisher, &table->by_process) {
		/* One that has contexts stays, so that its first request after a lull has them. */
		uint64_t idle_ns = now - MIN(now, publisher->seen_ns);
		bool is_idle = has_contexts(publisher) ? wants_room && idle_ns > CROWDED_IDLE_TIME
						       : idle_ns > IDLE_TIME;
		if (publisher->look)
			continue;
		if (is_idle || process_has_gone(publisher->process)) {
			forget(table, publisher);
			continue;
		}
		if (has_contexts(publisher) && !publisher->in_kernel)
			tell_kernel(table, publisher);
		look_if_due(table, publisher, now);
	}
}
