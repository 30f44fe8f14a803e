/* Single changes to a job, on the same GPUs and with the same batch, ranked by what they gain. */
#ifndef STAGECUT_CHANGES_H
#define STAGECUT_CHANGES_H

#include "optimize/trial.h"

/* Those that fit and gain, best first; if `now` does not fit, all that do. None lowers a precision.
 */
Trials changes_find(const Trial *now, const Progress *progress);

#endif
