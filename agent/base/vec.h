/* A growing array of any type. All zeros is an empty one; growing moves the items. */
#pragma once
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"

#define VEC(type)                \
	struct {                 \
		type *items;     \
		size_t len, cap; \
	}

static inline void *vec_grown(void *items, size_t *cap, size_t wanted, size_t item_size)
{
	if (items && wanted <= *cap)
		return items;
	*cap = MAX(wanted, *cap + *cap / 2 + 4);
	return must_realloc(items, *cap, item_size);
}

#define vec_item_size(vec) sizeof(__typeof__(*(vec)->items))

/* Makes room for @total items. */
#define vec_reserve(vec, total) \
	((vec)->items = vec_grown((vec)->items, &(vec)->cap, (total), vec_item_size(vec)))

#define vec_push(vec, ...)                                       \
	({                                                       \
		__typeof__(*(vec)->items) pushed_ = __VA_ARGS__; \
		vec_reserve(vec, (vec)->len + 1);                \
		(vec)->items[(vec)->len++] = pushed_;            \
	})

/* Removes and yields the first item, in time that grows with the length. */
#define vec_shift(vec)                                                    \
	({                                                                \
		__auto_type shifted_ = (vec)->items[0];                   \
		memmove((void *)(vec)->items, (void *)((vec)->items + 1), \
			--(vec)->len *vec_item_size(vec));                \
		shifted_;                                                 \
	})

#define vec_sort(vec, compare) \
	((vec)->len ? qsort((vec)->items, (vec)->len, vec_item_size(vec), compare) : (void)0)

#define vec_free(vec) (free((vec)->items), (vec)->items = NULL, (vec)->len = (vec)->cap = 0)

/* For CLEANUP: the items are a vector's first member. */
static inline void vec_drop(void *vec)
{
	free(*(void **)vec);
}

/* @item points at each item in turn. The body must not grow the vector. */
#define VEC_EACH(item, vec)                                                                 \
	for (__auto_type item = (vec)->items; (item) && (item) < (vec)->items + (vec)->len; \
	     (item)++)
