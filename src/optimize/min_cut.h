/* The least that crosses any cut which keeps some layers on given sides, by Dinic's maximum flow.
 */
#ifndef STAGECUT_MIN_CUT_H
#define STAGECUT_MIN_CUT_H

#include "model/model.h"

/* The two that are open say where a layer lies in the last cut that was found. */
typedef enum { BEFORE_CUT, AFTER_CUT, OPEN_BEFORE, OPEN_AFTER } Side;

static inline bool side_is_open(Side side)
{
    return side >= OPEN_BEFORE;
}

/* Both arrays are by layer; `bytes` is what its output adds to a cut that parts it from any of its
 * consumers. The open sides become those of the least cut. */
double min_cut_bytes(const Model *model, unsigned char *sides, const double *bytes);

#endif
