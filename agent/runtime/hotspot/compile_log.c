#include "runtime/hotspot/compile_log.h"

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/text.h"

#define LOG_NAME "Compilation events"
#define FINISHED "nmethod "
#define SEARCHED_WORDS 2048
/* A lock, whose size varies, then the name, the length, two more numbers and the records. */
#define LOG_WORDS 40
#define MAX_RECORDS 256

struct record {
	double seconds; /* Zero until it is used. */
	uint64_t thread, text_address;
	char text[256]; /* Starts with the compile id, after FINISHED if the code is in place. */
};

static bool is_name(struct target_memory *memory, uint64_t address)
{
	char text[sizeof(LOG_NAME)];
	return memory_read(memory, address, text, sizeof(text)) &&
	       memcmp(text, LOG_NAME, sizeof(text)) == 0;
}

static void try_log(struct compile_log *log, struct target_memory *memory, uint64_t address)
{
	uint64_t words[LOG_WORDS];
	if (!memory_may_point(address) || !memory_read(memory, address, words, sizeof(words)))
		return;
	for (size_t i = 2; i + 2 < LOG_WORDS && !log->records; i++) {
		uint32_t length = words[i], next = words[i] >> 32;
		if (length <= MAX_RECORDS && next < length && memory_may_point(words[i + 2]) &&
		    (is_name(memory, words[i - 1]) || is_name(memory, words[i - 2]))) {
			log->nr_records = length;
			log->records = words[i + 2];
		}
	}
}

/* By looking, so that a stripped file will do. */
static void find_log(struct compile_log *log, struct target_memory *memory)
{
	uint64_t words[SEARCHED_WORDS];
	log->was_sought = true;
	memory_read(memory, log->search_from, words, sizeof(words));
	for (size_t i = 0; i < SEARCHED_WORDS && !log->records; i++)
		try_log(log, memory, words[i]);
}

struct event {
	uint32_t id;
	bool is_finish, is_earlier;
};

static size_t read_events(const struct compile_log *log, struct target_memory *memory,
			  uint64_t uptime_ns, struct event *out)
{
	CLEANUP(memory_drop)
	struct record *records = must_calloc(log->nr_records, sizeof(*records));
	memory_read(memory, log->records, records, log->nr_records * sizeof(*records));
	size_t count = 0;
	for (size_t i = 0; i < log->nr_records; i++) {
		struct record *record = &records[i];
		if (record->text_address !=
		    log->records + i * sizeof(*record) + offsetof(struct record, text))
			return 0;
		if (!(record->seconds > 0))
			continue;
		record->text[sizeof(record->text) - 1] = '\0';
		bool is_finish = text_starts_with(record->text, FINISHED);
		out[count++] =
			(struct event){ strtoul(record->text + (is_finish ? strlen(FINISHED) : 0),
						NULL, 10),
					is_finish, record->seconds * SECOND < (double)uptime_ns };
	}
	return count;
}

/*
 * With one event from before the moment, the log holds all since. A native method's wrapper is not
 * logged, but it is in place as soon as it has its id, so a higher id from before vouches for it.
 */
static bool was_in_place(const struct event *events, size_t count, uint32_t id)
{
	bool is_reached = false, is_logged = false;
	for (const struct event *event = events; event < events + count; event++) {
		if (event->id == id && event->is_finish)
			return event->is_earlier;
		is_logged |= event->id == id;
		is_reached |= event->is_earlier && event->id > id;
	}
	return is_reached && !is_logged;
}

bool compile_log_predates(struct compile_log *log, struct target_memory *memory,
			  const compile_id_list *ids, uint64_t uptime_ns)
{
	/* The JVM knows when it started only once it has made the log. */
	if (uptime_ns && !log->was_sought)
		find_log(log, memory);
	struct event events[MAX_RECORDS];
	size_t count = log->records ? read_events(log, memory, uptime_ns, events) : 0;
	VEC_EACH(id, ids)
		if (!was_in_place(events, count, *id))
			return false;
	return true;
}
