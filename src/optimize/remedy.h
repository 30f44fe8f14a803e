/* What would make a plan that does not fit, fit. */
#ifndef STAGECUT_REMEDY_H
#define STAGECUT_REMEDY_H

#include "optimize/trial.h"

/* Changes that were each tried and fit, cheapest first: new cuts; one setting, fastest first;
 * several; more GPUs. Each is named by what to do. Takes at most about a second. */
Trials remedies_find(const Trial *now);

#endif
