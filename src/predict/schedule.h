/* Pipeline schedules: where stages run, and in what order each rank does its work. */
#ifndef STAGECUT_SCHEDULE_H
#define STAGECUT_SCHEDULE_H

#include "settings/settings.h"

typedef enum {
    ACTION_FORWARD,
    ACTION_BACKWARD,
    ACTION_INPUT_GRADIENT, /* backward may be split into this and the next */
    ACTION_WEIGHT_GRADIENT,
} ActionKind;

typedef struct {
    int stage, microbatch;
    unsigned char kind;
    bool fused; /* with the action that follows it */
} Action;

typedef struct {
    Action *items;
    int count;
} Actions;

typedef struct {
    int ranks, chunks, microbatches;
} Shape;

typedef struct {
    /* Replaces `actions` with one rank's. NULL for an asynchronous schedule, which has a formula
     * instead. */
    void (*order)(Shape shape, int rank, Actions *actions);
    /* The micro-batches that a chunk holds when its rank comes to its first backward. */
    int (*warmup)(Shape shape, int rank, int chunk);
    int usual_chunks;
    bool fixed_chunks;
    bool v_shaped;       /* stages go down the ranks and back up; else stage k is on rank k mod p */
    bool defers_weights; /* a gradient is passed on before the weights' is made */
    bool forward_only;
} Schedule;

/* By SCHEDULE_*. */
extern const Schedule schedule_table[SCHEDULE_COUNT];

int schedule_rank_of(const Schedule *schedule, int ranks, int stage);
int schedule_stage_of(const Schedule *schedule, int ranks, int rank, int chunk);

#endif
