/* The best plan at each value of one setting. */
#ifndef STAGECUT_SWEEP_H
#define STAGECUT_SWEEP_H

#include "optimize/trial.h"

/* The best plan at each of `values` of a setting or, if there are none, at values around that of
 * `now`. Values at which nothing can run are left out. */
bool trials_sweep(Trials *trials, const Request *request, const Trial *now, SettingId id,
                  const Strings *values, Error *error);

#endif
