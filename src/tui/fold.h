/* Folds of consecutive layers that can be shown as one row. Free of curses. */
#ifndef STAGECUT_FOLD_H
#define STAGECUT_FOLD_H

#include "model/plan.h"

/* A level above 0 is a depth of module path. */
enum { FOLD_OFF = 0, FOLD_BLOCKS = -1, FOLD_REPEATS = -2 };

typedef struct {
    int first, end; /* positions */
    int repeats;    /* of a block within it, or 1 */
    int path_bytes; /* how much of its first layer's path names it, or 0 */
} Fold;

typedef struct {
    Fold *items; /* in order; they cover every position */
    int count;
} Folds;

/* Blocks are numbered modules or, where layers have no paths, runs of ops that come again at once.
 * Repeats are like blocks in a row. */
Folds fold_build(const Model *model, const Plan *plan, int level);
/* The caller frees it. */
char *fold_name(const Model *model, const Plan *plan, const Fold *group);

#endif
