/* How long work reports on itself and learns that it should stop. */
#ifndef STAGECUT_PROGRESS_H
#define STAGECUT_PROGRESS_H

#include <stdbool.h>

typedef struct {
    /* `done` is from 0 to 1, or NAN. Returns false to stop the work. It limits its own rate, so a
     * call each millisecond is fine. */
    bool (*report)(void *context, const char *what, double done);
    void *context;
} Progress;

/* True to go on. `progress` may be NULL. */
bool progress_report(const Progress *progress, const char *what, double done);
/* A monotonic clock. */
double clock_seconds(void);

#endif
