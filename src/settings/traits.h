/* What a model can do, and what holds of the other settings. A setting names the traits that it
 * needs to have any effect, and code asks for a trait, never for where a model came from. */
#ifndef STAGECUT_TRAITS_H
#define STAGECUT_TRAITS_H

enum {
    /* Of a model: from its parts, */
    COUNTS_TOKENS = 1 << 0, /* its costs follow from the samples and their length */
    CAN_SHARD = 1 << 1,
    HAS_ATTENTION = 1 << 2,
    HAS_EXPERTS = 1 << 3,
    SAVES_INPUTS = 1 << 4, /* what its layers save includes their inputs */
    HAS_RECORDS = 1 << 5,  /* its file gives figures, for one batch size on one device */
    /* and from its reader. */
    INFERS_SHAPES = 1 << 6,
    HAS_TOWERS = 1 << 7,     /* even if they are left out */
    HAS_OPERATORS = 1 << 11, /* a capture recorded them */
    MODEL_TRAITS = (1 << 12) - 1,

    /* Of a model with its settings. */
    READS_TABLE = 1 << 12,
    TRAINS = 1 << 13,
    HAS_BATCHES = 1 << 14,
    HAS_TP = 1 << 15,
    HAS_NODES = 1 << 16,
    RECOMPUTES_FULLY = 1 << 17,
    SHARDS_STATE = 1 << 18,
    HAS_ADAPTERS = 1 << 19,
    USES_HOST = 1 << 29,
    HOLDS_UNTRAINED = 1 << 30,
    SYNCS_AT_END = 1 << 20,
    SERVES = 1 << 21,  /* under a serving engine, with its cache */
    DECODES = 1 << 22, /* and its requests go on after their prompts */
};

#endif
