/* What became of the samples of a window: taken = delivered + lost. */
#pragma once
#include <stdint.h>

#include "bpf/records.h"
#include "profile/profile.h"

/* Why a sample is in no profile. */
enum loss {
	LOSS_COUNTS_FULL,
	LOSS_WINDOW_FULL,
	LOSS_LABELS_LATE, /* A filter needed labels that had not come, so it was withheld. */
	LOSS_UNTRACKED,	  /* The kernel could not follow a call or a wait to its end. */
	NR_LOSSES,
};

/* How the user stack of a delivered sample ends. */
enum stack_end {
	STACK_WHOLE,
	STACK_KERNEL_ONLY, /* A kernel thread, or inside exec or exit: there is no user stack. */
	STACK_TOO_DEEP,	   /* This and all that follow end in a [truncated: ...] frame. */
	STACK_NO_UNWIND_INFO,
	STACK_UNSUPPORTED_RULE,
	STACK_UNREADABLE,
	STACK_BAD_RETURN,
	STACK_COPY_ENDED,
	STACK_32_BIT,
	STACK_FILE_UNAVAILABLE,
	STACK_MAPPINGS_UNKNOWN,
	STACK_MAPPING_CHANGED,
	STACK_BUFFER_FULL,
	STACK_TABLE_LATE,
	STACK_MOVED_ON,
	STACK_CODE_GONE,
	STACK_FROZEN,
	NR_STACK_ENDS,
};
#define FIRST_TRUNCATED_END STACK_TOO_DEEP

/* Only counters, so that accounts add up word by word. */
struct account {
	uint64_t
		taken; /* Of targets: what a filter drops does not count, wherever it is dropped. */
	uint64_t filtered_late;	      /* Samples that a filter dropped before the kernel knew to. */
	uint64_t ends[NR_STACK_ENDS]; /* Their sum is what was delivered. */
	uint64_t lost[NR_LOSSES];
	uint64_t finished_late;	   /* Delivered samples whose walk user space finished. */
	uint64_t ticks;		   /* That reached the sampler, whatever was running. */
	uint64_t suppressed_ticks; /* Ticks that never reached the sampler, whatever was running. */
	uint64_t skipped_runs;	   /* Of tracepoints' programs, whatever was running. */
	uint64_t lost_records;	   /* Mapping and process events that the kernel had no room for. */
	uint64_t untimed_waits;	   /* For which the table of threads had no room. */
	uint64_t frames, named_frames;
};

/* A few lower-case words, such as "too deep". */
const char *stack_end_text(enum stack_end end);
const char *loss_text(enum loss loss);

void account_add(struct account *total, const struct account *more);
uint64_t account_delivered(const struct account *account);
uint64_t account_truncated(const struct account *account);
uint64_t account_lost(const struct account *account);
/* In percent, of the samples that have a user stack. */
double account_whole_share(const struct account *account);

/* Records in @profile's comments how it was made and what it lacks. */
void account_annotate(const struct account *account, enum profile_type type,
		      struct profile *profile);

/* How full each bounded table was at the end of a window. */
struct table_use {
	const char *name; /* Lower case with underscores. */
	uint64_t used, capacity;
};
#define NR_TABLES 4

struct type_report {
	struct profile
		*profile; /* NULL for a type that is off. Borrowed; profile_share() keeps it. */
	struct account account;
};

/* What the collector hands over at each drain. */
struct window_report {
	struct type_report types[NR_PROFILE_TYPES];
	struct profile *profile; /* That of the type which was named first. */
	struct account account;	 /* Of all samples, each counted once. */
	struct table_use tables[NR_TABLES];
	uint32_t running_types; /* The profiles of the others are empty, and are not to be kept. */
	unsigned rate_shift;	/* How often the rate was halved for a budget. */
	uint64_t end_ns;	/* On clock_now_ns(). */
};
