/* The median of a stream of reports after the warm-up, in constant memory. Starts as {0}. */
#ifndef STAGECUT_LOG_SERIES_H
#define STAGECUT_LOG_SERIES_H

#include <stdint.h>

/* Up to this many the median is exact; past it, it is that of a uniform sample. */
enum { SERIES_MAX_KEPT = 65536 };

typedef struct {
    double *kept;
    long count; /* after the warm-up */
    double first_step, first_value;
    uint64_t random;
} Series;

/* The reports of the first step seen are the warm-up. `step` may be NAN. */
void series_add(Series *series, double step, double value);
/* NAN if there is only the warm-up; but a lone report of a later step than the first counts. */
double series_median(Series *series, long *count);
void series_free(Series *series);

#endif
