/* Names for the kernel: an index of /proc/kallsyms, and the code that has come and gone since. */
#pragma once
#include "binary/binary.h"

struct kernel *kernel_new(struct library *library);
void kernel_free(struct kernel *kernel);
/* Borrowed. */
struct binary *kernel_binary(const struct kernel *kernel);
void kernel_trim(struct kernel *kernel);

void kernel_want_name(struct kernel *kernel, uint64_t address);
void kernel_fetch_names(struct kernel *kernel);
bool kernel_names_pending(const struct kernel *kernel);
void kernel_describe(struct kernel *kernel, uint64_t address, struct code_description *ret);
