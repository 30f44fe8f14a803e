/* Operators: what one GPU runs for one layer and one micro-batch. Every source of layers comes down
 * to these, and parameter counts, FLOPs, times and memory are all sums over them. */
#ifndef STAGECUT_OP_H
#define STAGECUT_OP_H

#include "hardware/engine.h"
#include "model/model.h"
#include "settings/mesh.h"

typedef enum { PHASE_TRAIN, PHASE_PREFILL, PHASE_DECODE } Phase;

/* What becomes of the times that a capture measured. */
typedef enum {
    TIMING_MODELED,  /* nothing: its operators are priced */
    TIMING_ANCHORED, /* they change as those prices do, from those on the GPU that was measured */
    TIMING_MEASURED, /* they are of a device outside the catalog, and in proportion to the batch */
} Timing;

/* What the layers are asked to do. */
typedef struct {
    Mesh mesh;
    DtypeId dtype;
    DtypeId matmul; /* of the operands of the blocks' products */
    DtypeId gradient;
    DtypeId cache; /* of keys and values */
    Phase phase;
    double samples;
    double seq_len;      /* the tokens of a sample that pass through the layers now */
    double context;      /* and those before them, which are in the cache */
    double image_tokens; /* of seq_len, those that come from towers; NAN for one image */
    /* Under a serving engine: the tokens of an answer, or 0; and the most tokens and requests that
     * a step may have. */
    double output_len, chunk, most_requests;
    double request_len;   /* the prompt and the answer, in every phase */
    double cpu_bandwidth; /* of the host's memory, in bytes per second */
    /* For recorded figures: the samples over the file's, and an element's size over the file's. */
    double batch_scale, size_scale;
    Timing timing;
    bool sequence_parallel, flash, pads_vocabulary;
    bool comm_overlap, cuda_graphs, compiled;
    int zero, mtp, loss_chunks, lora_rank, lora_targets;
    Engine engine;
} Workload;

/* The share of unfused work that compiling leaves. */
static inline double workload_unfused(const Workload *work)
{
    return work->compiled ? work->engine.compiled : 1;
}

/* A serving engine keeps working memory for its largest step: that, over this one. */
static inline double workload_peak_scale(const Workload *work)
{
    return work->engine.serves ? work->chunk / (work->samples * work->seq_len) : 1;
}

typedef enum {
    OP_MATMUL,
    OP_ATTENTION, /* fused */
    OP_POINTWISE,
    OP_COPY, /* a cast or a permutation, which no compiler fuses away */
    OP_COLLECTIVE,
    OP_OPAQUE, /* known only by its time or its work */
} OpKind;

/* `count` products of a rows x inner matrix with an inner x columns one. Without `inner`, the
 * extent of a tensor. */
typedef struct {
    double count, rows, inner, columns;
} Product;

/* In elements, on this GPU. */
typedef struct {
    double elements;
    double tied;    /* of those, shared with other layers */
    double trained; /* of those, all unless some are frozen */
    double unread;  /* the share that no token needs in this pass: experts that none chose */
    WeightUse use;  /* of a projection; op_weight_use() tells that of any */
    Stored stored;
    bool expert;   /* divided over ep */
    bool adapter;  /* LoRA trains no others */
    bool borrowed; /* another operator of the layer holds it */
} Weight;

/* What is kept of one request, on this GPU, when serving. */
typedef struct {
    double token_bytes;
    double window;      /* only so many tokens are kept; 0 for all */
    double state_bytes; /* whatever its length */
} Cache;

static inline double cache_bytes(Cache cache, double tokens)
{
    return cache.state_bytes +
           cache.token_bytes * (cache.window > 0 && cache.window < tokens ? cache.window : tokens);
}

/* A layer's figures are shown by slot: one for each of its parts, and one for each group. */
enum { FIRST_GROUP_SLOT = MAX_PARTS, SLOT_COUNT = MAX_PARTS + GROUP_COUNT };

/* NAN is unknown. */
typedef struct {
    const char *name;
    OpKind kind;
    int slot;
    DtypeId dtype;
    DtypeId operands; /* of a product */
    Product shape;
    /* FLOPs count masked scores too. A collective's bytes are those that it sends. */
    Pass forward, backward;
    double cache_read_bytes; /* the part of what forward moves that is the context */
    double unmasked;         /* the share of its scores that attention computes */
    Weight weight;
    double saved_bytes;
    double result_bytes;  /* of a product or of attention */
    double copy_bytes;    /* of its weights, as its operands */
    double scratch_bytes; /* held only while it runs */
    Cache cache;
    bool unaligned;        /* a width of its product is no multiple of 8 */
    bool saves_for_weight; /* only that gradient needs what it saves */
    bool in_block;         /* recomputation may repeat it */
    bool selective;        /* the first that recomputation repeats */
    bool on_scores;        /* of eager attention */
    unsigned fed_by;       /* if not 0, a bit for each slot whose weights alone need its backward */
    double hidden;         /* the share of a collective that can run beside compute */

    /* For rewrites to change. */
    bool on_host; /* its weights and its cache are, and so it runs there */
    bool runs_backward;
    double repeated;   /* the share of its forward that backward runs again */
    double kept_bytes; /* on the GPU, from forward to backward */
    double time_scale;
} Op;

/* Starts as {0}, and serves for one layer after another. */
typedef struct {
    Op *items;
    int count, capacity;
    double input_bytes; /* that would let the layer be recomputed alone; 0 if not known */
    double output_bytes;
    bool
        checkpointed; /* it keeps its input, and of the rest only results that are not made again */
    bool offloaded;   /* what it keeps waits on the host */
} Ops;

/* It is for the caller to fill in, and lasts until the next is added. */
Op *ops_add(Ops *ops);

/* The elements of its weight that it adds to its layer's. */
static inline double op_own_weight(const Op *op)
{
    return op->weight.borrowed ? 0 : op->weight.elements;
}

/* Of one element of its weight. */
static inline double op_weight_element_bytes(const Op *op)
{
    return op->weight.stored.bits ? op->weight.stored.bits / 8 : dtype_bytes(op->dtype);
}

static inline double op_own_weight_bytes(const Op *op)
{
    return op_own_weight(op) * op_weight_element_bytes(op);
}

WeightUse op_weight_use(const Op *op);

static inline double op_own_trained(const Op *op)
{
    return op->weight.borrowed ? 0 : op->weight.trained;
}

static inline GroupId op_group(const Op *op)
{
    return op->slot - FIRST_GROUP_SLOT;
}

#endif
