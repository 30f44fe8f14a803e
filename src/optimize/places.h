/* Where pins, forbidden cuts and the target let a listing be cut. */
#ifndef STAGECUT_PLACES_H
#define STAGECUT_PLACES_H

#include "optimize/problem.h"

/* The positions in one listing where a cut may be, with its two ends. */
typedef struct {
    int *positions;
    int *reach; /* by place: the last place at which a stage that starts there may end */
    int count;
} Places;

/* `order` lists `count` of the layers, and keeps the pins' segments in order. */
Places problem_places(const Problem *problem, const int *order, int count);
void places_free(Places *places);
/* The first place at or after a position. */
int places_find(const Places *places, int position);

#endif
