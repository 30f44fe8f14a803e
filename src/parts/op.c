#include "parts/op.h"

#include "base/alloc.h"

Op *ops_add(Ops *ops)
{
    if (ops->count == ops->capacity) {
        ops->capacity = 2 * ops->capacity + 8;
        ops->items = alloc_resize(ops->items, ops->capacity, sizeof(Op));
    }
    return &ops->items[ops->count++];
}
