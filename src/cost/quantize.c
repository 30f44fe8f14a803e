#include "cost/quantize.h"

#include "base/alloc.h"
#include "base/text.h"
#include "model/blocks.h"

/* A format as it applies to one layer. */
typedef struct {
    const WeightFormat *format;
    const PartList *parts;
    bool wider;
    int experts; /* of the model */
} Recipe;

static bool is_wider(Wider where, int block, int blocks)
{
    bool first = block < blocks / 8;
    if (where == WIDER_ENDS_AND_THIRDS)
        return first || block >= 7 * blocks / 8 || (block - blocks / 8) % 3 == 2;
    return where == WIDER_EVERYWHERE || (where == WIDER_FIRST_EIGHTH && first);
}

/* Rows that are no whole number of a type's blocks get one with smaller blocks, and more bits. */
static double fitted_bits(DtypeId dtype, double row)
{
    if (dtypes[dtype].block && (long)row % dtypes[dtype].block) {
        DtypeId smaller = dtype == DTYPE_Q6_K   ? DTYPE_Q8_0
                          : dtype == DTYPE_Q5_K ? DTYPE_Q5_1
                          : dtype == DTYPE_Q4_K ? DTYPE_Q5_0
                                                : DTYPE_Q4_0;
        dtype = (long)row % dtypes[smaller].block ? DTYPE_FP16 : smaller;
    }
    return dtypes[dtype].bits;
}

/* Beside 8 experts keys and values weigh little, and llama.cpp leaves them 8 bits. */
static double mixer_input_bits(const Recipe *recipe, const Op *op)
{
    double row = op->shape.inner, usual = fitted_bits(recipe->format->dtype, row);
    if (!text_equal(op->name, "qkv"))
        return usual;
    double values = parts_dimension(recipe->parts, "kv_heads") / op->shape.columns *
                    parts_dimension(recipe->parts, "value_dim");
    if (recipe->experts == 8)
        return usual + 2 * values * (fitted_bits(DTYPE_Q8_0, row) - usual);
    return usual + (recipe->wider ? values * (fitted_bits(recipe->format->wider, row) - usual) : 0);
}

static Stored mixed(const Recipe *recipe, const Op *op)
{
    const WeightFormat *format = recipe->format;
    WeightUse use = op_weight_use(op);
    DtypeId dtype = format->dtype;
    double row = use == USE_EMBEDDING ? op->shape.columns : op->shape.inner;
    if (use == USE_OTHER)
        return stored_as(op->kind == OP_MATMUL && !op->in_block ? DTYPE_FP16 : DTYPE_FP32);
    if (use == USE_MIXER_INPUT)
        return (Stored){mixer_input_bits(recipe, op), dtype};
    if (use == USE_LOGITS || op->weight.tied > 0)
        dtype = dtype == DTYPE_Q8_0 ? dtype : DTYPE_Q6_K;
    else if (use == USE_MIXER_OUTPUT && recipe->experts == 8)
        dtype = dtypes[dtype].block == 256 && dtypes[dtype].bits < 5 ? DTYPE_Q5_K : dtype;
    else if (use == USE_MIXER_OUTPUT ? format->where == WIDER_EVERYWHERE
                                     : recipe->wider && text_equal(op->name, "down"))
        dtype = format->wider;
    return (Stored){fitted_bits(dtype, row), dtype};
}

static Stored stored_by(const Recipe *recipe, const Op *op)
{
    const WeightFormat *format = recipe->format;
    WeightUse use = op_weight_use(op);
    if (format->gguf)
        return mixed(recipe, op);
    bool in_block = use >= USE_MIXER_INPUT && use <= USE_EXPERTS;
    bool chosen = format->experts_only && recipe->experts ? use == USE_EXPERTS : in_block;
    return chosen || !dtype_is_quantized(format->dtype) ? stored_as(format->dtype) : (Stored){0};
}

static Storage storage_by(const Recipe *recipe, const Ops *ops)
{
    Storage storage = {0};
    double elements[USE_COUNT] = {0};
    for (const Op *op = ops->items; op < ops->items + ops->count; op++) {
        if (!(op->weight.elements > 0))
            continue;
        WeightUse use = op_weight_use(op);
        Stored own = stored_by(recipe, op), *mean = &storage.uses[use];
        if (!elements[use])
            *mean = own;
        elements[use] += op->weight.elements;
        mean->bits += (own.bits - mean->bits) * op->weight.elements / elements[use];
    }
    return storage;
}

