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

/* A row for a struct sampling_options. */
#define RISKY_KERNEL_FLAG                                              \
	{ "allow-risky-kernel",                                        \
	  0,                                                           \
	  NULL,                                                        \
	  "sample even on a kernel that sampling is known to lock up", \
	  flag_set_true,                                               \
	  offsetof(struct sampling_options, allows_risky_kernel) }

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

/* The default of --cache-dir under systemd; NULL unless CACHE_DIRECTORY names one folder. */
const char *systemd_cache_dir(void);
