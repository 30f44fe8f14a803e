#include "base/progress.h"

#include <time.h>

bool progress_report(const Progress *progress, const char *what, double done)
{
    return !progress || !progress->report || progress->report(progress->context, what, done);
}

double clock_seconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}
