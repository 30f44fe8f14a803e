/* The value of cut-bandwidth: CUT=RATE, between commas. */
#ifndef STAGECUT_CUT_RATES_H
#define STAGECUT_CUT_RATES_H

#include "base/error.h"

enum { MAX_LISTED = 4096 }; /* cuts, and entries in a list for ranks or stages */

typedef struct {
    int cut;
    double bytes_per_s;
} CutRate;

/* NULL gives none. The caller frees *rates, even on failure. */
bool cut_rates_parse(const char *text, CutRate **rates, int *count, Error *error);

#endif
