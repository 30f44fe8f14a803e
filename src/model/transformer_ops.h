/* The operations of a transformer's layers, as one GPU runs them for one micro-batch. They follow
 * Megatron-LM: matrices are divided over tp, and pointwise work is fused. Parameter counts, FLOPs,
 * times and memory are all sums over these lists. */
#ifndef STAGECUT_TRANSFORMER_OPS_H
#define STAGECUT_TRANSFORMER_OPS_H

#include "hardware/gpu.h"
#include "model/transformer.h"

typedef struct {
    double samples, seq_len;
    int tp, ep, element_bytes;
    bool sequence_parallel, flash;
    bool serving; /* no dropout or loss, and logits for the last token only */
} Workload;

typedef enum {
    OP_MATMUL,
    OP_FLASH_ATTENTION,
    OP_POINTWISE,
    OP_ALL_REDUCE, /* over tp; or the reduce-scatter and all-gather that take its place */
    OP_ALL_TO_ALL, /* over ep */
} LayerOpKind;

typedef struct {
    LayerOpKind kind;
    Product product;       /* of a matmul */
    double flops;          /* forward, with masked scores counted */
    double unmasked;       /* the share of those that flash attention computes */
    double bytes;          /* moved or sent in forward */
    double backward_bytes; /* likewise; a matmul's backward is two more products instead */
    double parameters;     /* elements */
    double saved_bytes;
    double scratch_bytes; /* held only while it runs */
    bool unaligned;       /* a width of its product is no multiple of 8 */
    bool expert;          /* its parameters are divided over ep */
    bool selective;       /* selective recomputation repeats it, and saves nothing for it */
} LayerOp;

enum { MAX_OPS = 48 };

typedef struct {
    LayerOp items[MAX_OPS];
    int count;
    double tied_parameters; /* the part of their parameters that is the word embedding */
    double kv_bytes;        /* cached for each token of a sample */
} Ops;

/* Of layer 0 (the embedding) to blocks + 1 (the head). */
void transformer_ops(const Transformer *transformer, Workload workload, int layer, Ops *ops);

double ops_parameters(const Ops *ops);
/* The bytes of hidden state that one GPU holds between two layers. */
double workload_hidden_bytes(const Transformer *transformer, Workload workload);

#endif
