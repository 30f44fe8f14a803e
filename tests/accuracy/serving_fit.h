/* Fits the engines that serve, and what they make of each GPU, to measured runs and kernels. */
#ifndef STAGECUT_SERVING_FIT_H
#define STAGECUT_SERVING_FIT_H

#include "accuracy/served.h"

/* Prints the errors, and adds the sections of data/fitted.ini to `fitted`. Unless `errors` is NULL,
 * it also predicts each run with constants that were fitted without its model, and adds the
 * sections of data/errors.ini. */
bool serving_fit(const char *folder, ServedRuns *runs, Buffer *fitted, Buffer *errors,
                 Error *error);

#endif
