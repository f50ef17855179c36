#include "process/perf_events.h"

#include <linux/perf_event.h>
#include <sys/mman.h>
#include <sys/sysmacros.h>

#include "base/cursor.h"

struct event {
	struct perf_event_header header;
	struct cursor body;
	uint64_t time_ns;
};

static bool next_event(struct cursor *records, struct event *ret)
{
	struct perf_event_header header = { .type = cursor_u32(records) };
	header.misc = cursor_u16(records);
	header.size = cursor_u16(records);
	*ret = (struct event){ header, cursor_slice(records, header.size - sizeof(header) -
								     sizeof(uint64_t)) };
	ret->time_ns = cursor_u64(records);
	return !records->failed;
}

uint64_t last_event_time(const void *records, size_t len)
{
	struct cursor cursor = cursor_over(records, len);
	uint64_t time_ns = 0;
	for (struct event event; next_event(&cursor, &event);)
		time_ns = event.time_ns;
	return time_ns;
}

/* A task outside our PID namespace has pid 0. The rest of its record is not ours to read. */
static bool is_from_outside(struct event event)
{
	return event.header.type != PERF_RECORD_KSYMBOL && event.header.type != PERF_RECORD_LOST &&
	       (pid_t)cursor_u32(&event.body) <= 0;
}

void event_queue_add(struct event_queue *queue, const void *records, size_t len)
{
	struct cursor cursor = cursor_over(records, len);
	struct event event;
	for (size_t at = 0; next_event(&cursor, &event); at = cursor.at) {
		if (is_from_outside(event))
			continue;
		vec_push(&queue->events, { event.time_ns, queue->bytes.len });
		buffer_append(&queue->bytes, (const char *)records + at, event.header.size);
	}
}

static void apply_mapping(struct event *event, pid_t pid, struct process_table *table)
{
	struct cursor *body = &event->body;
	cursor_u32(body); /* The thread. */
	struct mapping_facts facts = { .start = cursor_u64(body) };
	facts.end = facts.start + cursor_u64(body);
	facts.offset = cursor_u64(body);
	uint32_t device_major = cursor_u32(body);
	facts.device = makedev(device_major, cursor_u32(body));
	facts.inode = cursor_u64(body);
	facts.generation = cursor_u64(body);
	cursor_u32(body); /* The protection. */
	facts.is_shared = cursor_u32(body) & MAP_SHARED;
	facts.path = cursor_string(body);
	if (!body->failed)
		process_table_map(table, pid, &facts, event->time_ns);
}

static void apply_name(struct event *event, pid_t pid, struct process_table *table)
{
	cursor_u32(&event->body); /* The thread. */
	if (event->header.misc & PERF_RECORD_MISC_COMM_EXEC)
		process_table_exec(table, pid, cursor_string(&event->body), event->time_ns);
}

static void apply_fork_or_exit(struct event *event, pid_t pid, struct process_table *table)
{
	pid_t parent = (pid_t)cursor_u32(&event->body);
	pid_t thread = (pid_t)cursor_u32(&event->body);
	if (event->header.type == PERF_RECORD_EXIT)
		process_table_exit(table, pid, thread, event->time_ns);
	else if (thread == pid)
		process_table_fork(table, pid, parent, event->time_ns);
}

static void apply_process_event(struct event *event, struct process_table *table)
{
	pid_t pid = (pid_t)cursor_u32(&event->body);
	if (event->header.type == PERF_RECORD_MMAP2)
		apply_mapping(event, pid, table);
	else if (event->header.type == PERF_RECORD_COMM)
		apply_name(event, pid, table);
	else
		apply_fork_or_exit(event, pid, table);
}

static void apply_kernel_symbol(struct cursor *body, struct library *library)
{
	uint64_t start = cursor_u64(body);
	uint32_t size = cursor_u32(body);
	cursor_u16(body); /* Its type. */
	bool went = cursor_u16(body) & PERF_RECORD_KSYMBOL_FLAGS_UNREGISTER;
	const char *name = cursor_string(body);
	if (!body->failed)
		library_note_kernel_code(library, start, size, went ? NULL : name);
}

static uint64_t apply_event(struct event *event, struct process_table *table,
			    struct library *library)
{
	switch (event->header.type) {
	case PERF_RECORD_MMAP2:
	case PERF_RECORD_COMM:
	case PERF_RECORD_FORK:
	case PERF_RECORD_EXIT:
		apply_process_event(event, table);
		return 0;
	case PERF_RECORD_KSYMBOL:
		apply_kernel_symbol(&event->body, library);
		return 0;
	case PERF_RECORD_LOST:
		cursor_u64(&event->body); /* The event's id. */
		return cursor_u64(&event->body);
	default:
		return 0;
	}
}

static int compare_events(const void *left, const void *right)
{
	const struct queued_event *a = left, *b = right;
	return a->time_ns != b->time_ns ? COMPARE(a->time_ns, b->time_ns)
					: COMPARE(a->offset, b->offset);
}

uint64_t event_queue_apply(struct event_queue *queue, uint64_t until_ns,
			   struct process_table *table, struct library *library)
{
	vec_sort(&queue->events, compare_events);
	CLEANUP(buffer_drop) struct buffer later = { 0 };
	uint64_t lost = 0;
	VEC_EACH(queued, &queue->events) {
		const char *record = queue->bytes.data + queued->offset;
		struct cursor cursor = cursor_over(record, queue->bytes.len - queued->offset);
		struct event event;
		next_event(&cursor, &event);
		if (event.time_ns <= until_ns)
			lost += apply_event(&event, table, library);
		else
			buffer_append(&later, record, event.header.size);
	}
	queue->bytes.len = queue->events.len = 0;
	event_queue_add(queue, later.data, later.len);
	process_table_settle(table, until_ns);
	return lost;
}

void event_queue_drop(struct event_queue *queue)
{
	buffer_drop(&queue->bytes);
	vec_free(&queue->events);
}
