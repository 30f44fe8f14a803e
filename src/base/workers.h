/* Numbered tasks that run on other threads, while the calling thread reports on them. */
#ifndef STAGECUT_WORKERS_H
#define STAGECUT_WORKERS_H

#include "base/progress.h"

/* It writes only what belongs to its index. `progress` tells it when to stop, and shows nothing. */
typedef void Task(void *context, int index, const Progress *progress);

typedef struct Workers Workers;

/* $STAGECUT_THREADS, or else the CPUs that the process may use; from 1 to 8. */
int workers_available(void);

/* Tasks begin in the order of their numbers. If there can be no thread, workers_wait() runs them.
 */
Workers *workers_start(int threads, int count, Task *task, void *context);
/* Each of these returns when no task runs any more, and frees the workers. This one reports every
 * few ms, and is false if `progress` stopped the tasks; some may then never have begun. */
bool workers_wait(Workers *workers, const Progress *progress);
void workers_stop(Workers *workers);
/* Whether every task has ended. */
bool workers_are_done(Workers *workers);

#endif
