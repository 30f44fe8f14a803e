#include "model/transformer.h"

int transformer_count_blocks(const Transformer *transformer, int kind)
{
    int count = 0;
    for (int i = 0; i < transformer->blocks; i++)
        count += (transformer->block_kinds[i] & kind) == kind;
    return count;
}

bool transformer_predicts_words(const Transformer *transformer)
{
    return transformer->head == HEAD_LANGUAGE || transformer->head == HEAD_PRETRAINING;
}

bool transformer_words_unaligned(const Transformer *transformer, int tp)
{
    return tp == 1 && transformer->vocabulary % 8;
}

bool transformer_allows_tp(const Transformer *transformer, int tp)
{
    int kv_heads = transformer->kv_heads;
    return transformer->heads % tp == 0 && (kv_heads % tp == 0 || tp % kv_heads == 0);
}

bool transformer_allows_ep(const Transformer *transformer, int ep)
{
    return transformer->experts ? transformer->experts % ep == 0 : ep == 1;
}
