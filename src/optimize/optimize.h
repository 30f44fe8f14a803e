/* Finds the best cuts and replicas for one model with fixed settings. stagecut-optimizer(7)
 * describes the method. */
#ifndef STAGECUT_OPTIMIZE_H
#define STAGECUT_OPTIMIZE_H

#include "optimize/request.h"

/* If no plan fits, the answer is the one that lacks least. It fails, as bad usage, only if the
 * settings allow no plan at all. */
bool optimize(const Request *request, Answer *answer, Error *error);
void answer_free(Answer *answer);

#endif
