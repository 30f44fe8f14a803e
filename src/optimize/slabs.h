/* A bound on how much work can lie before a cut, under an asynchronous schedule.
 *
 * The nodes of a lattice are put into slabs by the time of their layers. A cut in a slab is taken
 * to be the best of them for the stage on each side, and to send the least, so that a few slabs
 * tell what replicas, links and memory must waste in any plan. */
#ifndef STAGECUT_SLABS_H
#define STAGECUT_SLABS_H

#include "optimize/pack.h"

typedef struct {
    Load least, most; /* of its nodes and the later ones; and of its nodes and the earlier ones */
    Traffic cut;      /* the least */
} Slab;

typedef struct {
    Slab *items;
    int count;
} Slabs;

/* There are none where they would cost more than they save, or would bound nothing. The caller
 * frees the items. */
Slabs slabs_of(const Lattice *lattice, int slots, Counts choices);
/* By the replicas after a cut, up to the packing's slots: the most time that the layers before it
 * can take in a plan that keeps to the packing, or -INFINITY if there is none. The caller frees
 * it. NULL if there are no slabs, or time runs out. */
double *slabs_most_before_ms(const Slabs *slabs, Problem *problem, const Packing *packing);

#endif
