/* Seeded random moves of the cuts of one listing. */
#ifndef STAGECUT_MOVES_H
#define STAGECUT_MOVES_H

#include "optimize/cut_points.h"
#include "optimize/places.h"

typedef struct {
    int stage_count, ranks;
    bool v_shaped;
    uint64_t seed;
} Mover;

/* From 0 to count - 1. */
int mover_draw(Mover *mover, int count);
/* `from` has the place of each cut and of both ends, and `at` gets those after the move; `points`
 * is by place. False if they are then no plan. */
bool mover_move(Mover *mover, const Places *places, const CutPoint *points, const int *from,
                int *at);

#endif
