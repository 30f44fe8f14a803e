/* Finds the best plan of a short chain's pipeline, by branch and bound over the ranks' portions. It
 * stands in for refute.h where it can, as it knows memory and that a rank holds whole blocks. */
#ifndef STAGECUT_ALLOT_H
#define STAGECUT_ALLOT_H

#include "optimize/parting.h"

/* Some of the plans that have not been ruled out. */
typedef struct {
    double bound_ms;
    Domains domains;
    Relaxation relaxation; /* {0} until it is first relaxed */
    PartingSide side;      /* that it came from */
} Lot;

/* How far the search of one pipeline has come. It starts as {0}. */
typedef struct {
    Portions portions;
    Lot *open; /* the latest last */
    int count;
    Pseudocost *costs;
    bool begun, applies;
} Allotment;

/* Whether the method applies. The pipeline must be simulated, have a cut, and be the one last
 * built. */
bool allotment_begin(Allotment *allotment, const Pipeline *pipeline);
/* As pipeline_refute(), but no plan need fit yet. */
double allotment_go_on(Allotment *allotment, const Pipeline *pipeline, double known_ms,
                       double work);
void allotment_free(Allotment *allotment);

#endif
