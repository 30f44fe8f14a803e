/* What follows the last block: the final norm, the logits and the loss. */
#include "base/alloc.h"
#include "parts/builder.h"
#include "parts/part.h"
#include "parts/stacks.h"

enum {
    VOCABULARY = OWN_DIMENSIONS,
    EMBEDDING_WIDTH,
    TIED,
    CAUSAL,
    FINAL_NORM,
    ENCODER_HEAD, /* BERT's: a dense layer and a norm before the logits */
    POOLER,
    HEAD_BIAS,
    /* These follow from the model's class. */
    PREDICTS_WORDS,
    PER_TOKEN, /* all its results are for each token, and none for a whole sample */
    LABELS,    /* that it classifies into */
};

static const Dimension dimensions[] = {
    HIDDEN_STATE_DIMENSIONS,
    [VOCABULARY] = {"vocabulary", DIMENSION_SIZE},
    [EMBEDDING_WIDTH] = {"embedding_width", DIMENSION_SIZE},
    [TIED] = {"tied", DIMENSION_FLAG},
    [CAUSAL] = {"causal", DIMENSION_FLAG},
    [FINAL_NORM] = {"final_norm", DIMENSION_FLAG},
    [ENCODER_HEAD] = {"encoder_head", DIMENSION_FLAG},
    [POOLER] = {"pooler", DIMENSION_FLAG},
    [HEAD_BIAS] = {"head_bias", DIMENSION_FLAG},
    [PREDICTS_WORDS] = {"predicts_words", DIMENSION_FLAG},
    [PER_TOKEN] = {"per_token", DIMENSION_FLAG},
    [LABELS] = {"labels", DIMENSION_COUNT},
};

/* Whether the width of the logits does not suit tensor cores. Frameworks that divide a vocabulary
 * over tp pad each part until it does. */
static bool is_unaligned(const int *size, const Workload *work)
{
    return work->mesh.tp == 1 && !work->pads_vocabulary && size[VOCABULARY] % 8;
}

/* In 32 bits, over a divided vocabulary: each token's greatest logit, its label's logit and its sum
 * of exponentials are all-reduced. The softmax is saved. */
static void cross_entropy(OpBuilder *build, const int *size, double words)
{
    static const char *const passes[] = {"loss max", "loss label", "loss sum"};
    double tokens = build->tokens, bytes = tokens * words * dtype_bytes(DTYPE_FP32);
    double cast_bytes = bytes + tokens * words * build->element;
    build_pointwise(build, "loss cast", tokens, words, (PointwiseBytes){cast_bytes, cast_bytes});
    for (int pass = 0; pass < COUNT_OF(passes); pass++) {
        build_pointwise(build, passes[pass], tokens, words, (PointwiseBytes){bytes});
        build_collective(build, GROUP_TP, tokens * dtype_bytes(DTYPE_FP32), 0);
    }
    const Workload *work = build->work;
    double copies = work->engine.loss_copies * workload_unfused(work);
    Op *softmax = build_pointwise(build, "softmax", tokens, words,
                                  (PointwiseBytes){2 * bytes, 2 * bytes, bytes});
    softmax->scratch_bytes = copies * bytes;
    if (work->loss_chunks > 1) { /* each piece runs its backward at once */
        softmax->scratch_bytes = (1 + copies) * bytes / work->loss_chunks;
        softmax->saved_bytes = 0;
    }
    build_collective(build, GROUP_TP, 0, tokens * size[EMBEDDING_WIDTH] * build->element);
}

static void predict_words(OpBuilder *build, const int *size)
{
    bool last_only = !build->trains && size[CAUSAL];
    double rows = last_only ? build->work->samples : build->tokens;
    double words = mesh_shard(build->work->mesh, size[VOCABULARY]), width = size[EMBEDDING_WIDTH];
    if (size[ENCODER_HEAD]) {
        build_linear(build, "dense", (Product){1, build->own_tokens, build->hidden, width}, true);
        build_transform(build, "activation", build->own_tokens, width);
        build_norm(build, width);
    }
    Op *logits = build_widening(build, "logits", (Product){1, rows, width, words}, size[HEAD_BIAS]);
    logits->unaligned = is_unaligned(size, build->work);
    logits->scratch_bytes /= MAX(1, build->work->loss_chunks);
    logits->weight.tied = size[TIED] ? words * width : 0;
    if (build->trains)
        cross_entropy(build, size, words);
}

static void emit(OpBuilder *build, const int *size)
{
    double samples = build->work->samples, hidden = build->hidden;
    double width = size[ENCODER_HEAD] ? hidden : size[EMBEDDING_WIDTH];
    if (size[FINAL_NORM])
        build_norm(build, hidden);
    if (width != hidden)
        build_linear(build, "project", (Product){1, build->own_tokens, hidden, width}, false);
    if (size[POOLER])
        build_linear(build, "pooler", (Product){1, samples, hidden, hidden}, true);
    if (size[LABELS])
        build_linear(
            build, "classifier",
            (Product){1, size[PER_TOKEN] ? build->own_tokens : samples, width, size[LABELS]},
            size[ENCODER_HEAD] || size[PER_TOKEN]);
    if (size[PREDICTS_WORDS])
        predict_words(build, size);
    build->ops->output_bytes = 0;
}

/* Each depth joins the hidden state with the next token's embedding, runs a block like the model's
 * last, and predicts with the head's weights. */
static void emit_mtp(OpBuilder *build, const int *size)
{
    const Model *model = build->model;
    int last_block = (int)(build->layer - model->layers) - 1, start = build->ops->count;
    double width = mesh_shard(build->work->mesh, build->hidden);
    bool predicts = size[PREDICTS_WORDS] && build->layer->role == ROLE_HEAD;
    for (int depth = 0; predicts && depth < build->work->mtp; depth++) {
        build_norm(build, build->hidden);
        build_norm(build, build->hidden);
        build_widening(build, "mtp join", (Product){1, build->tokens, 2 * build->hidden, width},
                       false);
        stack_emit(model, last_block, parts_of_layer(model, last_block), build->slot, build->work,
                   build->ops);
        build_norm(build, build->hidden);
        int first = build->ops->count;
        predict_words(build, size);
        for (int i = first; i < build->ops->count; i++)
            build->ops->items[i].weight.borrowed = true;
    }
    for (int i = start; i < build->ops->count; i++)
        build->ops->items[i].in_block = false;
    build->ops->output_bytes = 0;
}

static void warn(const int *size, const Workload *workload, Strings *warnings)
{
    if (size[PREDICTS_WORDS] && is_unaligned(size, workload))
        strings_add(warnings,
                    "the vocabulary of %d is no multiple of 8, which slows the head; if your "
                    "framework pads it, pad vocab_size too",
                    size[VOCABULARY]);
}

const PartType head_part = {.name = "head",
                            .label = "head",
                            .category = CATEGORY_OTHER,
                            .traits = HIDDEN_STATE_TRAITS,
                            .dimensions = dimensions,
                            .dimension_count = COUNT_OF(dimensions),
                            .emit = emit,
                            .warn = warn};

const PartType mtp_part = {.name = "mtp",
                           .label = "mtp",
                           .category = CATEGORY_OTHER,
                           .traits = HIDDEN_STATE_TRAITS,
                           .dimensions = dimensions,
                           .dimension_count = COUNT_OF(dimensions),
                           .emit = emit_mtp};
