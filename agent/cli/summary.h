#pragma once
#include "collect/account.h"

/* Tells, on standard error, what a recording caught and what it lacks. */
void print_summary(struct profile *profile, const struct account *account);
