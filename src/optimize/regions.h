/* Divides the cuts of a graph that has too many to list. A region fixes some layers before the cut
 * and some after it, and holds every cut that agrees. */
#ifndef STAGECUT_REGIONS_H
#define STAGECUT_REGIONS_H

#include "optimize/min_cut.h"
#include "optimize/problem.h"

typedef struct {
    unsigned char *sides;      /* by layer */
    double before_ms, open_ms; /* of the layers fixed before the cut, and of the open ones */
    double least_bytes;        /* that one of its cuts sends */
} Region;

/* Every cut is in exactly one. A band is an equal share of the work before a cut. */
typedef struct {
    Problem *problem;
    double *layer_ms, *layer_bytes;
    Region *items;
    int count;
    int band_count;
    double *found_bytes; /* by band: the least of the cuts that have been found in it */
} Regions;

/* One region with all the cuts. */
Regions regions_new(Problem *problem, int band_count);
/* Of them all. */
double regions_open_ms(const Regions *regions);
/* Fixes the layer in every region, which at most doubles them. */
void regions_fix(Regions *regions, int layer);
/* Halves those that say least about their cuts, until they are `most` or each is within half a
 * band. */
void regions_narrow(Regions *regions, int most);
void regions_free(Regions *regions);

#endif
