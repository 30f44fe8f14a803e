#include "launch/log/series.h"

#include "base/alloc.h"

#include <math.h>

void series_add(Series *series, double step, double value)
{
    if (!(value > 0) || isinf(value))
        return;
    if (!series->kept) {
        *series = (Series){
            .kept = NEW(double, SERIES_MAX_KEPT), .first_step = step, .first_value = value};
        return;
    }
    if (step == series->first_step)
        return;
    series->random = series->random * 6364136223846793005U + 1442695040888963407U;
    uint64_t slot = series->count++;
    if (slot >= SERIES_MAX_KEPT)
        slot = (series->random >> 24) % series->count;
    if (slot < SERIES_MAX_KEPT)
        series->kept[slot] = value;
}

static int by_value(const void *a, const void *b)
{
    double x = *(const double *)a, y = *(const double *)b;
    return (x > y) - (x < y);
}

double series_median(Series *series, long *count)
{
    *count = series->count ? series->count : series->first_step > 1;
    if (!series->count)
        return *count ? series->first_value : NAN;
    long kept = MIN(series->count, SERIES_MAX_KEPT);
    qsort(series->kept, kept, sizeof *series->kept, by_value);
    return series->kept[(kept - 1) / 2] / 2 + series->kept[kept / 2] / 2;
}

void series_free(Series *series)
{
    free(series->kept);
    *series = (Series){0};
}
