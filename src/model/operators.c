#include "model/operators.h"

#include "base/alloc.h"
#include "base/text.h"

double size_bytes(Size size, double batch, double element)
{
    double bytes = 0;
    for (int term = 0; term < SIZE_TERMS; term++)
        bytes +=
            size.bytes[term] * (term & KEEPS_TYPE ? 1 : element) * (term & KEEPS_BATCH ? 1 : batch);
    return bytes;
}

/* Samples add rows to a product with weights, and matrices to one of two activations. */
CapturedOp operator_at_batch(const CapturedOp *recorded, double batch)
{
    CapturedOp scaled = *recorded;
    Size *sizes[] = {&scaled.forward, &scaled.backward, &scaled.saved, &scaled.result};
    for (int i = 0; i < COUNT_OF(sizes); i++) {
        sizes[i]->bytes[0] *= batch;
        sizes[i]->bytes[KEEPS_TYPE] *= batch;
    }
    if (scaled.unbatched)
        return scaled;
    bool stacked =
        scaled.kind == OPERATOR_ATTENTION ||
        (scaled.kind == OPERATOR_PRODUCT && !scaled.weights && scaled.shape[SHAPE_COUNT] > 1);
    scaled.shape[stacked ? SHAPE_COUNT : SHAPE_ROWS] *= batch;
    scaled.flops *= batch;
    return scaled;
}

OperatorList operator_list_copy(const OperatorList *list)
{
    OperatorList copy = {COPY(list->items, list->count), list->count};
    for (CapturedOp *item = copy.items; item < copy.items + copy.count; item++) {
        item->name = text_copy(item->name);
        item->op = text_copy(item->op);
        item->shapes = text_copy(item->shapes);
    }
    return copy;
}

void operator_list_free(OperatorList *list)
{
    for (CapturedOp *item = list->items; item < list->items + list->count; item++) {
        free(item->name);
        free(item->op);
        free(item->shapes);
    }
    free(list->items);
}
