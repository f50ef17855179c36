/* Groups of flags that several commands share. */
#pragma once
#include "base/log.h"
#include "cli/options.h"

struct logging_options {
	enum log_level level;
	enum log_format format;
};

extern const struct flag sampling_flags[]; /* For a struct sampling_options. */
extern const struct flag naming_flags[];   /* For a struct library_options. */
extern const struct flag workload_flags[]; /* For a struct workload_options. */
extern const struct flag policy_flags[];   /* For a struct label_policy. */
extern const struct flag duty_flags[];	   /* For a struct duty_cycles. */
extern const struct flag budget_flags[];   /* For a struct budget_options. */
extern const struct flag page_flags[];	   /* For a struct access_options. */
extern const struct flag
	logging_flags[]; /* For a struct logging_options; with none they act at once. */

/* The last rows of a command that samples for a while. Takes its struct collector_options. */
#define COLLECTOR_FLAG_GROUPS(options)                                  \
	{ "Sampling", sampling_flags, &(options)->sampling },           \
		{ "Targets", policy_flags, &(options)->policy },        \
		{ "Workloads", workload_flags, &(options)->workloads }, \
		{ "Naming", naming_flags, &(options)->naming },         \
	{                                                               \
		"Logging", logging_flags                                \
	}

int flag_set_selector(const struct flag *flag, const char *text,
		      void *field); /* struct selector * */
