#include "model/transformer_ops.h"

#include "base/alloc.h"

#include <math.h>

enum { FLOAT_BYTES = 4, MASK_BYTES = 1 };

typedef struct {
    const Transformer *model;
    Workload work;
    Ops *ops;
    double tokens;
    double own_tokens; /* that this GPU holds outside attention and the MLP */
    double element;    /* bytes */
} Lister;

static double own_tokens(Workload work)
{
    return work.samples * (work.sequence_parallel ? ceil(work.seq_len / work.tp) : work.seq_len);
}

double workload_hidden_bytes(const Transformer *transformer, Workload workload)
{
    return own_tokens(workload) * transformer->hidden * workload.element_bytes;
}

static Lister lister_start(const Transformer *model, Workload work, Ops *ops)
{
    ops->count = 0;
    ops->tied_parameters = ops->kv_bytes = 0;
    return (Lister){
        model, work, ops, work.samples * work.seq_len, own_tokens(work), work.element_bytes};
}

/* One GPU's part of a width, which is padded until it divides. */
static double shard(const Lister *list, double width)
{
    return ceil(width / list->work.tp);
}

static LayerOp *add(Lister *list, LayerOp op)
{
    list->ops->items[list->ops->count] = op;
    return &list->ops->items[list->ops->count++];
}

static LayerOp *pointwise(Lister *list, double bytes, double backward_bytes, double saved_bytes)
{
    return add(list, (LayerOp){OP_POINTWISE, .bytes = bytes, .backward_bytes = backward_bytes,
                               .saved_bytes = saved_bytes});
}

static LayerOp *matmul(Lister *list, Product product)
{
    double outputs = product.count * product.rows * product.columns;
    return add(list, (LayerOp){OP_MATMUL, product, .flops = 2 * outputs * product.inner,
                               .scratch_bytes = outputs * list->element});
}

/* A product with weights, which saves its input. */
static LayerOp *linear(Lister *list, Product product, bool bias)
{
    LayerOp *op = matmul(list, product);
    op->parameters = product.count * (product.inner + bias) * product.columns;
    op->saved_bytes = product.count * product.rows * product.inner * list->element;
    return op;
}

/* One that reads the hidden state, of which each GPU saves only its own tokens. */
static LayerOp *widen(Lister *list, Product product, bool bias)
{
    LayerOp *op = linear(list, product, bias);
    op->saved_bytes *= list->own_tokens / list->tokens;
    return op;
}

/* It reads and writes each element; backward reads its gradient too. */
static void transform(Lister *list, double elements, double parameters)
{
    double bytes = elements * list->element;
    pointwise(list, 2 * bytes, 3 * bytes, bytes)->parameters = parameters;
}

static void norm(Lister *list, double width)
{
    transform(list, list->own_tokens * width, list->model->norm_vectors * width);
}

static void all_reduce(Lister *list, double bytes, double backward_bytes)
{
    if (list->work.tp > 1)
        add(list, (LayerOp){OP_ALL_REDUCE, .bytes = bytes, .backward_bytes = backward_bytes});
}

/* Ends attention or an MLP. Under sequence parallelism backward must gather the saved input again,
 * which is half an all-reduce. */
static void join_shards(Lister *list)
{
    double bytes = list->tokens * list->model->hidden * list->element;
    all_reduce(list, bytes, list->work.sequence_parallel ? 1.5 * bytes : bytes);
}

/* Adds two hidden states, with dropout on one. */
static void add_states(Lister *list)
{
    double elements = list->own_tokens * list->model->hidden, bytes = elements * list->element;
    double mask = list->model->hidden_dropout && !list->work.serving ? elements * MASK_BYTES : 0;
    pointwise(list, 3 * bytes + mask, 3 * bytes + (mask ? 2 * bytes + mask : 0), mask);
}

static void project_latents(Lister *list, double heads)
{
    const Transformer *model = list->model;
    double latent = model->kv_rank + model->rope_dim, queries = heads * model->head_dim;
    double keys_and_values = heads * (model->head_dim - model->rope_dim + model->value_dim);
    linear(list, (Product){1, list->own_tokens, model->hidden, latent + model->q_rank},
           model->qkv_bias);
    if (model->q_rank) {
        norm(list, model->q_rank);
        widen(list, (Product){1, list->tokens, model->q_rank, queries}, false);
    } else {
        linear(list, (Product){1, list->tokens, model->hidden, queries}, false)->saved_bytes = 0;
    }
    norm(list, model->kv_rank);
    widen(list, (Product){1, list->tokens, model->kv_rank, keys_and_values}, false);
}

