/* How long work reports on itself and learns that it should stop. */
#ifndef STAGECUT_PROGRESS_H
#define STAGECUT_PROGRESS_H

#include <stdbool.h>

typedef struct {
    /* `done` is from 0 to 1, or NAN. Returns false to stop the work, and then does so until the
     * work has ended. It limits its own rate, so a call each millisecond is fine. */
    bool (*report)(void *context, const char *what, double done);
    void *context;
} Progress;

/* True to go on. `progress` may be NULL. */
bool progress_report(const Progress *progress, const char *what, double done);

typedef struct {
    Progress progress;
    const Progress *whole;
    const char *what;
    double from, to;
} ProgressPart;

/* For the part of some work that takes it from one share to another, which may be NAN. The part
 * reports as `what`, or in its own words if that is NULL. The result lasts as long as *part and
 * `what`. */
const Progress *progress_part(ProgressPart *part, const Progress *whole, const char *what,
                              double from, double to);

/* A monotonic clock. */
double clock_seconds(void);

#endif
