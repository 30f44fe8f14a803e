/* What would make a plan that does not fit, fit. */
#ifndef STAGECUT_REMEDY_H
#define STAGECUT_REMEDY_H

#include "optimize/trial.h"

/* Changes that were each tried and fit: fewest GPUs first, and then fastest. Each is named by what
 * it is, with the flags that give it. Takes at most half the time limit. */
Trials remedies_find(const Trial *now, const Progress *progress);

#endif