/* Every score is written out, whatever the mask. */
static void eager_attention(Lister *list, double heads)
{
    const Transformer *model = list->model;
    double matrices = list->work.samples * heads, length = list->work.seq_len;
    double scores = matrices * length * length, bytes = scores * list->element;
    int first = list->ops->count;
    matmul(list, (Product){matrices, length, model->head_dim, length});
    transform(list, scores, 0);
    if (model->attention_dropout && !list->work.serving) {
        double mask = scores * MASK_BYTES;
        pointwise(list, 2 * bytes + mask, 2 * bytes + mask, bytes + mask);
    }
    matmul(list, (Product){matrices, length, length, model->value_dim});
    for (int i = first; i < list->ops->count; i++)
        list->ops->items[i].selective = true;
}

static void flash_attention(Lister *list, double heads, double span, double qkv_bytes)
{
    const Transformer *model = list->model;
    double bytes = qkv_bytes + list->tokens * heads * model->value_dim * list->element;
    add(list,
        (LayerOp){OP_FLASH_ATTENTION,
                  .flops = 2 * list->tokens * heads * span * (model->head_dim + model->value_dim),
                  .unmasked = model->causal ? 1 - span / list->work.seq_len / 2 : 1, .bytes = bytes,
                  .backward_bytes = 2 * bytes, .selective = true});
}

static void attention(Lister *list, bool windowed)
{
    const Transformer *model = list->model;
    double heads = shard(list, model->heads), kv_heads = shard(list, model->kv_heads);
    double qk_width = (heads + kv_heads) * model->head_dim;
    double qkv_width = qk_width + kv_heads * model->value_dim;
    double token_bytes = list->tokens * list->element, length = list->work.seq_len;
    double span = windowed ? MIN(length, model->window) : length;
    if (model->kv_rank)
        project_latents(list, heads);
    else
        widen(list, (Product){1, list->tokens, model->hidden, qkv_width}, model->qkv_bias);
    if (model->qk_norm_weights)
        transform(list, list->tokens * qk_width, model->qk_norm_weights);
    /* Lays the heads out for attention, and rotates them if the model does. */
    pointwise(list, 2 * token_bytes * qkv_width, 2 * token_bytes * qkv_width,
              token_bytes * qkv_width)
        ->parameters = model->sinks ? heads : 0;
    if (list->work.flash)
        flash_attention(list, heads, span, token_bytes * qkv_width);
    else
        eager_attention(list, heads);
    linear(list, (Product){1, list->tokens, heads * model->value_dim, model->hidden},
           model->output_bias);
    double cached = model->kv_rank ? model->kv_rank + model->rope_dim
                                   : kv_heads * (model->head_dim + model->value_dim);
    list->ops->kv_bytes = model->causal ? cached * list->element * span / length : 0;
}

/* `copies` MLPs of this width, each for as many tokens. */
static void mlp(Lister *list, double copies, double tokens, int ffn)
{
    const Transformer *model = list->model;
    double width = shard(list, ffn), branches = model->gated ? 2 : 1;
    double out_bytes = copies * tokens * width * list->element, in_bytes = branches * out_bytes;
    widen(list, (Product){copies, tokens, model->hidden, branches * width}, model->mlp_bias);
    pointwise(list, in_bytes + out_bytes, 2 * in_bytes + out_bytes, in_bytes)->scratch_bytes =
        in_bytes + out_bytes;
    linear(list, (Product){copies, tokens, width, model->hidden}, model->mlp_bias);
}

/* Carries tokens to their experts, or back. */
static void route(Lister *list)
{
    double bytes = list->own_tokens * list->model->hidden * list->element;
    double routed_bytes = bytes * list->model->top_k;
    pointwise(list, bytes + routed_bytes, bytes + routed_bytes, 0);
    if (list->work.ep > 1)
        add(list, (LayerOp){OP_ALL_TO_ALL, .bytes = routed_bytes, .backward_bytes = routed_bytes});
}

/* Every expert gets the same number of tokens. */
static void experts(Lister *list)
{
    const Transformer *model = list->model;
    double own_experts = (double)model->experts / list->work.ep;
    linear(list, (Product){1, list->own_tokens, model->hidden, model->experts + model->shared_gate},
           model->router_bias);
    transform(list, list->own_tokens * model->experts, 0);
    route(list);
    int first = list->ops->count;
    mlp(list, own_experts, list->tokens * model->top_k / own_experts, model->expert_ffn);
    for (int i = first; i < list->ops->count; i++)
        list->ops->items[i].expert = true;
    route(list);
    if (model->shared_ffn)
        mlp(list, 1, list->tokens, model->shared_ffn);
}

