#include <linux/perf_event.h>
#include <string.h>

#include "base/clock.h"
#include "check.h"
#include "process/perf_events.h"

/* Above any pid_max, so that no real process answers for them. */
#define PARENT 5000000
#define CHILD 5000001
#define CODE 0x400000

struct fixture {
	struct loop *loop;
	struct process_table *table;
	struct event_queue queue;
};

static void ignore_progress(void *context)
{
}

static struct fixture fixture_following(bool follows_all)
{
	struct fixture fixture = { 0 };
	assert_int_equal(loop_new(&fixture.loop), 0);
	assert_int_equal(process_table_new(fixture.loop, follows_all,
					   (struct watch){ ignore_progress }, &fixture.table),
			 0);
	return fixture;
}

static struct fixture fixture_start(void)
{
	return fixture_following(true);
}

static void fixture_drop(struct fixture *fixture)
{
	event_queue_drop(&fixture->queue);
	process_table_free(fixture->table);
	loop_free(fixture->loop);
}

static void add_record(struct fixture *fixture, uint32_t type, uint16_t misc, const void *body,
		       size_t len, uint64_t time_ns)
{
	CLEANUP(buffer_drop) struct buffer record = { 0 };
	struct perf_event_header header = { type, misc, sizeof(header) + len + sizeof(time_ns) };
	buffer_append(&record, &header, sizeof(header));
	buffer_append(&record, body, len);
	buffer_append(&record, &time_ns, sizeof(time_ns));
	event_queue_add(&fixture->queue, record.data, record.len);
}

static void add_exec(struct fixture *fixture, uint32_t pid, const char *name, uint64_t time_ns)
{
	struct {
		uint32_t pid, tid;
		char name[16];
	} body = { pid, pid };
	memcpy(body.name, name, strlen(name) + 1);
	add_record(fixture, PERF_RECORD_COMM, PERF_RECORD_MISC_COMM_EXEC, &body, sizeof(body),
		   time_ns);
}

static void add_mapping(struct fixture *fixture, uint32_t pid, uint64_t inode, uint64_t time_ns)
{
	const struct {
		uint32_t pid, tid;
		uint64_t start, len, offset, device, inode, generation, flags;
		char path[8];
	} body = { pid, pid, CODE, 4096, .inode = inode, .path = "/prog" };
	add_record(fixture, PERF_RECORD_MMAP2, 0, &body, sizeof(body), time_ns);
}

static void add_task(struct fixture *fixture, uint32_t type, uint32_t pid, uint64_t time_ns)
{
	const uint32_t body[] = { pid, PARENT, pid, PARENT, 0, 0 };
	add_record(fixture, type, 0, body, sizeof(body), time_ns);
}

static void apply(struct fixture *fixture, uint64_t until_ns)
{
	event_queue_apply(&fixture->queue, until_ns, fixture->table, NULL);
}

static void assert_runs(struct fixture *fixture, pid_t pid, uint64_t time_ns, const char *name,
			uint64_t inode)
{
	struct process *process = process_table_at(fixture->table, pid, time_ns);
	assert_string_equal(process->invoked_as, name);
	assert_int_equal(process_table_prepare(fixture->table, process, time_ns), 0);
	struct region *region;
	assert_int_equal(address_space_find(&process->space, CODE, time_ns, time_ns, &region), 0);
	assert_int_equal(region->file->inode, inode);
}

/* In the order that two CPUs' rings would give them. */
static void add_short_life(struct fixture *fixture)
{
	add_exec(fixture, CHILD, "ls", 40);
	add_mapping(fixture, CHILD, 2, 50);
	add_task(fixture, PERF_RECORD_EXIT, CHILD, 60);
	add_exec(fixture, PARENT, "sh", 10);
	add_mapping(fixture, PARENT, 1, 20);
	add_task(fixture, PERF_RECORD_FORK, CHILD, 30);
}

TEST(events_from_several_rings_apply_in_time_order)
{
	CLEANUP(fixture_drop) struct fixture fixture = fixture_start();
	add_short_life(&fixture);
	add_task(&fixture, PERF_RECORD_FORK, CHILD, 70);
	apply(&fixture, 35);
	assert_runs(&fixture, CHILD, 55, "sh", 1);
	apply(&fixture, 100);
	assert_runs(&fixture, CHILD, 35, "sh", 1);
	assert_runs(&fixture, CHILD, 55, "ls", 2);
	assert_runs(&fixture, CHILD, 75, "sh", 1);
}

