/* A transformer's dimensions. Its layers are the embedding, one per block, and the head. */
#ifndef STAGECUT_TRANSFORMER_H
#define STAGECUT_TRANSFORMER_H

#include "base/units.h"

enum { MAX_BLOCKS = 4096 };

typedef enum {
    HEAD_NONE,        /* the bare model, with its final norm or pooler */
    HEAD_LANGUAGE,    /* a logit for each word of the vocabulary, at each token */
    HEAD_PRETRAINING, /* that, the pooler, and BERT's two next-sentence labels */
    HEAD_SEQUENCE,    /* `labels` logits for each sample */
    HEAD_TOKEN,       /* `labels` logits for each token */
} HeadKind;

/* Bits of Transformer.block_kinds. */
enum { BLOCK_SPARSE = 1, BLOCK_WINDOWED = 2, BLOCK_KIND_COUNT = 4 };

/* Plain values: one block of memory. A count is 0 for a part that the model lacks. */
typedef struct Transformer {
    Label family; /* its section of data/families.ini */
    int blocks, hidden, vocabulary;
    int max_positions;   /* the longest sequence that it was made for, or 0 if not known */
    int positions;       /* rows of the learned position table */
    int token_types;     /* rows of the segment table */
    int embedding_width; /* of a word's vector; if not `hidden`, it is projected in and out */

    int heads, kv_heads;
    int head_dim, value_dim; /* of one head's query and key, and of its value */
    int q_rank, kv_rank;     /* latent attention (MLA) has a kv_rank */
    int rope_dim;            /* the part of head_dim that bypasses the latent */
    int window;              /* tokens that a windowed block attends to */
    int qk_norm_weights;     /* of a block's query and key norms together */

    int ffn; /* of a dense block's MLP */
    int experts, top_k, expert_ffn;
    int shared_ffn; /* of all the experts that every token passes through */

    int block_norms;  /* in each block: 1 where attention and MLP share theirs, else 2 or 4 */
    int norm_vectors; /* in each norm: 0, 1 (a scale) or 2 (and a bias) */
    HeadKind head;
    int labels;

    bool causal, rotary, tied, gated, rms_norm;
    bool qkv_bias, output_bias, mlp_bias, router_bias, head_bias;
    bool sinks;       /* a learned logit for each head */
    bool shared_gate; /* a learned gate on the shared experts */
    bool embedding_norm, final_norm;
    bool encoder_head; /* BERT's: a pooler, and a dense layer and a norm before the logits */
    bool attention_dropout, hidden_dropout;

    unsigned char block_kinds[MAX_BLOCKS];
} Transformer;

/* How many blocks have all the bits of `kind`. */
int transformer_count_blocks(const Transformer *transformer, int kind);
/* Whether its head projects onto the vocabulary. */
bool transformer_predicts_words(const Transformer *transformer);
/* Whether the width of that projection does not suit tensor cores. Frameworks that divide a
 * vocabulary over tp pad each part until it does. */
bool transformer_words_unaligned(const Transformer *transformer, int tp);
/* Whether its attention can be divided among this many GPUs. Where they outnumber the key-value
 * heads, several hold copies of one. */
bool transformer_allows_tp(const Transformer *transformer, int tp);
bool transformer_allows_ep(const Transformer *transformer, int ep);

#endif
