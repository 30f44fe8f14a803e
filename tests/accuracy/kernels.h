/* Fits each GPU to the times of single products, attention, experts and collectives. */
#ifndef STAGECUT_KERNELS_H
#define STAGECUT_KERNELS_H

#include "accuracy/fit.h"

/* Reads FOLDER/kernels, adds the constants that it fits, and tells of the errors left. */
bool kernels_fit(const char *folder, Constants *constants, Buffer *report, Error *error);

#endif
