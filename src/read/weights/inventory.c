#include "read/weights/inventory.h"

#include "base/alloc.h"
#include "base/text.h"
#include "parts/part.h"
#include "read/weights/quantization.h"

#include <math.h>
#include <string.h>

static bool find_dtype(const char *name, DtypeId *found)
{
    for (*found = 0; *found < DTYPE_COUNT; ++*found)
        if (text_equal(dtypes[*found].name, name))
            return true;
    return false;
}

/* Matrices of integers hold several weights in each; those of 8 bits with a sign, only where the
 * config says so. */
static Entry entry_of(const Tensor *tensor, Stored packing, bool packs_experts)
{
    Entry entry = {.tensor = tensor, .name = tensor_name_parse(tensor->name), .layer = NO_LAYER};
    bool is_mask = tensor->shape.rank == 4 && entry.name.is_bias;
    bool is_signed_byte = text_equal(tensor->type, "i8");
    entry.parameters =
        entry.name.is_parameter && !is_mask ? tensor->count * shape_elements(&tensor->shape) : 0;
    if (find_dtype(tensor->type, &entry.stored.dtype))
        return entry;
    entry.stored.dtype = is_signed_byte ? DTYPE_INT8 : DTYPE_FP32;
    entry.packed =
        entry.parameters && tensor->shape.rank >= 2 && entry.name.matrix != MATRIX_OTHER &&
        entry.name.matrix != MATRIX_ROUTER &&
        (is_signed_byte ? packs_experts && entry.name.expert
                        : text_equal(tensor->type, "u8") || text_ends(tensor->type, "32"));
    entry.packed |= entry.parameters &&
                    (text_ends(tensor->name, "qweight") || text_ends(tensor->name, "_packed"));
    if (!entry.packed)
        return entry;
    bool microscaled = is_signed_byte || text_ends(tensor->name, "_blocks");
    entry.parameters = tensor->bytes * 8 / (microscaled ? 4 : packing.bits);
    entry.stored = microscaled ? (Stored){.dtype = DTYPE_MXFP4} : packing;
    return entry;
}

Inventory inventory_of(const Checkpoint *checkpoint, const Json *config, const Json *quantization)
{
    Inventory inventory = {NEW(Entry, checkpoint->count), checkpoint->count};
    Stored packing = quantization_packing(quantization);
    bool packs_experts = text_equal(json_string(config, "expert_dtype", NULL), "fp4");
    for (int i = 0; i < checkpoint->count; i++)
        inventory.entries[i] = entry_of(&checkpoint->tensors[i], packing, packs_experts);
    return inventory;
}

/* One use in one layer. */
typedef struct {
    double bytes, parameters; /* of its tensors */
    const Entry *largest;
    double elements; /* that the layer's operators hold */
    double tied;     /* of those */
} WeightSums;

typedef WeightSums SumsByUse[USE_COUNT];

static void count_entry(WeightSums *sums, const Entry *entry)
{
    sums->bytes += entry->tensor->bytes;
    sums->parameters += entry->parameters;
    if (!sums->largest || entry->parameters > sums->largest->parameters)
        sums->largest = entry;
}

static void count_operators(const Model *model, int layer, Ops *ops, WeightSums *by_use)
{
    parts_emit_weights(model, layer, ops);
    for (const Op *op = ops->items; op < ops->items + ops->count; op++) {
        by_use[op_weight_use(op)].elements += op_own_weight(op);
        by_use[op_weight_use(op)].tied += op->weight.tied;
    }
}

static void join(WeightSums *sums, WeightSums *more)
{
    sums->bytes += more->bytes;
    sums->elements += more->elements;
    if (more->largest && (!sums->largest || more->largest->parameters > sums->largest->parameters))
        sums->largest = more->largest;
}

static Stored stored_of(const WeightSums *sums, Stored configured)
{
    if (!sums->largest || !sums->elements || sums->bytes <= 0)
        return configured;
    Stored stored = sums->largest->stored;
    if (configured.bits && dtype_is_quantized(stored.dtype))
        stored = configured;
    stored.bits = 8 * sums->bytes / sums->elements;
    stored.trainable = !dtype_is_quantized(stored.dtype);
    return stored;
}

