/* A transformer's dimensions. */
#ifndef STAGECUT_TRANSFORMER_H
#define STAGECUT_TRANSFORMER_H

/* Plain values: one block of memory. */
typedef struct Transformer {
    int blocks;
} Transformer;

#endif
