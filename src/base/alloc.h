/* Allocation and growing arrays. Running out of memory aborts with a message: readers bound their
 * input, so no caller has a better answer. Everything is released with free(). */
#ifndef STAGECUT_ALLOC_H
#define STAGECUT_ALLOC_H

#include <stddef.h>
#include <stdlib.h>

#define COUNT_OF(array) ((int)(sizeof(array) / sizeof((array)[0])))
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))
#define CLAMP(x, low, high) MAX(low, MIN(x, high))

/* `count` zeroed items; never NULL. */
#define NEW(type, count) ((type *)alloc_zeroed(count, sizeof(type)))
#define COPY(items, count) alloc_copy(items, count, sizeof *(items))

/* Adds an item in amortized constant time: APPEND(items, count, value). The capacity is implied by
 * the count, so the array must have started as NULL or come from COPY, not from NEW. */
#define APPEND(items, count, ...)                                                                  \
    do {                                                                                           \
        (items) = alloc_grow(items, count, sizeof *(items));                                       \
        (items)[count] = (__VA_ARGS__);                                                            \
        (count)++;                                                                                 \
    } while (0)

void *alloc_zeroed(size_t count, size_t size) __attribute__((returns_nonnull));
void *alloc_resize(void *items, size_t count, size_t size) __attribute__((returns_nonnull));
void *alloc_copy(const void *items, size_t count, size_t size) __attribute__((returns_nonnull));
void *alloc_grow(void *items, size_t count, size_t size) __attribute__((returns_nonnull));

#endif
