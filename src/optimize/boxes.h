/* Points for a model with too many cuts to give each its own. A box holds the cuts that have about
 * the same work before them, and the same heavy layers. Each call replaces the items. */
#ifndef STAGECUT_BOXES_H
#define STAGECUT_BOXES_H

#include "optimize/cut_points.h"

/* Of the listed points of a chain. */
void boxes_of_chain(CutPoints *points);
/* Of the cuts of any other graph. Only the dearest layers are told apart, and the boxes lack the
 * bits of the others. If time runs out, some boxes are missing. */
void boxes_of_graph(CutPoints *points, Problem *problem);

#endif