static void block(Lister *list, int kind)
{
    for (int i = 0; i < list->model->block_norms; i++)
        norm(list, list->model->hidden);
    attention(list, kind & BLOCK_WINDOWED);
    join_shards(list);
    add_states(list);
    if (kind & BLOCK_SPARSE)
        experts(list);
    else
        mlp(list, 1, list->tokens, list->model->ffn);
    join_shards(list);
    add_states(list);
}

static double word_parameters(const Lister *list)
{
    return shard(list, list->model->vocabulary) * list->model->embedding_width;
}

static void embedding(Lister *list)
{
    const Transformer *model = list->model;
    double bytes = list->tokens * model->embedding_width * list->element;
    /* Backward clears a gradient as large as the table, and adds it to the step's. */
    double table_bytes = word_parameters(list) * list->element;
    pointwise(list, 2 * bytes, 2 * bytes + 4 * table_bytes, 0)->parameters = word_parameters(list);
    list->ops->tied_parameters = model->tied ? word_parameters(list) : 0;
    all_reduce(list, bytes, 0);
    if (model->embedding_width != model->hidden)
        linear(list, (Product){1, list->own_tokens, model->embedding_width, model->hidden}, false);
    if (model->positions || model->token_types) {
        add_states(list);
        list->ops->items[list->ops->count - 1].parameters =
            ((double)model->positions + model->token_types) * model->hidden;
    }
    if (model->embedding_norm)
        norm(list, model->hidden);
}

/* In 32 bits, over a divided vocabulary: each token's greatest logit, its label's logit and its sum
 * of exponentials are all-reduced. The softmax is saved. */
static void cross_entropy(Lister *list, double logits)
{
    double bytes = logits * FLOAT_BYTES, cast_bytes = bytes + logits * list->element;
    pointwise(list, cast_bytes, cast_bytes, 0);
    for (int pass = 0; pass < 3; pass++) {
        pointwise(list, bytes, 0, 0);
        all_reduce(list, list->tokens * FLOAT_BYTES, 0);
    }
    pointwise(list, 2 * bytes, 2 * bytes, bytes);
    all_reduce(list, 0, list->tokens * list->model->embedding_width * list->element);
}

static void predict_words(Lister *list)
{
    const Transformer *model = list->model;
    bool last_only = list->work.serving && model->causal;
    double rows = last_only ? list->work.samples : list->tokens;
    double words = shard(list, model->vocabulary);
    if (model->encoder_head) {
        linear(list, (Product){1, list->own_tokens, model->hidden, model->hidden}, true);
        transform(list, list->own_tokens * model->hidden, 0);
        norm(list, model->hidden);
    }
    LayerOp *logits =
        widen(list, (Product){1, rows, model->embedding_width, words}, model->head_bias);
    logits->unaligned = transformer_words_unaligned(model, list->work.tp);
    list->ops->tied_parameters = model->tied ? word_parameters(list) : 0;
    if (!list->work.serving)
        cross_entropy(list, rows * words);
}

static void head(Lister *list)
{
    const Transformer *model = list->model;
    bool per_token = model->head == HEAD_LANGUAGE || model->head == HEAD_TOKEN;
    if (model->final_norm)
        norm(list, model->hidden);
    if (model->embedding_width != model->hidden)
        linear(list, (Product){1, list->own_tokens, model->hidden, model->embedding_width}, false);
    if (model->encoder_head && !per_token)
        linear(list, (Product){1, list->work.samples, model->hidden, model->hidden}, true);
    if (model->labels)
        linear(list,
               (Product){1, per_token ? list->own_tokens : list->work.samples,
                         model->embedding_width, model->labels},
               model->encoder_head || per_token);
    if (transformer_predicts_words(model))
        predict_words(list);
}

void transformer_ops(const Transformer *transformer, Workload workload, int layer, Ops *ops)
{
    Lister list = lister_start(transformer, workload, ops);
    if (layer == 0)
        embedding(&list);
    else if (layer > transformer->blocks)
        head(&list);
    else
        block(&list, transformer->block_kinds[layer - 1]);
}

double ops_parameters(const Ops *ops)
{
    double sum = 0;
    for (int i = 0; i < ops->count; i++)
        sum += ops->items[i].parameters;
    return sum;
}
