/* Branch and bound over the cuts of a synchronous pipeline, first stage first. */
#ifndef STAGECUT_BRANCH_H
#define STAGECUT_BRANCH_H

#include "optimize/pipeline.h"

/* Offers every plan on the lattice that the bounds do not rule out. False if time ran out. */
bool pipeline_exhaust(const Pipeline *pipeline, const Lattice *lattice);

#endif
