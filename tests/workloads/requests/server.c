/*
 * server SECONDS [SCENE [LIBRARY]]: a pool of threads serves requests of three known costs, and
 * publishes OpenTelemetry's contexts. A request's number is in its ids, and its lowest bits are in
 * its stack, as calls of zero() and one(). At the end it prints "NUMBER KIND SECONDS" for each.
 *
 * Scenes: usual; flood, whose requests are tiny; late, which starts to publish after a while and
 * then adds a key; blocked, with a request that never ends; nameless, with no process context.
 */
#include <dlfcn.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdint.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "../burn.h"

#define THREADS 3
#define BITS 6
#define MAX_REQUESTS 100000

enum key {
	ROUTE,
	USER,
	POD,
	ADDED_LATE,
};

struct record {
	uint8_t trace_id[16], span_id[8];
	volatile uint8_t valid;
	uint8_t flags;
	uint16_t size;
	uint8_t attributes[612];
};

struct message {
	uint8_t bytes[512];
	size_t len;
};

static const char *const kinds[] = { "cheap", "medium", "costly" };
static const double costs[] = { 0.002, 0.004, 0.008 };

void attach_record(void *record) __attribute__((weak));
static void (*attach)(void *record);
static const char *scene;
static double seconds, spent[MAX_REQUESTS];
static atomic_ulong last_number;
static atomic_bool has_late_key;

static int is_scene(const char *name)
{
	return strcmp(scene, name) == 0;
}

static void put(struct message *out, int field, const void *bytes, size_t len)
{
	out->bytes[out->len++] = field << 3 | 2;
	if (len > 127)
		out->bytes[out->len++] = len | 128;
	out->bytes[out->len++] = len > 127 ? len >> 7 : len;
	memcpy(out->bytes + out->len, bytes, len);
	out->len += len;
}

static struct message wrapped(int field, struct message inner)
{
	struct message outer = { 0 };
	put(&outer, field, inner.bytes, inner.len);
	return outer;
}

static struct message text_value(const char *text)
{
	struct message value = { 0 };
	put(&value, 1, text, strlen(text));
	return value;
}

static void put_pair(struct message *out, int field, const char *key, struct message value)
{
	struct message pair = text_value(key);
	put(&pair, 2, value.bytes, value.len);
	put(out, field, pair.bytes, pair.len);
}

static void publish(size_t nr_keys)
{
	static const char *const keys[] = { "http.route", "user", "pod", "added.late" };
	static struct message payload;
	static volatile struct {
		uint64_t signature;
		uint32_t version, size;
		uint64_t published_ns;
		void *payload;
	} *header;
	if (!header) {
		int fd = memfd_create("OTEL_CTX", MFD_CLOEXEC);
		if (ftruncate(fd, sizeof(*header)))
			abort();
		header = mmap(NULL, sizeof(*header), PROT_READ | PROT_WRITE, MAP_PRIVATE, fd, 0);
		close(fd);
	}
	header->published_ns = 0;
	atomic_thread_fence(memory_order_seq_cst);
	struct message resource = { 0 }, list = { 0 };
	put_pair(&resource, 1, "service.name",
		 text_value(getenv("OTEL_SERVICE_NAME") ?: "checkout"));
	payload = wrapped(1, resource);
	put_pair(&payload, 2, "threadlocal.schema_version", text_value("tlsdesc_v1_dev"));
	for (size_t i = 0; i < nr_keys; i++) {
		struct message key = text_value(keys[i]);
		put(&list, 1, key.bytes, key.len);
	}
	put_pair(&payload, 2, "threadlocal.attribute_key_map", wrapped(5, list));
	header->signature = 0x5854435f4c45544f;
	header->version = 2;
	header->size = payload.len;
	header->payload = payload.bytes;
	atomic_thread_fence(memory_order_seq_cst);
	header->published_ns = nr_keys;
}

static void add_attribute(struct record *record, enum key key, const char *value)
{
	uint8_t *entry = record->attributes + record->size;
	entry[0] = key;
	entry[1] = strlen(value);
	memcpy(entry + 2, value, entry[1]);
	record->size += 2 + entry[1];
}

