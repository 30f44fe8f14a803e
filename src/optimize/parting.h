/* Where branch and bound parts a rank's portions: by the work of one chunk, or of them all. */
#ifndef STAGECUT_PARTING_H
#define STAGECUT_PARTING_H

#include "optimize/portions.h"
#include "optimize/relaxation.h"

/* What the partings of one kind have added to the bound on one side, for each ms that they moved.
 */
typedef struct {
    double sum;
    int count;
} Pseudocost;

typedef struct {
    Pseudocost *cost; /* NULL if it tells nothing */
    double moved_ms;  /* of the relaxation's blend, to get there */
} PartingSide;

typedef struct {
    int group;
    bool *upper; /* by item of the group; the caller frees it */
    PartingSide sides[2];
} Parting;

/* The caller frees them. */
Pseudocost *pseudocosts_new(const Pipeline *pipeline);
void pseudocosts_learn(PartingSide side, double gain_ms);

/* The one that promises most on both sides, of the `lack_ms` that the bound lacks; or where nothing
 * is blended, the middle of the first group that has a choice. There must be one. */
Parting parting_choose(const Pipeline *pipeline, const Portions *portions,
                       const Relaxation *relaxation, const Domains *domains, Pseudocost *costs,
                       double lack_ms);

#endif
