#pragma once
#include <stddef.h>
#include <sys/param.h> /* roundup, howmany */

/* Unlike the C library's, these evaluate each argument once. The counter lets them nest. */
#undef MIN
#undef MAX
#define MIN(a, b) PICK(<, a, b, __COUNTER__)
#define MAX(a, b) PICK(>, a, b, __COUNTER__)
#define PICK(order, a, b, unique) PICK_NAMED(order, a, b, unique)
#define PICK_NAMED(order, a, b, unique)                                                  \
	({                                                                               \
		__typeof__((a) + (b)) first_##unique = (a), second_##unique = (b);       \
		first_##unique order second_##unique ? first_##unique : second_##unique; \
	})

#define ARRAY_LEN(array) (sizeof(array) / sizeof((array)[0]))
#define CLAMP(value, low, high) MIN(MAX(value, low), high)
/* What qsort wants: below, at or above zero. */
#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))
#define CONTAINER_OF(pointer, type, member) ((type *)((char *)(pointer) - offsetof(type, member)))
#define PRINTF_LIKE(format_at) __attribute__((format(printf, format_at, (format_at) + 1)))

#define KIB 1024ULL
#define MIB (1024 * KIB)
#define GIB (1024 * MIB)
