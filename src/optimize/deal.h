/* The least step of a shape of synchronous pipeline, without a timetable. The layers are dealt out
 * to one rank after another, each taking as many as its memory and a given step allow. A rank's
 * step is its warm-up, its work for every micro-batch, and the drain and sync that follow. */
#ifndef STAGECUT_DEAL_H
#define STAGECUT_DEAL_H

#include "optimize/outline.h"

/* Under the setup's schedule and chunks. */
typedef struct {
    int ranks, replicas;
    double low_ms;  /* known to be no more than the answer */
    double high_ms; /* from here on, or if nothing fits, the answer is INFINITY */
} Deal;

/* Each takes some tens of passes over the ranks, and for INFINITY often less than one. */

/* No plan that fits is quicker. */
double deal_bound_ms(Outline *outline, Deal deal);
/* What a good plan may reach, with even chunks and this share of the memory. */
double deal_estimate_ms(Outline *outline, Deal deal, double share);
/* Gives `plan`, which is in the outline's order, the cuts of that estimate; or is false. It heeds
 * neither pins nor a target's rules. */
bool deal_cut(Outline *outline, Deal deal, Plan *plan);

#endif
