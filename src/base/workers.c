#include "base/workers.h"

#include "base/alloc.h"
#include "base/units.h"

#include <math.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <time.h>

enum { MOST_THREADS = 8, REPORT_NS = 4000000, SECOND_NS = 1000000000 };

struct Workers {
    Task *task;
    void *context;
    int count;
    atomic_int next;
    atomic_bool stopped;
    pthread_t threads[MOST_THREADS];
    int started, ended; /* threads */
    pthread_mutex_t lock;
    pthread_cond_t one_ended;
};

int workers_available(void)
{
    const char *given = getenv("STAGECUT_THREADS");
    cpu_set_t cpus;
    int count;
    if (!given || !parse_count(given, 1, 1 << 20, &count, NULL))
        count = sched_getaffinity(0, sizeof cpus, &cpus) ? MOST_THREADS : CPU_COUNT(&cpus);
    return CLAMP(count, 1, MOST_THREADS);
}

static bool goes_on(void *context, const char *what, double done)
{
    Workers *workers = context;
    return !workers->stopped;
}

/* False if it was stopped. */
static bool take_tasks(Workers *workers, const Progress *progress)
{
    for (int index = workers->next++; index < workers->count; index = workers->next++) {
        if (!progress_report(progress, "", NAN))
            return false;
        workers->task(workers->context, index, progress);
    }
    return progress_report(progress, "", NAN);
}

static void *work(void *context)
{
    Workers *workers = context;
    take_tasks(workers, &(Progress){goes_on, workers});
    pthread_mutex_lock(&workers->lock);
    workers->ended++;
    pthread_cond_signal(&workers->one_ended);
    pthread_mutex_unlock(&workers->lock);
    return NULL;
}

Workers *workers_start(int threads, int count, Task *task, void *context)
{
    Workers *workers = NEW(Workers, 1);
    *workers = (Workers){.task = task, .context = context, .count = count};
    pthread_condattr_t monotonic;
    pthread_condattr_init(&monotonic);
    pthread_condattr_setclock(&monotonic, CLOCK_MONOTONIC);
    pthread_cond_init(&workers->one_ended, &monotonic);
    pthread_condattr_destroy(&monotonic);
    pthread_mutex_init(&workers->lock, NULL);
    /* Signals are for the calling thread, and a new one inherits this mask. */
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &before);
    while (workers->started < MIN(MIN(threads, count), MOST_THREADS) &&
           pthread_create(&workers->threads[workers->started], NULL, work, workers) == 0)
        workers->started++;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return workers;
}

static bool end_within(Workers *workers, long ns)
{
    struct timespec until;
    clock_gettime(CLOCK_MONOTONIC, &until);
    until.tv_sec += (until.tv_nsec + ns) / SECOND_NS;
    until.tv_nsec = (until.tv_nsec + ns) % SECOND_NS;
    pthread_mutex_lock(&workers->lock);
    while (workers->ended < workers->started &&
           pthread_cond_timedwait(&workers->one_ended, &workers->lock, &until) == 0)
        continue;
    bool ended = workers->ended == workers->started;
    pthread_mutex_unlock(&workers->lock);
    return ended;
}

bool workers_are_done(Workers *workers)
{
    return workers->started && end_within(workers, 0);
}

void workers_stop(Workers *workers)
{
    workers->stopped = true;
    for (int i = 0; i < workers->started; i++)
        pthread_join(workers->threads[i], NULL);
    pthread_cond_destroy(&workers->one_ended);
    pthread_mutex_destroy(&workers->lock);
    free(workers);
}

bool workers_wait(Workers *workers, const Progress *progress)
{
    bool whole = workers->started || take_tasks(workers, progress);
    while (whole && !end_within(workers, REPORT_NS))
        whole = progress_report(progress, "", NAN);
    workers_stop(workers);
    return whole;
}
