/* Places the cuts of a plan along its listed order, by dynamic programming over any score of a
 * stage. The stage count and the replicas stay. Where there are too many places to try all pairs,
 * it tries evenly spaced ones and then closes in. */
#ifndef STAGECUT_CHAIN_H
#define STAGECUT_CHAIN_H

#include "optimize/places.h"

/* Of the stage from position `first` to just before `end`. INFINITY rules it out. */
typedef double StageScore(const void *context, int stage, int first, int end);

typedef struct {
    Problem *problem;
    const PrefixSums *sums;
    const Places *places;
    StageScore *score;
    const void *context;
    double most_ms; /* no stage that computes longer than this, per replica, is tried */
    bool rough;     /* it is only a start, and need not be exact */
} Cutter;

/* Makes the worst score least, and returns it; or INFINITY, leaving the plan as it is. *exact tells
 * whether every way was tried. */
double chain_least_worst(const Cutter *cutter, Plan *plan, bool *exact);
/* Among cuts with no score above `limit`, takes those whose compute times are most alike. */
void chain_balance(const Cutter *cutter, double limit, Plan *plan);
/* Cuts at equal shares of time, heedless of pins. False if there are too few places. */
bool chain_spread(const PrefixSums *sums, const Places *places, int stage_count, Plan *plan);

#endif