TEST(tasks_outside_the_namespace_leave_no_trace)
{
	CLEANUP(fixture_drop) struct fixture fixture = fixture_start();
	add_exec(&fixture, 0, "secret", 10);
	add_mapping(&fixture, 0, 1, 20);
	add_task(&fixture, PERF_RECORD_FORK, 0, 30);
	apply(&fixture, 100);
	assert_int_equal(process_table_size(fixture.table), 0);
}

TEST(the_dead_are_kept_until_their_samples_are_drained)
{
	CLEANUP(fixture_drop) struct fixture fixture = fixture_start();
	add_short_life(&fixture);
	apply(&fixture, 100);
	process_table_forget(fixture.table, 55, 55);
	assert_int_equal(process_table_size(fixture.table), 2);
	assert_runs(&fixture, CHILD, 58, "ls", 2);
	process_table_forget(fixture.table, 65, 65);
	assert_int_equal(process_table_size(fixture.table), 1);
}

TEST(after_lost_events_only_earlier_samples_are_trusted)
{
	CLEANUP(fixture_drop) struct fixture fixture = fixture_start();
	add_short_life(&fixture);
	apply(&fixture, 100);
	process_table_doubt(fixture.table, 25, 100);
	assert_runs(&fixture, PARENT, 22, "sh", 1);
	struct process *parent = process_table_at(fixture.table, PARENT, 80);
	assert_int_equal(process_table_prepare(fixture.table, parent, 80), -EAGAIN);
	while (parent->reading) {
		loop_run_once(fixture.loop);
		apply(&fixture, UINT64_MAX);
	}
	assert_int_equal(process_table_prepare(fixture.table, parent, 80), -ESRCH);
}

TEST(with_named_targets_only_their_descendants_are_kept)
{
	CLEANUP(fixture_drop) struct fixture strangers = fixture_following(false);
	add_short_life(&strangers);
	apply(&strangers, 100);
	assert_int_equal(process_table_size(strangers.table), 0);

	CLEANUP(fixture_drop) struct fixture family = fixture_following(false);
	process_table_at(family.table, PARENT, 1);
	add_short_life(&family);
	apply(&family, 100);
	assert_runs(&family, CHILD, 55, "ls", 2);
}

TEST(after_lost_events_a_stranger_may_be_a_descendant)
{
	CLEANUP(fixture_drop) struct fixture fixture = fixture_following(false);
	process_table_doubt(fixture.table, 1, 5);
	add_short_life(&fixture);
	apply(&fixture, 100);
	assert_runs(&fixture, CHILD, 55, "ls", 2);
}

TEST(a_sample_shows_up_an_exec_that_was_never_reported)
{
	CLEANUP(fixture_drop) struct fixture fixture = fixture_start();
	add_short_life(&fixture);
	apply(&fixture, 100);
	struct process_id before = { PARENT, 4 }, after = { PARENT, 5 };
	struct process *shell = process_table_identify(fixture.table, &before, 25);
	struct process *other = process_table_identify(fixture.table, &after, 90);
	assert_string_equal(shell->invoked_as, "sh");
	assert_string_equal(other->invoked_as, "");
	assert_null(other->space.layout);
	assert_ptr_equal(process_table_identify(fixture.table, &before, 26), shell);
}

TEST(a_flood_of_mappings_and_losses_rereads_proc_once_a_second_at_most)
{
	CLEANUP(fixture_drop) struct fixture fixture = fixture_start();
	pid_t pid = getpid();
	uint64_t started_ns = clock_now_ns(), nr_readings = 0;
	process_table_exec(fixture.table, pid, "jit", started_ns);
	for (uint64_t i = 0; i < 20000; i++) {
		uint64_t now = clock_now_ns(), start = CODE + i % 5000 * 8192;
		struct mapping_facts facts = { .start = start, .end = start + 4096, .path = "" };
		process_table_map(fixture.table, pid, &facts, now);
		if (i % 100 == 99)
			process_table_doubt(fixture.table, now, now);
		struct process *process = process_table_at(fixture.table, pid, now);
		process_table_prepare(fixture.table, process, now);
		nr_readings += process->reading;
		while (process->reading) {
			loop_run_once(fixture.loop);
			apply(&fixture, UINT64_MAX);
		}
	}
	assert_in_range(nr_readings, 1, 1 + (clock_now_ns() - started_ns) / SECOND);
}
