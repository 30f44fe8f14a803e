#include "base/alloc.h"

#include <stdint.h>
#include <stdio.h>
#include <string.h>

static void *checked(void *memory)
{
    if (!memory) {
        fputs("stagecut: out of memory\n", stderr);
        abort();
    }
    return memory;
}

void *alloc_zeroed(size_t count, size_t size)
{
    return checked(calloc(count ? count : 1, size));
}

void *alloc_resize(void *items, size_t count, size_t size)
{
    return checked(count > SIZE_MAX / size ? NULL : realloc(items, count ? count * size : size));
}

void *alloc_copy(const void *items, size_t count, size_t size)
{
    size_t capacity = 1;
    while (capacity < count)
        capacity *= 2;
    void *copy = alloc_resize(NULL, capacity, size);
    return count ? memcpy(copy, items, count * size) : copy;
}

void *alloc_grow(void *items, size_t count, size_t size)
{
    int full = !items || (count & (count - 1)) == 0;
    return full ? alloc_resize(items, 2 * count, size) : items;
}
