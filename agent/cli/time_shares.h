/* The last lines of a recording: how its busy processes spent their time. */
#pragma once
#include "collect/thread_times.h"
#include "profile/profile.h"

/* @threads ascend by pid. If @is_filtered, only processes that are in @profile are shown. */
void print_time_shares(const struct thread_time_list *threads, const struct profile *profile,
		       bool is_filtered);
