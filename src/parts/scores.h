/* The heart of every kind of softmax attention: the scores, and their sum over the values. */
#ifndef STAGECUT_SCORES_H
#define STAGECUT_SCORES_H

#include "parts/builder.h"

/* On one GPU. The queries are the builder's tokens. */
typedef struct {
    double heads;
    double key_dim, value_dim;
    double keys;       /* of a sample */
    double span;       /* those that a query attends to, at most */
    double width;      /* the multiply-adds of one score and its share of the sum, when fused */
    double unmasked;   /* the share of span that a mask leaves, on average */
    double elements;   /* of the new queries, keys and values */
    double read_bytes; /* from the cache */
    bool dropout;
} Scores;

/* One fused operator, or those of eager attention. */
void build_scores(OpBuilder *build, Scores scores);
void build_fused_scores(OpBuilder *build, const char *name, Scores scores);
/* What a causal mask leaves: the first queries have fewer keys before them than the span. */
double causal_share(const Workload *work, double span);
/* Of so many elements for each token, on one GPU. */
Cache cache_of_tokens(const Workload *work, double elements, double window);
/* Lets selective recomputation repeat the operators from `first` up to `end`. */
void mark_selective(OpBuilder *build, int first, int end);

/* Fails unless the heads share the key-value heads equally. */
bool check_heads(int heads, int kv_heads, Error *error);
/* Where the GPUs outnumber the key-value heads, several hold copies of one. */
bool divides_heads(int heads, int kv_heads, Mesh mesh, Label *what);

#endif
