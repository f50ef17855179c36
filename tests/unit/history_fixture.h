/* Writes and reads a history in the running test's scratch folder. */
#pragma once
#include "base/clock.h"
#include "store/store.h"
#include "store/writer.h"

#define DAY (24 * HOUR)
#define EPOCH (20000 * DAY)
#define WINDOW (10 * SECOND)
#define ROOMY ((struct store_limits){ 256 * MIB, 30 * DAY })

/* Of a type in profile/types.h. */
struct profile *window_of(const char *type, uint64_t start_ns, uint64_t duration_ns);
/* @stack is "main;work" from the root, and @labels is "a=1,b=2". Every sample type gets @value. */
void add_stack(struct profile *window, const char *stack, const char *labels, int64_t value);
/* Writes, tidies, and frees @window. */
void keep(struct store_writer *writer, struct profile *window);
/* A CPU window with one stack of one service. */
void keep_one(struct store_writer *writer, uint64_t start_ns, const char *stack, int64_t value);

struct question {
	const char *type; /* NULL for cpu. */
	uint64_t since_ns, until_ns;
	const char *match, *excluded;
	struct store_shape shape;
};

struct store *open_history(const char *folder);
struct store_merged ask(const char *folder, struct question question);
void store_merged_drop(struct store_merged *merged);
/* Of the default sample type. */
int64_t total_of(const char *folder, struct question question);
/* What the samples with this stack have of sample type number @type. */
int64_t value_of(const struct profile *profile, const char *stack, unsigned type);
