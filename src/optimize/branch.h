/* Branch and bound over the cuts of a synchronous pipeline, first stage first. */
#ifndef STAGECUT_BRANCH_H
#define STAGECUT_BRANCH_H

#include "optimize/pipeline.h"

/* Offers every plan on the lattice that the bounds do not rule out. False if it runs out of time,
 * or of the work that is left, which it counts down. */
bool pipeline_exhaust(const Pipeline *pipeline, const Lattice *lattice, double *work_left);

#endif
