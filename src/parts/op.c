#include "parts/op.h"

#include "base/alloc.h"
#include "base/text.h"

Op *ops_add(Ops *ops)
{
    if (ops->count == ops->capacity) {
        ops->capacity = 2 * ops->capacity + 8;
        ops->items = alloc_resize(ops->items, ops->capacity, sizeof(Op));
    }
    return &ops->items[ops->count++];
}

WeightUse op_weight_use(const Op *op)
{
    if (op->weight.use != USE_OTHER)
        return op->weight.expert ? USE_EXPERTS : op->weight.use;
    if (text_equal(op->name, "lookup"))
        return USE_EMBEDDING;
    return text_equal(op->name, "logits") ? USE_LOGITS : USE_OTHER;
}