static Storage *apply_format(const Model *model, const WeightFormat *format)
{
    Storage *layers = NEW(Storage, model->layer_count);
    Recipe recipe = {.format = format, .experts = parts_model_dimension(model, "experts")};
    Ops ops = {0};
    for (int i = 0, block = 0, blocks = blocks_in_model(model); i < model->layer_count; i++) {
        Recipe before = recipe;
        recipe.parts = parts_of_layer(model, i);
        recipe.wider = is_wider(format->where, block, blocks);
        block += model->layers[i].role == ROLE_BLOCK;
        if (recipe.parts != before.parts)
            parts_emit_weights(model, i, &ops);
        bool alike = i && recipe.parts == before.parts && recipe.wider == before.wider;
        layers[i] = alike ? layers[i - 1] : storage_by(&recipe, &ops);
    }
    free(ops.items);
    return layers;
}

/* In the weights that are most of it. */
static bool file_has(const Model *model, DtypeId dtype)
{
    WeightUse most = model->traits & HAS_EXPERTS ? USE_EXPERTS : USE_MLP;
    for (int i = 0; model->storage && i < model->layer_count; i++)
        if (model->storage[i].uses[most].dtype == dtype)
            return true;
    return false;
}

/* Another precision than the file's casts what is not quantized. */
static Storage *as_in_file(const Model *model, DtypeId precision)
{
    Storage *layers = COPY(model->storage, model->layer_count);
    for (int i = 0; (int)precision != model->usual.precision && i < model->layer_count; i++)
        for (WeightUse use = 0; use < USE_COUNT; use++)
            if (!dtype_is_quantized(layers[i].uses[use].dtype))
                layers[i].uses[use] = (Stored){0};
    return layers;
}

/* To name the file's own quantization is to ask for the file, which knows what it leaves alone. */
Storage *quantize_layers(const Model *model, const Settings *settings)
{
    const WeightFormat *format = &weight_formats[settings->weights];
    bool own =
        settings->weights == WEIGHTS_FILE ||
        (!format->gguf && dtype_is_quantized(format->dtype) && file_has(model, format->dtype));
    if (own)
        return model->storage ? as_in_file(model, settings->precision) : NULL;
    return model->traits & CAN_SHARD ? apply_format(model, format) : NULL;
}

bool storage_equal(const Storage *a, const Storage *b)
{
    bool same = a->on_host == b->on_host;
    for (WeightUse use = 0; same && use < USE_COUNT; use++)
        same = a->uses[use].bits == b->uses[use].bits && a->uses[use].dtype == b->uses[use].dtype &&
               a->uses[use].wide_inputs == b->uses[use].wide_inputs &&
               a->uses[use].on_host == b->uses[use].on_host;
    return same;
}

bool stored_holds(Stored stored, bool trained)
{
    return stored.bits && (!trained || stored.trainable);
}

static DtypeId operands_for(Stored stored, const Gpu *gpu, DtypeId usual)
{
    DtypeId narrow = stored.dtype == DTYPE_INT8    ? DTYPE_FP8
                     : stored.dtype == DTYPE_MXFP4 ? DTYPE_MXFP8
                                                   : stored.dtype;
    bool is_narrow = dtypes[narrow].rate >= RATE_FP8 && !stored.wide_inputs;
    return is_narrow && gpu && gpu_runs(gpu, narrow) ? narrow : usual;
}

void quantize_ops(const Storage *storage, const Workload *work, const Gpu *gpu, Ops *ops)
{
    for (Op *op = ops->items; op < ops->items + ops->count; op++) {
        if (!(op->weight.elements > 0) || op->weight.adapter)
            continue;
        Stored stored = storage->uses[op_weight_use(op)];
        if (!stored_holds(stored, op->weight.trained > 0))
            continue;
        op->weight.stored = stored;
        if (op->kind != OP_MATMUL || op->weight.trained > 0)
            continue;
        double spared = op->shape.count * op->shape.inner * op->shape.columns *
                        (dtype_bytes(op->operands) - stored.bits / 8);
        op->forward.moved_bytes -= spared;
        op->backward.moved_bytes -= spared;
        op->copy_bytes = 0;
        if (work->phase != PHASE_TRAIN)
            op->operands = operands_for(stored, gpu, op->operands);
    }
}