/* Uses whose tensors and operators disagree were told apart wrongly, and so share their bytes; if
 * they have no operators, with the largest use. */
static void weigh_layer(WeightSums *by_use, Storage *storage)
{
    WeightSums pool = {0};
    bool pooled[USE_COUNT] = {0};
    WeightUse largest = 0;
    for (WeightUse use = 0; use < USE_COUNT; use++) {
        WeightSums *sums = &by_use[use];
        pooled[use] =
            !sums->tied && !(fabs(sums->parameters - sums->elements) < sums->elements / 20);
        if (pooled[use])
            join(&pool, sums);
        largest = !sums->tied && sums->elements > by_use[largest].elements ? use : largest;
    }
    if (!pool.elements || !pool.bytes) {
        join(&pool, pooled[largest] ? &(WeightSums){0} : &by_use[largest]);
        pooled[largest] = true;
    }
    for (WeightUse use = 0; use < USE_COUNT; use++)
        if (!by_use[use].tied)
            storage->uses[use] = stored_of(pooled[use] ? &pool : &by_use[use], storage->uses[use]);
}

/* Every user of a shared weight has it as its first user does, and any bias of its own likewise;
 * what that bias weighs more or less goes to the layer's other weights. */
static void weigh_tie(WeightSums *by_use, Storage *storage, Stored *shared)
{
    for (WeightUse use = USE_EMBEDDING; use <= USE_LOGITS; use++) {
        WeightSums *sums = &by_use[use];
        if (!sums->tied)
            continue;
        if (shared->bits)
            by_use[USE_OTHER].bytes +=
                sums->bytes - (sums->elements - sums->tied) * shared->bits / 8;
        else
            *shared = stored_of(sums, storage->uses[use]);
        storage->uses[use] = *shared;
    }
}

/* A model that is mostly quantized can only be served, and computes in 16 bits. */
static void choose_defaults(const Inventory *inventory, Model *model)
{
    double parameters[DTYPE_COUNT] = {0}, quantized = 0;
    for (const Entry *entry = inventory->entries; entry < inventory->entries + inventory->count;
         entry++) {
        parameters[entry->stored.dtype] += entry->parameters;
        quantized +=
            dtype_is_quantized(entry->stored.dtype) ? entry->parameters : -entry->parameters;
    }
    DtypeId half = parameters[DTYPE_BF16] > parameters[DTYPE_FP16] ? DTYPE_BF16 : DTYPE_FP16;
    model->usual.precision =
        quantized < 0 && parameters[DTYPE_FP32] > parameters[half] ? DTYPE_FP32 : half;
    if (quantized > 0)
        model->usual.schedule = SCHEDULE_SERVE;
}

static void warn_left_out(const Inventory *inventory, Model *model)
{
    double bytes = 0;
    const char *example = NULL;
    for (const Entry *entry = inventory->entries; entry < inventory->entries + inventory->count;
         entry++)
        if (entry->layer == NO_LAYER && entry->name.matrix != MATRIX_LOGITS) {
            bytes += entry->tensor->bytes;
            example = example ? example : entry->tensor->name;
        }
    if (example)
        strings_add(&model->warnings,
                    "%s of tensors belong to no layer that is planned, such as %.80s",
                    format_size(bytes).text, example);
}

void inventory_weigh(const Inventory *inventory, Model *model)
{
    SumsByUse *by_use = NEW(SumsByUse, model->layer_count);
    double parameters = 0;
    for (const Entry *entry = inventory->entries; entry < inventory->entries + inventory->count;
         entry++)
        if (entry->layer != NO_LAYER) {
            count_entry(&by_use[entry->layer][tensor_name_use(entry->name)], entry);
            parameters += entry->parameters;
        }
    model->parameters = round(parameters);
    if (!model->storage)
        model->storage = NEW(Storage, model->layer_count);
    Ops ops = {0};
    Stored shared = {0};
    for (int i = 0; i < model->layer_count; i++) {
        count_operators(model, i, &ops, by_use[i]);
        weigh_tie(by_use[i], &model->storage[i], &shared);
        weigh_layer(by_use[i], &model->storage[i]);
    }
    choose_defaults(inventory, model);
    warn_left_out(inventory, model);
    free(ops.items);
    free(by_use);
}
