/* Lists the cuts of a graph, level by level from the empty set. */
#ifndef STAGECUT_LATTICE_GRAPH_H
#define STAGECUT_LATTICE_GRAPH_H

#include "optimize/lattice.h"

typedef struct {
    bool lean;    /* layers that cost nothing wherever they go are left out */
    double share; /* of as many cuts as a sweep can search within the time limit */
} Reach;

/* The cuts that take no layer from `window` or more positions after one that they leave out. False,
 * with nothing to free, if there are too many or time runs out. */
bool lattice_of_graph(Lattice *lattice, Problem *problem, const int *order, int window,
                      Reach reach);
/* All the cuts, under the same conditions. */
bool lattice_of_all(Lattice *lattice, Problem *problem, Reach reach);

#endif
