#include "base/progress.h"

#include <math.h>
#include <time.h>

bool progress_report(const Progress *progress, const char *what, double done)
{
    return !progress || !progress->report || progress->report(progress->context, what, done);
}

static bool report_part(void *context, const char *what, double done)
{
    const ProgressPart *part = context;
    double share = isnan(done) ? 0 : fmin(done, 1);
    return progress_report(part->whole, part->what ? part->what : what,
                           part->from + share * (part->to - part->from));
}

const Progress *progress_part(ProgressPart *part, const Progress *whole, const char *what,
                              double from, double to)
{
    *part = (ProgressPart){
        .progress = {report_part, part}, .whole = whole, .what = what, .from = from, .to = to};
    return whole ? &part->progress : NULL;
}

double clock_seconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}
