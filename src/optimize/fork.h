/* Where branch and bound parts the plans that a relaxation cannot rule out. */
#ifndef STAGECUT_FORK_H
#define STAGECUT_FORK_H

#include "optimize/relaxation.h"

/* Where the relaxation gains most by what no plan can do: cutting within a layer, taking a heavy
 * one back, or blending far cuts; or else in the middle of the largest domain. It means the side
 * that the relaxation leans to. It is FORK_NONE if each cut has one point. */
Fork fork_choose(const CutPoints *points, const Relaxation *relaxation, const Domains *domains);

#endif