static void describe(struct record *record, uint64_t number)
{
	uint64_t big_endian = __builtin_bswap64(number);
	memset(record->trace_id, 0xab, 8);
	memcpy(record->trace_id + 8, &big_endian, 8);
	memcpy(record->span_id, &big_endian, 8);
	char user[24];
	snprintf(user, sizeof(user), "%lu", (unsigned long)number);
	record->size = 0;
	add_attribute(record, ROUTE, "replaced");
	add_attribute(record, USER, user);
	add_attribute(record, POD, "another's");
	add_attribute(record, ROUTE, kinds[number % 3]);
	if (has_late_key)
		add_attribute(record, ADDED_LATE, "yes");
}

static OWN_FRAME void work(double cost)
{
	for (double until = thread_cpu_seconds() + cost; thread_cpu_seconds() < until;)
		for (int i = 0; i < 20000; i++)
			STAY();
}

static void zero(uint64_t bits, int left, double cost);
static void one(uint64_t bits, int left, double cost);

static inline __attribute__((always_inline)) void descend(uint64_t bits, int left, double cost)
{
	if (left)
		(bits & 1 ? one : zero)(bits >> 1, left - 1, cost);
	else
		work(cost);
}

static OWN_FRAME void zero(uint64_t bits, int left, double cost)
{
	descend(bits, left, cost);
	__asm__ volatile("nop");
}

static OWN_FRAME void one(uint64_t bits, int left, double cost)
{
	descend(bits, left, cost);
	__asm__ volatile("nop; nop");
}

static OWN_FRAME void between_requests(double cost)
{
	work(cost);
	STAY();
}

/* Half of the requests end by detaching the record, and half by marking it invalid. */
static void *serve(void *unused)
{
	struct record record = { 0 };
	double scale = is_scene("flood") ? 0.02 : 1;
	for (double until = thread_cpu_seconds() + seconds / THREADS, began;
	     (began = thread_cpu_seconds()) < until;) {
		uint64_t number = ++last_number;
		record.valid = 0;
		STAY();
		describe(&record, number);
		STAY();
		record.valid = 1;
		attach(&record);
		descend(number, BITS, costs[number % 3] * scale);
		if (number % 2)
			attach(NULL);
		else
			record.valid = 0;
		spent[number % MAX_REQUESTS] = thread_cpu_seconds() - began;
		between_requests(0.0005 * scale);
	}
	attach(NULL);
	return NULL;
}

static OWN_FRAME void wait_for_ever(void)
{
	struct record record = { .valid = 1 };
	describe(&record, 7);
	attach(&record);
	puts("blocked");
	fflush(stdout);
	for (;;)
		pause();
}

/* It never touches the variable, so a library that was opened late has no block for it. */
static void *stand_by(void *unused)
{
	between_requests(seconds / 20);
	return NULL;
}

int main(int argc, char **argv)
{
	seconds = seconds_argument(argc, argv, 1);
	scene = argc > 2 ? argv[2] : "usual";
	if (is_scene("late"))
		between_requests(0.3);
	attach = attach_record;
	if (argc > 3)
		attach = (void (*)(void *))dlsym(dlopen(argv[3], RTLD_NOW), "attach_record");
	if (!is_scene("nameless"))
		publish(ADDED_LATE);
	if (is_scene("blocked"))
		wait_for_ever();
	pthread_t threads[THREADS + 1];
	for (int i = 0; i <= THREADS; i++)
		pthread_create(&threads[i], NULL, i < THREADS ? serve : stand_by, NULL);
	if (is_scene("late")) {
		between_requests(seconds / THREADS / 2);
		publish(ADDED_LATE + 1);
		has_late_key = 1;
	}
	for (int i = 0; i <= THREADS; i++)
		pthread_join(threads[i], NULL);
	for (unsigned long number = 1; number <= last_number && number < MAX_REQUESTS; number++)
		printf("%lu %s %f\n", number, kinds[number % 3], spent[number]);
	return 0;
}
