/*
 * Pauses and resumes the collector's types for the duty cycle and for captures, and ends a window
 * at each change, so that every profile was sampled for all of its duration.
 */
#pragma once
#include "collect/collector.h"
#include "schedule/duty_cycle.h"

struct captured_window {
	struct profile *profile;
	struct account account;
};

struct captured_windows {
	struct captured_window *items;
	size_t len, cap;
};

/* A wish for the next @length_ns of one type. Its maker sets the first three and keeps it in place.
 */
struct capture {
	enum profile_type type;
	uint64_t length_ns;
	int event_fd; /* Written to when there is something to take. */

	uint64_t start_ns, end_ns; /* Each is zero until it has come. */
	struct captured_windows windows;
	bool is_complete;
};

struct schedule;

/* Borrows @cycles. @types are all that the collector has. */
int schedule_new(struct loop *loop, const struct duty_cycles *cycles, uint32_t types,
		 const char *host_name, struct schedule **ret);
/* Every capture must have been removed. */
void schedule_free(struct schedule *schedule);
DEFINE_DROP(schedule)

/* The types that the collector is to start without. */
uint32_t schedule_paused(const struct schedule *schedule);
/* With NULL it leaves the collector alone from then on. */
void schedule_drive(struct schedule *schedule, struct collector *collector);
/* For each window, before it goes anywhere else: notes the duty cycle in it, and feeds captures. */
void schedule_deliver(struct schedule *schedule, const struct window_report *report);

/* The rest is for any thread. */
uint32_t schedule_types(const struct schedule *schedule);
void schedule_add_capture(struct schedule *schedule, struct capture *capture);
void schedule_remove_capture(struct schedule *schedule, struct capture *capture);
/* Moves the windows so far to @out, whose profiles the caller frees. True if they are the last. */
bool schedule_take_windows(struct schedule *schedule, struct capture *capture,
			   struct captured_windows *out);
